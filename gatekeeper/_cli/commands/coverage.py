from gatekeeper._cli import exits, options
from gatekeeper._model.caller import parse_caller


def command(
    captures: options.Captures,
    policy: options.PolicyFile,
    assume_ask: options.AssumeAsk = "approved",
    caller: options.Caller = None,
    limit: options.Limit = options.DEFAULT_LIMIT,
    input_format: options.InputFormat = None,
    map_file: options.MapFile = None,
    output_format: options.OutputFormat = "text",
) -> None:
    """Count what each gate does, and list uncovered tools."""
    from gatekeeper._authoring.coverage import coverage
    from gatekeeper._cli.output import show, show_json
    from gatekeeper._cli.policies import load_named
    from gatekeeper._cli.reading import exit_for_no_calls, reading_of, warn_of_losses
    from gatekeeper._report.authoring.coverage_text import coverage_text

    loaded = load_named(policy)
    with reading_of(captures, input_format, map_file) as capture:
        report = coverage(capture, loaded, assume_ask=assume_ask, caller=parse_caller(caller or ()))
    reading = report.reading
    warn_of_losses(capture, reading.first_unreadable, reading.unreadable)
    if output_format == "json":
        show_json(report.to_dict())
    elif reading.calls:
        show(coverage_text(report, limit))
    if not reading.calls:
        exit_for_no_calls(captures, exits.FAILED if reading.unreadable else exits.NOTHING_TO_EVALUATE)
