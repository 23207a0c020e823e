from gatekeeper._cli import options


def command(
    captures: options.Captures,
    limit: options.Limit = options.DEFAULT_LIMIT,
    input_format: options.InputFormat = None,
    map_file: options.MapFile = None,
    output_format: options.OutputFormat = "text",
) -> None:
    """Show what captures hold, and how much is missing from them."""
    from gatekeeper._capture.stats import stats
    from gatekeeper._cli.output import show, show_json
    from gatekeeper._cli.reading import exit_for_no_calls, reading_of, warn_of_losses
    from gatekeeper._report.capture.stats_text import stats_text

    with reading_of(captures, input_format, map_file) as capture:
        report = stats(capture)
    warn_of_losses(capture, report.unreadable, report.summary.unreadable)
    if output_format == "json":
        show_json(report.to_dict())
    else:
        show(stats_text(report, limit))
    if not report.summary.calls:
        exit_for_no_calls(captures)
