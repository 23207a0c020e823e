from typer import Exit

from gatekeeper._cli import options
from gatekeeper._cli.replaying import flags


def command(
    captures: options.Captures,
    candidate: flags.Candidate,
    baseline: flags.Baseline = None,
    fail_on: flags.FailOn = None,
    compare: flags.Compare = False,
    accept: flags.Accept = None,
    write_accepted: flags.WriteAccepted = None,
    tools: flags.Tools = None,
    gates: flags.Gates = None,
    sessions: flags.Sessions = None,
    labels: flags.Labels = None,
    since: flags.Since = None,
    until: flags.Until = None,
    by: options.By = None,
    assume_ask: options.AssumeAsk = "approved",
    caller: options.Caller = None,
    show_values: options.ShowValues = False,
    limit: options.Limit = options.DEFAULT_LIMIT,
    input_format: options.InputFormat = None,
    map_file: options.MapFile = None,
    output_format: flags.OutputFormat = None,
    output: flags.Output = None,
    jobs: flags.Jobs = None,
    scheduler: flags.Scheduler = None,
) -> None:
    """List the calls that a policy change would affect.

    Exits with 1 only if a rule of --fail-on fails.
    """
    from gatekeeper._cli.replaying.request import ReplayRequest, format_for, parse_labels, parse_tools
    from gatekeeper._cli.replaying.running import run
    from gatekeeper._replay.selection import Selection

    wanted = parse_labels(labels or [])
    only = Selection(
        tools=parse_tools(tools or []),
        gates=gates or (),
        sessions=sessions or (),
        labels=wanted,
        since=since,
        until=until,
    )
    request = ReplayRequest(
        captures=captures,
        input_format=input_format,
        map_file=map_file,
        baseline=baseline,
        candidate=candidate,
        assume_ask=assume_ask,
        callers=caller or [],
        only=only,
        by=by,
        fail_on=fail_on or [],
        compare=compare,
        accept=accept,
        write_accepted=write_accepted,
        format=output_format or format_for(output),
        output=None if output == "-" else output,
        show_values=show_values,
        limit=limit,
        jobs=jobs,
        scheduler=scheduler,
    )
    raise Exit(run(request))
