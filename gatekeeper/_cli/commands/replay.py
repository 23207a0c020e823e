from typing import Annotated

from typer import Option

from gatekeeper._cli import options


def command(
    captures: options.Captures,
    candidate: Annotated[str, Option("--candidate", metavar="FILE", help="The proposed policy.")],
    baseline: Annotated[
        str | None,
        Option(
            "--baseline",
            metavar="FILE",
            help="Today's policy, or 'recorded' for a live recording's own verdicts. Default: no gates.",
        ),
    ] = None,
    assume_ask: options.AssumeAsk = "approved",
    show_values: options.ShowValues = False,
    limit: options.Limit = options.DEFAULT_LIMIT,
    input_format: options.InputFormat = None,
    output_format: options.OutputFormat = "text",
    jobs: Annotated[
        int | None,
        Option("--jobs", min=1, metavar="N", help="Processes to use. Default: every core, if the input is large."),
    ] = None,
    scheduler: Annotated[
        str | None, Option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
    ] = None,
) -> None:
    """List the calls that a policy change would affect."""
    from contextlib import closing
    from importlib.util import find_spec

    from gatekeeper._capture.capture import read_capture
    from gatekeeper._cli.output import show, show_json
    from gatekeeper._cli.reading import exit_for_no_calls, explain_command, progress, warn_of_losses
    from gatekeeper._policy.policy import Policy
    from gatekeeper._replay.comparison import Divergence
    from gatekeeper._replay.recorded import RECORDED
    from gatekeeper._replay.replaying import Replay
    from gatekeeper._report.json_text import RowSpool

    if jobs is None and find_spec("gatekeeper._replay.parallel") is None:
        jobs = 1
    today = None if baseline is None else RECORDED if baseline == RECORDED else Policy.load(baseline)
    proposed = Policy.load(candidate)
    capture = read_capture(*captures, format=input_format)
    replay = Replay(capture, today, proposed, assume_ask, jobs=jobs, scheduler=scheduler)
    comparison, spools = replay.comparison, {"divergences": RowSpool(), "observed": RowSpool()}
    with progress(capture), closing(row for row in replay) as rows:
        for row in rows:
            kept = comparison.observed if row.observed else comparison.divergences
            if output_format == "json":
                spools["observed" if row.observed else "divergences"].add(row.to_dict(show_values=show_values))
            elif not limit or len(kept) < limit:
                kept.append(row)
    warn_of_losses(capture, comparison.unreadable, comparison.summary.unreadable)

    def command_for(row: Divergence) -> str:
        policy = baseline if row.side == "baseline" and baseline and today != RECORDED else candidate
        return explain_command(captures, policy, row.ref, input_format, assume_ask)

    if output_format == "json":
        show_json(comparison.to_dict() | spools)
    elif comparison.summary.calls:
        from gatekeeper._report.replay_text import replay_text

        show(replay_text(comparison, command_for, show_values=show_values))
    if not comparison.summary.calls:
        exit_for_no_calls(captures)
