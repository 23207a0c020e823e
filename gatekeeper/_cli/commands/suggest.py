import sys
from typing import Annotated

from typer import Option

from gatekeeper._cli import options

Output = Annotated[str | None, Option("--output", metavar="FILE", help="Write a new file. None is overwritten.")]
Allowance = Annotated[
    str, Option("--allowance", metavar="SHARE", help="The share of similar calls that it may be expected to stop.")
]
ExactTools = Annotated[bool, Option("--exact-tools", help="Allow no family of lookups, such as get_*, by a glob.")]


def command(
    captures: options.Captures,
    output: Output = None,
    allowance: Allowance = "2%",
    exact_tools: ExactTools = False,
    input_format: options.InputFormat = None,
    map_file: options.MapFile = None,
    output_format: options.OutputFormat = "text",
) -> None:
    """Print a least-privilege policy learnt from traffic."""
    from os.path import lexists

    from gatekeeper._authoring.suggest.suggestion import suggest_policy
    from gatekeeper._cli.output import warn
    from gatekeeper._cli.reading import exit_for_no_calls, reading_of, warn_of_losses
    from gatekeeper._model.errors import GatekeeperError
    from gatekeeper._report.authoring.suggestion_toml import left_out, suggestion_toml
    from gatekeeper._report.escaping import shell_words
    from gatekeeper._report.json_text import json_chunks
    from gatekeeper._report.text import count

    if output is not None and lexists(output):
        raise GatekeeperError("the file exists, and is left as it is", output, hint="name a new file")
    with reading_of(captures, input_format, map_file) as capture:
        suggestion = suggest_policy(capture, allowance=_share(allowance), exact_tools=exact_tools)
    summary, gates = suggestion.summary, suggestion.gates
    warn_of_losses(capture, suggestion.unreadable, summary.unreadable)
    if not summary.calls:
        exit_for_no_calls(captures)
    if summary.calls_left_out:
        warn(f"the policy leaves out {left_out(suggestion)}")
    for gate in gates:
        if gate.essential and gate.observes_because:
            warn(f"the limit '{gate.id}' only observes: it would stop calls here that have no readable number")
    is_json = output_format == "json"
    _write("".join(json_chunks(suggestion.to_dict())) if is_json else suggestion_toml(suggestion), output)

    observing = sum(gate.observes_because is not None for gate in gates)
    replay = shell_words(["--policy", output if output and not is_json else "FILE"])
    save = "run without --format json to get the policy, " if is_json else "" if output else "save it with --output, "
    sys.stderr.write(
        f"Suggested {count(len(gates), 'gate')} ({observing} only observing) from {count(summary.calls, 'call')}"
        f" in {count(summary.sessions, 'session')}.\n"
        f"Next: {save}read and tighten it, then try it on traffic that it was not learnt from:\n"
        f"  gatekeeper check CAPTURE {replay}\n"
    )


def _share(text: str) -> float:
    from gatekeeper._model.errors import GatekeeperError

    number, percent, rest = text.strip().partition("%")
    try:
        share = float(number) / (100 if percent else 1)
    except ValueError:
        share = -1
    if rest or not 0 <= share <= 1:
        raise GatekeeperError(f"the allowance cannot be {text}", hint="give a share from 0 to 1, such as 0.02 or 2%")
    return share


def _write(text: str, output: str | None) -> None:
    from pathlib import Path

    from gatekeeper._model.errors import GatekeeperError
    from gatekeeper._model.files import describe_os_error

    if output is None:
        sys.stdout.write(text)
        sys.stdout.flush()
        return
    try:
        with Path(output).open("x", encoding="utf-8") as file:
            file.write(text)
    except (OSError, ValueError) as failure:
        raise GatekeeperError(describe_os_error(failure), output) from None
