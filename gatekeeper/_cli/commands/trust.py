from typing import Annotated, Literal

from typer import Argument, Exit, Option

from gatekeeper._cli import exits, options


def command(
    files: Annotated[
        list[str], Argument(metavar="SIGNALS...", help="Signal files, JSON reports, or - for standard input.")
    ],
    strategy: Annotated[Literal["mean", "median", "min", "vote"], Option(help="How to combine the signals.")] = "mean",
    min_score: Annotated[float | None, Option(metavar="0..100", help="Fail below this score.")] = None,
    min_low: Annotated[
        float | None, Option(metavar="0..100", help="Fail below this score, taking missing signals as 0.")
    ] = None,
    min_coverage: Annotated[
        float | None, Option(metavar="0..1", help="Fail if less of the weight was measured.")
    ] = None,
    by: Annotated[
        str | None,
        Option(metavar="session|LABEL", help="Score each session, or each value of a label. Minimums apply to each."),
    ] = None,
    limit: options.Limit = options.DEFAULT_LIMIT,
    output_format: options.OutputFormat = "text",
) -> None:
    """Combine signals into one score, and show what is missing.

    Exits with 1 if a minimum is not met, and with 3 if nothing was measured.
    """
    from gatekeeper._cli.output import show, show_json
    from gatekeeper._evidence.trust.groups import gates_of, trust_by
    from gatekeeper._evidence.trust.score import trust_score
    from gatekeeper._evidence.trust.signal_files import load_files, signals_in
    from gatekeeper._evidence.trust.unexamined import UnexaminedFinder
    from gatekeeper._report.evidence.trust_groups_text import trust_groups_text
    from gatekeeper._report.evidence.trust_text import trust_text

    loaded, unexamined = load_files(files), UnexaminedFinder()
    result = trust_score(signals_in(loaded, unexamined.signals), strategy)
    minimums = {"min_score": min_score, "min_low": min_low, "min_coverage": min_coverage}
    failures, is_measured = result.failures(**minimums), result.score is not None
    grouped = None if by is None else trust_by(loaded, by, strategy, minimums)
    if output_format == "json":
        data = result.to_dict() | {"unexamined": [each._asdict() for each in unexamined.found]}
        show_json(data | (grouped.to_dict() if grouped else {"gates": gates_of(minimums, failures)}))
    elif grouped:
        show(trust_groups_text(grouped, unexamined.found, limit=limit))
    else:
        show(trust_text(result, failures, unexamined.found, minimums=minimums, limit=limit))
    if grouped:
        failures, is_measured = grouped.failures, grouped.is_measured
    raise Exit(exits.NOTHING_TO_EVALUATE if not is_measured else exits.FAILED if failures else exits.DONE)
