from typing import Annotated

from typer import Exit, Option

from gatekeeper._cli import exits, options
from gatekeeper._model.caller import parse_caller


def command(
    captures: options.Captures,
    policy: options.PolicyFile,
    every_call: Annotated[bool, Option("--all", help="List allowed calls too. JSON always does.")] = False,
    by: options.By = None,
    assume_ask: options.AssumeAsk = "approved",
    caller: options.Caller = None,
    show_values: options.ShowValues = False,
    limit: options.Limit = options.DEFAULT_LIMIT,
    input_format: options.InputFormat = None,
    map_file: options.MapFile = None,
    output_format: options.OutputFormat = "text",
) -> None:
    """Give one policy's verdict on every call.

    Exits with 1 if a call is blocked, needs approval or is unknown, or if a record is unreadable or missing.
    """
    from gatekeeper._cli.output import show, show_json
    from gatekeeper._cli.policies import load_named
    from gatekeeper._cli.reading import exit_for_no_calls, explain_command, reading_of, warn_of_losses
    from gatekeeper._replay.checking import Check, CheckedCall
    from gatekeeper._report.json_text import RowSpool
    from gatekeeper._report.replay.check_text import check_text, is_notable
    from gatekeeper._review.narrowing import refuse_unknown_label

    loaded = load_named(policy)
    with reading_of(captures, input_format, map_file) as capture:
        check = Check(capture, loaded, assume_ask, parse_caller(caller or ()), by)
        report, spool, listed = check.report, RowSpool(), 0
        for row in check:
            if output_format == "json":
                spool.add(row.to_dict(show_values=show_values))
            elif every_call or is_notable(row):
                listed += 1
                if not limit or listed <= limit:
                    report.verdicts.append(row)
    warn_of_losses(capture, report.unreadable, report.summary.unreadable)
    if by is not None and report.summary.calls:
        refuse_unknown_label(by, check.tracks)

    def command_for(row: CheckedCall) -> str:
        return explain_command(captures, policy, row.ref, input_format, map_file, assume_ask, caller or ())

    if output_format == "json":
        show_json(report.to_dict() | {"verdicts": spool})
    elif report.summary.calls:
        show(check_text(report, listed - len(report.verdicts), command_for, show_values=show_values))
    if not report.summary.calls:
        exit_for_no_calls(captures, exits.FAILED if report.summary.unreadable else exits.NOTHING_TO_EVALUATE)
    raise Exit(exits.DONE if report.passed else exits.FAILED)
