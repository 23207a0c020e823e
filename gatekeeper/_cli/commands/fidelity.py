from typing import Annotated, Any

from typer import Exit, Option
from typer.core import TyperCommand

from gatekeeper._cli import exits, options
from gatekeeper._model.errors import GatekeeperError, suggest

_EXITS = {"pass": 0, "fail": 9, "warn": 10, "pending": 11}
UNUSABLE = 1


class Command(TyperCommand):
    """Gives the parser's own errors, such as an unknown option, this command's exit code."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except Exception as failure:
            if getattr(failure, "exit_code", None) == exits.UNUSABLE:
                vars(failure)["exit_code"] = UNUSABLE
            raise


def command(
    agent_trace: Annotated[
        str | None, Option(metavar="CAPTURE", help="The framework's account of the run. Required.")
    ] = None,
    chat_trace: Annotated[
        str | None, Option(metavar="CAPTURE", help="What passed at the model's interface. Required.")
    ] = None,
    session: Annotated[str | None, Option(metavar="ID", help="Compare only this session of both traces.")] = None,
    show_values: options.ShowValues = False,
    limit: options.Limit = options.DEFAULT_LIMIT,
    input_format: options.InputFormat = None,
    map_file: options.MapFile = None,
    output_format: Annotated[str, Option("--format", metavar="[text|json]", help="How to print the report.")] = "text",
) -> None:
    """Compare an agent's account of a run with the model's.

    Exits with 0 for pass, 10 for warn, 9 for fail, 11 if the model has not responded, and 1 for unusable input.
    """
    from gatekeeper._capture.capture import read_capture
    from gatekeeper._cli.output import complain, show, show_json
    from gatekeeper._cli.reading import warn_of_losses
    from gatekeeper._evidence.fidelity.comparing import fidelity
    from gatekeeper._report.evidence.fidelity_text import fidelity_text

    # Usage is checked here and not by typer, which would exit with 2.
    try:
        if agent_trace is None or chat_trace is None:
            raise GatekeeperError("two traces are needed", hint="give --agent-trace and --chat-trace")
        if agent_trace == chat_trace == "-":
            raise GatekeeperError("only one of the traces can come from standard input")
        if output_format not in ("text", "json"):
            raise GatekeeperError(f"unknown format '{output_format}'", hint=suggest(output_format, ("text", "json")))
        captures = [read_capture(path, format=input_format, map=map_file) for path in (agent_trace, chat_trace)]
        report = fidelity(*captures, session=session)
    except GatekeeperError as failure:
        complain(failure)
        raise Exit(UNUSABLE) from None
    for capture, trace in zip(captures, report.traces.values(), strict=True):
        warn_of_losses(capture, trace.reading.first_unreadable, trace.reading.unreadable)
    if output_format == "json":
        show_json(report.to_dict(show_values=show_values))
    else:
        show(fidelity_text(report, show_values=show_values, limit=limit))
    raise Exit(_EXITS[report.status])
