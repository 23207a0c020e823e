"""Its options. This is imported for every `--help`, so it stays light."""

from typing import Annotated, Literal, TypeAlias

from typer import Option

Format: TypeAlias = Literal["text", "json", "markdown", "junit", "html"]

Candidate = Annotated[str, Option("--candidate", metavar="FILE", help="The proposed policy.")]
Baseline = Annotated[
    str | None,
    Option(
        "--baseline",
        metavar="FILE",
        help="Today's policy: a file, REVISION:PATH in git, or 'recorded' (live verdicts). Default: no gates.",
    ),
]
FailOn = Annotated[
    list[str] | None,
    Option(
        "--fail-on",
        metavar="KIND[=N[%]]",
        help="Exit with 1 on more than N (default 0) loosened, tightened, rewritten or any. Then unknown, gate_errors, "
        "unreadable, gaps and stray_results fail too, unless given a budget; unknown_on_both, unsupported and "
        "skipped_files only if named. could_loosen implies --compare, and fails unless it proves that nothing can be "
        "loosened. Repeat it, or join rules with commas.",
    ),
]
Compare = Annotated[bool, Option("--compare", help="Also compare the policies over every possible call.")]
Accept = Annotated[
    str | None, Option("--accept", metavar="FILE", help="Divergences and edits that --fail-on does not count.")
]
WriteAccepted = Annotated[
    str | None, Option("--write-accepted", metavar="FILE", help="Write a file that accepts what this run found.")
]
Tools = Annotated[
    list[str] | None, Option("--tool", metavar="GLOB", help="Only calls of this tool. Repeat it, or use commas.")
]
Gates = Annotated[
    list[str] | None, Option("--gate", metavar="GLOB", help="Only rows that this gate decides. Repeatable.")
]
Sessions = Annotated[list[str] | None, Option("--session", metavar="GLOB", help="Only this session. Repeatable.")]
Labels = Annotated[
    list[str] | None, Option("--label", metavar="NAME=VALUE", help="Only sessions with this label. Repeatable.")
]
Since = Annotated[
    str | None, Option("--since", metavar="TIME", help="Only calls from this time on, such as 2026-03-01.")
]
Until = Annotated[str | None, Option("--until", metavar="TIME", help="Only calls before this time.")]
OutputFormat = Annotated[
    Format | None, Option("--format", help="How to write the report. Default: by the suffix of --output, or text.")
]
Output = Annotated[
    str | None, Option("--output", "-o", metavar="FILE", help="Write the report here, and print its headline.")
]
Jobs = Annotated[
    int | None,
    Option("--jobs", "-j", min=1, metavar="N", help="Processes to use. Default: every core, if the input is large."),
]
Scheduler = Annotated[
    str | None, Option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
]
