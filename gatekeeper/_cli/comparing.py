"""One run of `gatekeeper compare`, from opening the inputs to the exit code."""

import os.path
import re
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from typing import NamedTuple, TextIO

from gatekeeper._capture.capture import Capture, read_capture
from gatekeeper._cli import exits
from gatekeeper._cli.accepting import refuse_as_accepted_file, write_accepted
from gatekeeper._cli.output import show_in
from gatekeeper._cli.policies import NamedPolicy, name_revisions, open_named
from gatekeeper._cli.reading import progress, warn_of_losses
from gatekeeper._cli.replaying.request import format_for
from gatekeeper._cli.writing import refuse_overwriting, refuse_unwritable, replacing
from gatekeeper._engine.policy import Policy
from gatekeeper._model.errors import GatekeeperError, suggest
from gatekeeper._model.events import Event, Unreadable
from gatekeeper._model.native import HEADER
from gatekeeper._replay.recorded_verdicts import RECORDED
from gatekeeper._report.json_text import json_chunks, to_json
from gatekeeper._report.review import compare_words as words
from gatekeeper._review.accepted import AcceptedDraft, AcceptedFile
from gatekeeper._review.compare.answers import PolicyComparison
from gatekeeper._review.compare.comparing import Comparer
from gatekeeper._review.edits import diff_of

_QUESTIONS = {
    "loosened": ["loosens"],
    "could_loosen": ["loosens"],
    "tightened": ["tightens"],
    "any": ["loosens", "tightens"],
}


class CompareRequest(NamedTuple):
    captures: list[str]
    input_format: str | None
    map_file: str | None
    baseline: str | None
    candidate: str
    fail_on: list[str]
    accept: str | None
    write_accepted: str | None
    write_witnesses: str | None
    show_values: bool
    format: str | None
    output: str | None


def run(request: CompareRequest) -> int:
    """Returns the exit code."""
    questions, output_format = _questions_of(request), _format_of(request)
    policies = {"baseline": _open_baseline(request.baseline), "candidate": open_named(request.candidate)}
    capture = (
        read_capture(*request.captures, format=request.input_format, map=request.map_file) if request.captures else None
    )
    _refuse_bad_targets(request, capture, policies)
    accepted = None if request.accept is None else AcceptedFile(request.accept)
    baseline, candidate = (named.policy for named in policies.values())
    diff = diff_of(baseline, candidate, {side: named.texts for side, named in policies.items()})
    comparer = Comparer(baseline, candidate, diff, accepted)
    with nullcontext() if capture is None else progress(capture):
        unreadable: list[Unreadable] = []
        events = None if capture is None else _noting_losses(capture, unreadable)
        compared = comparer.compare(events, show_values=request.show_values, source=capture)
    if capture is not None:
        warn_of_losses(capture, unreadable, len(unreadable))
    name_revisions(compared.envelope, policies)
    failed = [question for question in questions if getattr(compared, question).answer != "no"]
    outcome = words.outcome(failed) if questions else None
    with nullcontext(sys.stdout) if request.output is None else replacing(request.output) as file:
        _write(compared, outcome, output_format, file, passed=not failed if questions else None)
    if request.output is not None:
        sys.stdout.writelines(f"{sentence}\n" for sentence in (words.answers(compared), outcome) if sentence)
    sys.stdout.flush()
    _write_side_files(request, compared, comparer, accepted)
    return exits.FAILED if failed else exits.DONE


def _questions_of(request: CompareRequest) -> list[str]:
    kinds = [part.strip().replace("-", "_") for text in request.fail_on for part in re.split("[,|]", text)]
    for kind in kinds:
        if kind not in _QUESTIONS:
            raise GatekeeperError(f"cannot fail on '{kind}'", hint=suggest(kind, ("loosened", "tightened", "any")))
    if request.baseline is None and any(_QUESTIONS[kind] == ["loosens"] for kind in kinds):
        problem = "nothing can be loosened without a baseline, so that rule could never fail"
        raise GatekeeperError(problem, hint="name today's policy with --baseline")
    return list(dict.fromkeys(question for kind in kinds for question in _QUESTIONS[kind]))


def _format_of(request: CompareRequest) -> str:
    name = request.format or format_for(request.output)
    if name not in ("text", "json", "markdown"):
        hint = "write text, JSON or Markdown, or use replay --compare"
        raise GatekeeperError(f"a comparison has no {name} format", request.output, hint=hint)
    return name


def _open_baseline(name: str | None) -> NamedPolicy:
    if name == RECORDED:
        hint = "name today's policy as a file, or as REVISION:PATH in git"
        raise GatekeeperError("recorded verdicts are no policy, so there is none to compare with", hint=hint)
    return NamedPolicy(Policy(name="no gates"), {}) if name is None else open_named(name)


def _noting_losses(capture: Capture, unreadable: list[Unreadable]) -> Iterator[Event]:
    for event in capture:
        if isinstance(event, Unreadable):
            unreadable.append(event)
        yield event


def _refuse_bad_targets(request: CompareRequest, capture: Capture | None, policies: dict[str, NamedPolicy]) -> None:
    inputs = [source.location for source in (capture.inputs if capture else ())]
    inputs += [path for named in policies.values() for path in named.texts]
    inputs += filter(None, [request.map_file])
    if request.write_accepted is not None:
        refuse_as_accepted_file(request.write_accepted, inputs)
    for target in filter(None, (request.output, request.write_witnesses)):
        refuse_unwritable(target)
        refuse_overwriting(target, filter(None, [*inputs, request.accept]))
    targets = [
        os.path.realpath(each) for each in (request.output, request.write_witnesses, request.write_accepted) if each
    ]
    if len(set(targets)) < len(targets):
        raise GatekeeperError("two of --output, --write-witnesses and --write-accepted name the same file")


def _write(compared: PolicyComparison, outcome: str | None, name: str, file: TextIO, *, passed: bool | None) -> None:
    if name == "json":
        file.writelines(json_chunks(compared.to_dict() | {"passed": passed}))
    elif name == "markdown":
        from gatekeeper._report.review.compare_markdown import compare_markdown

        file.write(compare_markdown(compared, outcome))
    else:
        from gatekeeper._report.review.compare_text import compare_text

        show_in(file, compare_text(compared, outcome))


def _write_side_files(
    request: CompareRequest, compared: PolicyComparison, comparer: Comparer, accepted: AcceptedFile | None
) -> None:
    if request.write_witnesses is not None:
        with replacing(request.write_witnesses) as file:
            file.writelines(f"{to_json(record)}\n" for record in (HEADER, *compared.records()))
    if request.write_accepted is not None:
        draft = AcceptedDraft(request.write_accepted, accepted)
        draft.keep_earlier_rows()
        write_accepted(request.write_accepted, draft, comparer)
