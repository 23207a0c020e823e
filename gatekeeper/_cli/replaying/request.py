"""What the command line asks for."""

from pathlib import PurePath
from typing import NamedTuple

from gatekeeper._cli.reading import explain_command
from gatekeeper._cli.replaying.flags import Format
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._replay.comparison import Divergence
from gatekeeper._replay.recorded_verdicts import RECORDED
from gatekeeper._replay.selection import Selection
from gatekeeper._replay.walk import AssumeAsk
from gatekeeper._report.escaping import shell_words

_BY_SUFFIX: dict[str, Format] = {".json": "json", ".md": "markdown", ".xml": "junit", ".html": "html"}


class ReplayRequest(NamedTuple):
    captures: list[str]
    input_format: str | None
    map_file: str | None
    baseline: str | None
    candidate: str
    assume_ask: AssumeAsk
    callers: list[str]
    only: Selection
    by: str | None
    fail_on: list[str]
    compare: bool
    accept: str | None
    write_accepted: str | None
    format: Format
    output: str | None
    show_values: bool
    limit: int
    jobs: int | None
    scheduler: str | None

    def explain_command(self, row: Divergence) -> str:
        baseline = None if self.baseline == RECORDED else self.baseline
        policy = baseline if row.side == "baseline" and baseline else self.candidate
        return explain_command(
            self.captures, policy, row.ref, self.input_format, self.map_file, self.assume_ask, self.callers
        )

    def compare_command(self) -> str:
        baseline = [] if self.baseline is None else ["--baseline", self.baseline]
        return shell_words(["gatekeeper", "compare", *baseline, "--candidate", self.candidate])


def format_for(output: str | None) -> Format:
    return _BY_SUFFIX.get(PurePath(output or "").suffix.lower(), "text")


def parse_tools(written: list[str]) -> list[str]:
    """An empty name is kept, so that an unset variable does not select every call."""
    return [name.strip() for text in written for name in text.replace("|", ",").strip(", ").split(",")]


def parse_labels(written: list[str]) -> dict[str, list[str]]:
    """The values wanted of each label."""
    labels: dict[str, list[str]] = {}
    for text in written:
        name, mark, value = text.partition("=")
        if not (name.strip() and mark):
            raise GatekeeperError(f"'{text}' is not NAME=VALUE", hint="write it like --label outcome=solved")
        labels.setdefault(name.strip(), []).append(value)
    return labels
