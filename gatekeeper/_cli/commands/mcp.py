from typing import Annotated

from typer import Argument, Exit, Option

from gatekeeper._cli import options


def command(
    server: Annotated[list[str], Argument(metavar="SERVER", help="After --, the server's program and arguments.")],
    policy: options.PolicyFile,
    record: Annotated[str | None, Option("--record", metavar="FILE", help="A capture to append to.")] = None,
    redact: Annotated[bool, Option("--redact", help="Mask credentials and personal data in the recording.")] = False,
    shadow: Annotated[
        str | None, Option("--shadow", metavar="FILE", help="Also record this policy's verdicts.")
    ] = None,
    ask_timeout: Annotated[
        float, Option("--ask-timeout", metavar="SECONDS", help="How long to wait for an approval.")
    ] = 300,
    hide_blocked: Annotated[
        bool, Option("--hide-blocked", help="Leave tools that are always blocked out of the tool list.")
    ] = False,
    cwd: Annotated[
        str | None, Option("--cwd", metavar="DIR", help="The folder from which the server resolves relative paths.")
    ] = None,
    store: options.Store = None,
    caller: options.LiveCaller = None,
    record_in_store: options.RecordInStore = False,
) -> None:
    """Enforce a policy on an MCP server, as a stdio proxy.

    Exits with the server's exit code.
    """
    import sys
    from contextlib import redirect_stdout, suppress

    from gatekeeper._hosts.hook.options import refuse_unfit_recording
    from gatekeeper._hosts.mcp.proxy import run_proxy
    from gatekeeper._live.enforcer import Enforcer
    from gatekeeper._model.caller import parse_caller
    from gatekeeper._model.errors import GatekeeperError

    def warn(text: str) -> None:
        with suppress(OSError):
            sys.stderr.write(f"gatekeeper: {text}\n")

    if not 0 < ask_timeout < 1e9:
        raise GatekeeperError("--ask-timeout must be a positive number of seconds")
    refuse_unfit_recording(record, store, in_store=record_in_store)
    # Standard output belongs to the protocol, whatever a plugin prints.
    with redirect_stdout(sys.stderr):
        recording = record_in_store or record
        enforcer = Enforcer(
            policy, shadow=shadow, record=recording, redact=redact, store=store, ask_seconds=ask_timeout
        )
        enforcer.session().caller = parse_caller(caller or ())
        raise Exit(run_proxy(enforcer, server, ask_seconds=ask_timeout, hide_blocked=hide_blocked, cwd=cwd, warn=warn))
