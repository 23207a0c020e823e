"""Arguments and options that several commands share."""

from typing import Annotated, Literal

from typer import Argument, Option

DEFAULT_LIMIT = 20

Captures = Annotated[list[str], Argument(metavar="CAPTURE...", help="Files, folders, or - for standard input.")]
PolicyFile = Annotated[str, Option("--policy", metavar="FILE", help="The policy: a file, or @NAME for a packaged one.")]
InputFormat = Annotated[
    str | None, Option("--input-format", metavar="NAME", help="The captures' format. By default it is recognised.")
]
MapFile = Annotated[
    str | None, Option("--map", metavar="FILE", help="Read the captures through a field map; @NAME is a packaged one.")
]
OutputFormat = Annotated[Literal["text", "json"], Option("--format", help="How to print the report.")]
ShowValues = Annotated[bool, Option("--show-values", help="Include argument and result values.")]
AssumeAsk = Annotated[
    Literal["approved", "denied"], Option("--assume-ask", help="How to take an ask that has no recorded answer.")
]
Caller = Annotated[
    list[str] | None,
    Option("--caller", metavar="NAME=VALUE", help="A value of `caller` for sessions that lack their own. Repeatable."),
]
Store = Annotated[
    str | None, Option("--store", metavar="URL", help="Keep state in sqlite:///FILE or postgresql://HOST/DATABASE.")
]
LiveCaller = Annotated[
    list[str] | None, Option("--caller", metavar="NAME=VALUE", help="What conditions read as caller.NAME. Repeatable.")
]
RecordInStore = Annotated[bool, Option("--record-in-store", help="Keep a recording in the store.")]
By = Annotated[str | None, Option("--by", metavar="LABEL", help="Count interrupted sessions for each of its values.")]
Limit = Annotated[int, Option("--limit", min=0, metavar="N", help="The most rows in a text report; 0 shows all.")]
