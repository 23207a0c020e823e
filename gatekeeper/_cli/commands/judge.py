from typing import Annotated, Any

from typer import Argument, Exit, Option

from gatekeeper._cli import exits, options
from gatekeeper._model.errors import GatekeeperError


def command(
    rubric: Annotated[str, Option(metavar="NAME", help="injection, relevance, or a TOML file.")],
    endpoint: Annotated[str, Option(metavar="URL", help="An OpenAI-compatible server. There is no default.")],
    model: Annotated[str, Option(metavar="NAME", help="The model, as the endpoint names it.")],
    file: Annotated[str | None, Argument(metavar="FILE", help="The text to judge, or - for standard input.")] = None,
    query: Annotated[str | None, Option(metavar="TEXT", help="What the user asked for.")] = None,
    key_env: Annotated[
        str | None, Option(metavar="VARIABLE", help="The variable that holds the key. Without it, none is sent.")
    ] = None,
    threshold: Annotated[float, Option(metavar="0..1", help="Block at or below this score.")] = 0.5,
    timeout: Annotated[float, Option(metavar="SECONDS", help="The deadline for one whole answer.")] = 30,
    parameter: Annotated[
        list[str] | None, Option(metavar="NAME=JSON", help="Add to the request, such as max_tokens=200. Repeatable.")
    ] = None,
    items: Annotated[
        str | None, Option(metavar="FILE", help="In place of one text: labelled items to measure the judge on.")
    ] = None,
    repeats: Annotated[int | None, Option(metavar="N", help="How often to judge each item. Default: 3.")] = None,
    min_agreement: Annotated[float | None, Option(metavar="0..1", help="With --items, fail below this.")] = None,
    show_values: Annotated[bool, Option("--show-values", help="Include the model's own explanation.")] = False,
    limit: options.Limit = options.DEFAULT_LIMIT,
    output_format: options.OutputFormat = "text",
) -> None:
    """Have a model score a text, or measure that model.

    Exits with 1 if the text is blocked or the judge is inconclusive.
    """
    from gatekeeper._cli.output import complain, show, show_json
    from gatekeeper._report.suite.judge_text import calibration_text, judge_text
    from gatekeeper._suite.judge.scoring import Judge, require_share

    if (file is None) == (items is None):
        raise GatekeeperError("give either a text or labelled items", hint="name a FILE, -, or --items FILE")
    if items is None and (repeats, min_agreement) != (None, None):
        raise GatekeeperError("--repeats and --min-agreement need --items")
    if items is not None and query is not None:
        raise GatekeeperError("--query cannot go with --items", hint="give each item its own query")
    require_share("--min-agreement", min_agreement or 0)
    settings: dict[str, Any] = {"key_env": key_env, "threshold": threshold, "timeout": timeout}
    judge = Judge(rubric, endpoint=endpoint, model=model, parameters=dict(map(_parameter, parameter or ())), **settings)
    if items is None:
        result = judge.score(_text(file or "-"), query)
        if output_format == "json":
            show_json(result.to_dict(show_values=show_values))
        else:
            show(judge_text(result, show_values=show_values))
        raise Exit(exits.FAILED if result.blocked else exits.DONE)
    report = judge.calibrate(items, 3 if repeats is None else repeats)
    failures = report.failures(min_agreement)
    if output_format == "json":
        show_json(report.to_dict() | {"failures": failures})
    elif report.items:
        show(calibration_text(report, failures, limit=limit))
    if not report.items:
        complain(GatekeeperError(f"nothing to evaluate: there are no items in {items}"))
        raise Exit(exits.NOTHING_TO_EVALUATE)
    raise Exit(exits.FAILED if failures else exits.DONE)


def _text(file: str) -> str:
    import sys

    from gatekeeper._model.files import MAX_FILE_BYTES, decode_text, read_text

    return decode_text(sys.stdin.buffer.read(MAX_FILE_BYTES + 1), "stdin") if file == "-" else read_text(file)


def _parameter(given: str) -> tuple[str, Any]:
    from gatekeeper._model.values import parse_json

    name, _, text = given.partition("=")
    if not (name and text):
        raise GatekeeperError("a parameter needs a name and a value", hint="write it as max_tokens=200")
    try:
        return name, parse_json(text)
    except ValueError:
        return name, text
