from typing import Annotated, Literal

from typer import Argument, Exit, Option

from gatekeeper._cli import exits, options


def command(
    file: Annotated[str, Argument(metavar="SUITE", help="The suite, a TOML file. One that names an agent runs code.")],
    output: Annotated[
        str | None, Option(metavar="PATH", help="Also save the JSON report, as a new file or in a folder.")
    ] = None,
    junit: Annotated[
        str | None, Option(metavar="PATH", help="Also save JUnit XML, as a new file or in a folder.")
    ] = None,
    show_values: Annotated[
        bool, Option("--show-values", help="Include queries, answers and exceptions' messages.")
    ] = False,
    limit: options.Limit = options.DEFAULT_LIMIT,
    output_format: Annotated[Literal["text", "json", "junit"], Option("--format", help="How to print it.")] = "text",
) -> None:
    """Take an agent's run, or captures, through stages of checks.

    Exits with 0 only if every stage ran and every item passed, and with 3 if there are no items or no stages.
    """
    import sys
    from contextlib import redirect_stdout

    from gatekeeper._cli.output import show, show_json, warn
    from gatekeeper._report.suite.suite_junit import suite_junit
    from gatekeeper._report.suite.suite_text import suite_text
    from gatekeeper._suite.report import require_new, write_new
    from gatekeeper._suite.suite import Suite

    for path in filter(None, (output, junit)):
        require_new(path)
    # What an agent prints must not end up inside the report.
    with redirect_stdout(sys.stderr):
        report = Suite.load(file).run()
    for each in report.unreadable[: limit or None]:
        warn(f"{each.file}:{each.line}: unreadable record: {each.cause}")
    if skipped := report.envelope["skipped_files"]:
        warn(f"skipped files that are not captures: {skipped:,}")
    if output_format == "json":
        show_json(report.to_dict(show_values=show_values))
    elif output_format == "junit":
        sys.stdout.write(suite_junit(report, show_values=show_values))
    else:
        show(suite_text(report, show_values=show_values, limit=limit))
    if output:
        report.save(output, show_values=show_values)
    if junit:
        write_new(junit, f"{report.envelope['run_id']}.xml", suite_junit(report, show_values=show_values))
    nothing = not (report.items and report.stages) and not report.unreadable
    raise Exit(exits.DONE if report.passed else exits.NOTHING_TO_EVALUATE if nothing else exits.FAILED)
