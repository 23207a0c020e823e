from typing import Annotated

from typer import Argument, Exit, Option

from gatekeeper._cli import exits, options
from gatekeeper._model.hosts import HostName


def command(
    paths: Annotated[
        list[str],
        Argument(
            metavar="POLICY... [CAPTURE...]", help="After the first, a name that does not end in .toml is a capture."
        ),
    ],
    more_captures: Annotated[
        list[str] | None, Option("--capture", metavar="CAPTURE", help="Check names against this traffic. Repeatable.")
    ] = None,
    host: Annotated[
        HostName | None, Option("--host", help="Check names and actions against this coding agent.")
    ] = None,
    input_format: options.InputFormat = None,
    map_file: options.MapFile = None,
    output_format: options.OutputFormat = "text",
) -> None:
    """Find gates that cannot do their job.

    Exits with 1 if there are findings, and with 0 if there are only notes.
    """
    from contextlib import nullcontext

    from gatekeeper._authoring.lint.linting import lint
    from gatekeeper._cli.output import show, show_json
    from gatekeeper._cli.policies import load_named
    from gatekeeper._cli.reading import exit_for_no_calls, reading_of, warn_of_losses
    from gatekeeper._policy.packaged import names_packaged
    from gatekeeper._report.authoring.lint_text import lint_text

    captures = [path for path in paths[1:] if not (path.lower().endswith(".toml") or names_packaged(path))]
    policies = [load_named(path) for path in (paths[0], *(path for path in paths[1:] if path not in captures))]
    captures += more_captures or ()
    with reading_of(captures, input_format, map_file) if captures else nullcontext() as capture:
        report = lint(*policies, events=capture, host=host)
    reading = report.reading
    if capture is not None and reading is not None:
        warn_of_losses(capture, reading.first_unreadable, reading.unreadable)
    if output_format == "json":
        show_json(report.to_dict())
    elif report.findings or report.passed:
        show(lint_text(report))
    if reading is not None and not reading.calls:
        failed = reading.unreadable or report.findings
        exit_for_no_calls(captures, exits.FAILED if failed else exits.NOTHING_TO_EVALUATE)
    raise Exit(exits.DONE if report.passed else exits.FAILED)
