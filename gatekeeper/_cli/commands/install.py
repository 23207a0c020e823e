from typing import Annotated

from typer import Argument, Option

from gatekeeper._cli import options
from gatekeeper._model.hosts import HOSTS, HostName


def command(
    host: Annotated[HostName, Argument(metavar="HOST", help="claude-code, codex or gemini.")],
    policy: options.PolicyFile,
    write: Annotated[bool, Option("--write", help="Merge the settings into the host's file.")] = False,
    project: Annotated[bool, Option("--project", help="Write this folder's settings, not the user's.")] = False,
    settings: Annotated[str | None, Option("--settings", metavar="FILE", help="Write to this file.")] = None,
    state: Annotated[str | None, Option("--state", metavar="DIR", help="Where the hook keeps sessions.")] = None,
    record: Annotated[str | None, Option("--record", metavar="FILE", help="Record every event here.")] = None,
    redact: Annotated[bool, Option("--redact", help="Hide secrets and personal data in the recording.")] = False,
    shadow: Annotated[
        str | None, Option("--shadow", metavar="FILE", help="Record this policy's verdicts without enforcing them.")
    ] = None,
    store: options.Store = None,
    caller: options.LiveCaller = None,
    record_in_store: options.RecordInStore = False,
) -> None:
    """Set up a coding agent to enforce a policy.

    Prints the settings, or with --write merges them, and passes a call that must be blocked through the hook.
    """
    import json
    import sys
    from pathlib import Path

    from gatekeeper._authoring.lint.hosts import unenforceable
    from gatekeeper._cli.output import warn
    from gatekeeper._engine.policy import Policy
    from gatekeeper._hosts.hook.folders import state_folder
    from gatekeeper._hosts.hook.options import refuse_unfit_recording
    from gatekeeper._hosts.install import settings as entries
    from gatekeeper._hosts.install.exposure import tools_that_can_write
    from gatekeeper._hosts.install.gemini_trust import trust_warning
    from gatekeeper._hosts.install.proof import prove
    from gatekeeper._hosts.install.settings_file import read_settings, write_settings
    from gatekeeper._model.caller import parse_caller
    from gatekeeper._model.errors import GatekeeperError
    from gatekeeper._policy.packaged import names_packaged, require_packaged
    from gatekeeper._report.escaping import escape

    def tell(message: str) -> None:
        sys.stderr.write(f"{escape(message)}\n")

    if project and settings is not None:
        raise GatekeeperError("--project and --settings name different files", hint="give one of them")
    refuse_unfit_recording(record, store, in_store=record_in_store)
    if record is None and not record_in_store and (redact or shadow is not None):
        raise GatekeeperError("--redact and --shadow have no effect without a recording", hint="add --record FILE")
    loaded = Policy.load(Path(policy).expanduser())
    if shadow is not None:
        Policy.load(Path(shadow).expanduser())
    known = parse_caller(caller or ())
    paths = {"--policy": policy, "--state": state, "--record": record, "--shadow": shadow}
    hook = entries.hook_command(
        host, paths, redact=redact, more=entries.store_options(store, known, in_store=record_in_store)
    )
    added = entries.hook_settings(host, hook)
    file = entries.settings_file(host, project=project) if settings is None else Path(settings).expanduser()
    nearby = entries.neighbours(host, file)
    for path, found in nearby.items():
        if other := entries.sharing_recording(found, hook):
            problem = f"the hook for {other} records to the same file, so each call would be in it twice"
            raise GatekeeperError(problem, str(path), hint="give each policy its own --record")
    # A hook that does not work blocks every call, so the file is written only after the proof.
    proof = prove(host, hook, loaded, known)
    if write:
        before = read_settings(file)
        after = entries.merged(before, added, str(file))
        if switch := entries.switched_off_by(after):
            raise GatekeeperError(f"'{switch}' switches every hook off", str(file), hint="remove it, and try again")
        if after != before:
            write_settings(file, after)
        tell(f"{'Updated' if after != before else 'Already set up in'} {file}. {HOSTS[host].after_install}")
        if dropped := entries.dropped_options(before, hook):
            warn(f"the entry that was replaced had {', '.join(dropped)}: to keep that, install again with it")
        for other in entries.other_policies(after, hook):
            warn(f"the hook for {other} is installed too, and both policies are enforced")
    else:
        sys.stdout.write(json.dumps(added, indent=2) + "\n")
        sys.stdout.flush()
        tell(f"Add this to {file}, or run again with --write.")
    for path, found in nearby.items():
        if switch := entries.switched_off_by(found):
            warn(f"'{switch}' in {path} can switch every hook off, this one too")
    if host == "gemini" and (skipped := trust_warning(file)):
        warn(skipped)
    folder = Path(state_folder(state)).absolute()
    own = Path(require_packaged(policy) if names_packaged(policy) else policy).expanduser().absolute()
    guarded = [("its own file", own, own), ("its state folder", folder, folder / "cache" / "a.json")]
    if record is not None:
        recording = Path(record).expanduser().absolute()
        guarded.append(("its recording", recording, recording))
    for what, path, inside in guarded:
        harm = "rewrite what it did" if what == "its recording" else "switch it off"
        if tools := tools_that_can_write(host, loaded, inside, known):
            warn(
                f"the policy does not stop {' or '.join(tools)} from changing {what}, {path}, so the agent can "
                f"{harm}: deny that path in a path gate and in a shell gate's deny_writes"
            )
    for problem, gates in unenforceable(loaded, HOSTS[host]).items():
        warn(f"{'each of ' * (len(gates) > 1)}{', '.join(map(repr, gates))} {problem}")
    if proof.gate is None:
        warn("the hook runs and can block, but the policy blocked none of the calls tried")
    else:
        tell(f"Tested: the hook blocked a call to {proof.tool}, by the gate '{proof.gate}'.")
