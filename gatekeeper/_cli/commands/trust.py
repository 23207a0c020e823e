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
    limit: options.Limit = options.DEFAULT_LIMIT,
    output_format: options.OutputFormat = "text",
) -> None:
    """Combine signals into one score, and show what is missing.

    Exits with 1 if a minimum is not met, and with 3 if nothing was measured.
    """
    from gatekeeper._cli.output import show, show_json
    from gatekeeper._evidence.trust.score import trust_score
    from gatekeeper._evidence.trust.signal_files import read_signals
    from gatekeeper._report.evidence.trust_text import trust_text

    result = trust_score(read_signals(*files), strategy)
    minimums = {"min_score": min_score, "min_low": min_low, "min_coverage": min_coverage}
    failures, gated = result.failures(**minimums), any(least is not None for least in minimums.values())
    if output_format == "json":
        gates = {**minimums, "passed": not failures, "failures": failures}
        show_json(result.to_dict() | {"gates": gates if gated else None})
    else:
        show(trust_text(result, failures, minimums=minimums, limit=limit))
    raise Exit(exits.NOTHING_TO_EVALUATE if result.score is None else exits.FAILED if failures else exits.DONE)
