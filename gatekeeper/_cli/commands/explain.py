from typing import Annotated

from typer import Option

from gatekeeper._cli import options
from gatekeeper._model.caller import parse_caller


def command(
    captures: options.Captures,
    policy: options.PolicyFile,
    call: Annotated[
        str | None,
        Option(
            "--call",
            metavar="REF",
            help="SESSION#INDEX; the id's start will do, with or without its folders. "
            "Default: the first call that is not allowed.",
        ),
    ] = None,
    assume_ask: options.AssumeAsk = "approved",
    caller: options.Caller = None,
    show_values: Annotated[bool, Option(help="Include argument and result values.")] = True,
    input_format: options.InputFormat = None,
    map_file: options.MapFile = None,
    output_format: options.OutputFormat = "text",
) -> None:
    """Show why one call got its verdict."""
    from gatekeeper._cli.output import show, show_json, warn_of_crash
    from gatekeeper._cli.policies import load_named
    from gatekeeper._cli.reading import exit_for_no_calls, reading_of, warn_of_losses
    from gatekeeper._replay.explaining import explain
    from gatekeeper._report.replay.explain_text import explain_text

    loaded = load_named(policy)
    with reading_of(captures, input_format, map_file) as capture:
        explanation = explain(capture, loaded, call, assume_ask=assume_ask, caller=parse_caller(caller or ()))
    warn_of_losses(capture, explanation.unreadable, explanation.caveats.unreadable)
    if not explanation.calls_read:
        exit_for_no_calls(captures)
    if output_format == "json":
        show_json(explanation.to_dict(show_values=show_values))
    else:
        show(explain_text(explanation, show_values=show_values))
    for row in explanation.verdicts:
        if crash := row.grounds.crash or row.observed_grounds.crash:
            warn_of_crash(crash)
