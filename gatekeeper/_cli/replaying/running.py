"""One run, from opening the inputs to the exit code."""

import os.path
import sys
from collections.abc import Iterable
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any

from gatekeeper._capture.capture import Capture, read_capture
from gatekeeper._cli import exits
from gatekeeper._cli.accepting import refuse_as_accepted_file, write_accepted
from gatekeeper._cli.output import complain, warn
from gatekeeper._cli.policies import NamedPolicy, name_revisions, open_named
from gatekeeper._cli.reading import exit_for_no_calls, progress, warn_of_losses
from gatekeeper._cli.replaying.reports import Report, start_report
from gatekeeper._cli.replaying.request import ReplayRequest
from gatekeeper._cli.writing import refuse_overwriting, refuse_unwritable, replacing
from gatekeeper._model.caller import parse_caller
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._replay.recorded_verdicts import RECORDED
from gatekeeper._report.escaping import escape
from gatekeeper._review.narrowing import NO_CALLS
from gatekeeper._review.reviewing import Review, Reviewing

if TYPE_CHECKING:
    from gatekeeper._review.accepted import AcceptedDraft


def run(request: ReplayRequest) -> int:
    """Returns the exit code."""
    names = {"baseline": None if request.baseline == RECORDED else request.baseline, "candidate": request.candidate}
    policies = {side: open_named(name) for side, name in names.items() if name is not None}
    capture = read_capture(*request.captures, format=request.input_format, map=request.map_file)
    reviewing = _start(request, capture, policies)
    review, draft = reviewing.review, _start_draft(request, reviewing)
    _refuse_bad_targets(request, capture, policies.values())
    with ExitStack() as cleanup:
        report = start_report(request, capture, cleanup, reviewing, policies["candidate"])
        with progress(capture), closing(iter(reviewing)) as rows:
            for row in rows:
                report.add(row)
                if draft is not None:
                    draft.add(row)
        warn_of_losses(capture, review.comparison.unreadable, review.comparison.summary.unreadable)
        name_revisions(review.comparison.envelope, policies)
        if review.compared is not None:
            name_revisions(review.compared.envelope, policies)
        elif review.untested:
            review.compare_command = request.compare_command()
        # Only now is it known which of a folder's files are captures.
        _refuse_bad_targets(request, capture, policies.values())
        _write(request, report, review)
    if draft is not None and request.write_accepted is not None and not review.empty:
        write_accepted(request.write_accepted, draft, reviewing.comparer)
    return _exit_code(request, review)


def _start(request: ReplayRequest, capture: Capture, policies: dict[str, NamedPolicy]) -> Reviewing:
    baseline: Any = policies["baseline"].policy if "baseline" in policies else request.baseline
    options = ("only", "by", "fail_on", "accept", "compare", "show_values", "jobs", "scheduler")
    passed_on: dict[str, Any] = {name: getattr(request, name) for name in options} | {
        "caller": parse_caller(request.callers)
    }
    texts = {side: named.texts for side, named in policies.items()}
    return Reviewing(capture, baseline, policies["candidate"].policy, request.assume_ask, texts=texts, **passed_on)


def _start_draft(request: ReplayRequest, reviewing: Reviewing) -> "AcceptedDraft | None":
    if request.write_accepted is None:
        return None
    from gatekeeper._review.accepted import AcceptedDraft

    return AcceptedDraft(request.write_accepted, reviewing.accepted)


def _refuse_bad_targets(request: ReplayRequest, capture: Capture, policies: Iterable[NamedPolicy]) -> None:
    inputs = [source.location for source in capture.inputs if source.named or source.format]
    inputs += [path for named in policies for path in named.texts]
    inputs += filter(None, [request.map_file])
    if request.write_accepted is not None:
        refuse_as_accepted_file(request.write_accepted, inputs)
    if request.output is not None:
        refuse_unwritable(request.output)
        refuse_overwriting(request.output, filter(None, [*inputs, request.accept]))
        if request.write_accepted and os.path.realpath(request.output) == os.path.realpath(request.write_accepted):
            raise GatekeeperError("--output and --write-accepted name the same file", request.output)


def _write(request: ReplayRequest, report: Report, review: Review) -> None:
    if request.output is None:
        report.write(review, sys.stdout)
    else:
        from gatekeeper._report.review.replay_text import brief

        with replacing(request.output) as file:
            report.write(review, file)
        sys.stdout.writelines(f"{escape(sentence)}\n" for sentence in brief(review))
    sys.stdout.flush()


def _exit_code(request: ReplayRequest, review: Review) -> int:
    if review.empty == NO_CALLS:
        exit_for_no_calls(request.captures)
    if review.empty:
        complain(GatekeeperError(f"nothing to evaluate: {review.empty}", hint="; ".join(review.idle_filters) or None))
        return exits.NOTHING_TO_EVALUATE
    if request.output is None and request.format != "text":
        # The report is on its way to a program, and a person reads only this.
        for sentence in review.idle_filters:
            warn(sentence)
        if any(entry["session_absent"] for entry in review.stale):
            from gatekeeper._report.review.review_words import stale_title

            warn(stale_title(review))
    return exits.DONE if review.passed else exits.FAILED
