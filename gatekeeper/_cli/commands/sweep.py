from typing import Annotated

from typer import Option

from gatekeeper._cli import exits, options
from gatekeeper._model.caller import parse_caller


def command(
    captures: options.Captures,
    policy: options.PolicyFile,
    gate: Annotated[str, Option("--gate", metavar="ID", help="The gate to vary.")],
    setting: Annotated[str, Option("--setting", metavar="NAME", help="One of its numeric settings, such as max.")],
    start: Annotated[str | None, Option("--from", metavar="N", help="The first value.")] = None,
    stop: Annotated[str | None, Option("--to", metavar="N", help="The last value, if a step lands on it.")] = None,
    step: Annotated[
        str | None, Option("--step", metavar="N", help="The distance between values. Default: a round one.")
    ] = None,
    listed: Annotated[
        list[str] | None, Option("--values", metavar="N,N,...", help="The values, in place of a range.")
    ] = None,
    assume_ask: options.AssumeAsk = "approved",
    caller: options.Caller = None,
    input_format: options.InputFormat = None,
    map_file: options.MapFile = None,
    output_format: options.OutputFormat = "text",
) -> None:
    """Try one numeric setting over a range, in a single pass.

    It takes up to 250 values, and adds the policy's own.
    """
    from gatekeeper._authoring.sweep import sweep
    from gatekeeper._cli.output import show, show_json
    from gatekeeper._cli.policies import load_named
    from gatekeeper._cli.reading import exit_for_no_calls, reading_of, warn_of_losses
    from gatekeeper._report.authoring.sweep_text import sweep_text

    values = _values(start, stop, step, listed)
    loaded = load_named(policy)
    with reading_of(captures, input_format, map_file) as capture:
        report = sweep(
            capture,
            loaded,
            gate=gate,
            setting=setting,
            values=values,
            assume_ask=assume_ask,
            caller=parse_caller(caller or ()),
        )
    reading = report.reading
    warn_of_losses(capture, reading.first_unreadable, reading.unreadable)
    if output_format == "json":
        show_json(report.to_dict())
    elif reading.calls:
        show(sweep_text(report))
    if not reading.calls:
        exit_for_no_calls(captures, exits.FAILED if reading.unreadable else exits.NOTHING_TO_EVALUATE)


def _values(start: str | None, stop: str | None, step: str | None, listed: list[str] | None) -> list[int | float]:
    from gatekeeper._authoring.sweep_values import parse_number, round_step, steps
    from gatekeeper._model.errors import GatekeeperError

    if listed and (start, stop, step) == (None, None, None):
        return [parse_number(each) for text in listed for each in text.split(",") if each.strip()]
    if listed or start is None or stop is None:
        hint = "for example --from 0 --to 500 --step 50, or --values 100,250,500"
        raise GatekeeperError("give either --from and --to, or --values", hint=hint)
    first, last = parse_number(start), parse_number(stop)
    return steps(first, last, round_step(first, last) if step is None else parse_number(step))
