"""Each format's way of collecting rows, and of writing once they are all in. A format loads only its own renderer."""

import shutil
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Protocol, TextIO

from gatekeeper._capture.capture import Capture
from gatekeeper._capture.inputs import open_input
from gatekeeper._cli.output import show_in
from gatekeeper._cli.policies import NamedPolicy
from gatekeeper._cli.replaying.request import ReplayRequest
from gatekeeper._replay.comparison import Divergence
from gatekeeper._report.json_text import RowSpool, json_chunks
from gatekeeper._report.review.listing import Listing
from gatekeeper._review.reviewing import Review, Reviewing

_MOST_ROWS = 500
"""In Markdown and JUnit, which are put together in memory."""


class Report(Protocol):
    def add(self, row: Divergence) -> None: ...

    def write(self, review: Review, file: TextIO) -> None: ...


def start_report(
    request: ReplayRequest, capture: Capture, cleanup: ExitStack, reviewing: Reviewing, candidate: NamedPolicy
) -> Report:
    """Call it before the capture is read."""
    if request.format == "json":
        return _Json(request)
    if request.format == "html":
        return _Html(request, capture, cleanup, reviewing, candidate)
    return _Listed(request, cleanup)


class _Json:
    def __init__(self, request: ReplayRequest) -> None:
        self._show_values = request.show_values
        self._spools = {"divergences": RowSpool(), "observed": RowSpool()}

    def add(self, row: Divergence) -> None:
        self._spools["observed" if row.observed else "divergences"].add(row.to_dict(show_values=self._show_values))

    def write(self, review: Review, file: TextIO) -> None:
        file.writelines(json_chunks(review.to_dict() | self._spools))


class _Listed:
    """Text, Markdown and JUnit, which list only some of the rows."""

    def __init__(self, request: ReplayRequest, cleanup: ExitStack) -> None:
        self._request = request
        limit = request.limit if request.format == "text" else min(request.limit or _MOST_ROWS, _MOST_ROWS)
        self._rows, self._observed = (cleanup.enter_context(closing(Listing(limit))) for _ in range(2))

    def add(self, row: Divergence) -> None:
        (self._observed if row.observed else self._rows).add(row)

    def write(self, review: Review, file: TextIO) -> None:
        request, rows, observed, values = self._request, self._rows, self._observed, self._request.show_values
        rows.prefer_failing(review.rules)
        if request.format == "junit":
            from gatekeeper._report.review.replay_junit import replay_junit

            file.writelines(replay_junit(review, rows, show_values=values))
        elif request.format == "markdown":
            from gatekeeper._report.review.replay_markdown import replay_markdown

            file.writelines(replay_markdown(review, rows, observed, request.explain_command, show_values=values))
        elif review.empty and request.output is not None:
            file.write(f"Nothing to evaluate: {review.empty}.\n")
        elif not review.empty:
            from gatekeeper._report.review.replay_text import replay_text

            show_in(file, replay_text(review, rows, observed, request.explain_command, show_values=values))


class _Html:
    """The page has every row, and their sessions from a second reading, for which a pipe is copied first."""

    def __init__(
        self, request: ReplayRequest, capture: Capture, cleanup: ExitStack, reviewing: Reviewing, candidate: NamedPolicy
    ) -> None:
        self._show_values, self._capture = request.show_values, capture
        self._reviewing, self._candidate = reviewing, candidate
        self._rows: list[Divergence] = []
        for source in capture.inputs:
            if source.size is None:
                copy = Path(cleanup.enter_context(TemporaryDirectory())) / "capture"
                with open_input(source) as (_, pipe), copy.open("wb") as file:
                    shutil.copyfileobj(pipe, file)
                source.location = str(copy)

    def add(self, row: Divergence) -> None:
        self._rows.append(row)

    def write(self, review: Review, file: TextIO) -> None:
        from gatekeeper._report.review.replay_html import replay_html

        comparison = review.comparison
        for row in self._rows:
            (comparison.observed if row.observed else comparison.divergences).append(row)
        file.writelines(
            replay_html(
                review,
                self._capture,
                self._reviewing.question,
                show_values=self._show_values,
                accepted=self._reviewing.accepted,
                candidate_text=next(iter(self._candidate.texts.values()), ""),
            )
        )
