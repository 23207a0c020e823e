"""One script of code mode: the calls that it made, from its text, its output and what the log shows to have run.

A call leaves nothing in the log if the hook refused it, and a command may leave nothing if the sandbox stopped it. So
the runs alone are never known to be all, and each place in the text that calls a tool has to be explained.
"""

import re
from collections import Counter
from dataclasses import dataclass, field
from math import inf
from typing import Any, NamedTuple

from gatekeeper.plugin import NOT_RECORDED, ToolResult
from gatekeeper_formats._codex_javascript import is_literal
from gatekeeper_formats._codex_runs import COMMAND, IMAGE, PATCH, Run
from gatekeeper_formats._codex_sites import CallSite, sites_in
from gatekeeper_formats._codex_text import HOST, is_truncated, patch_in
from gatekeeper_formats._steps import free_text, mapping, text_of

_HEADER = re.compile(r"Script (?:(completed|failed|terminated)|running with cell ID (\S+))\nWall time.*\nOutput:\n")
_ERROR = "Script error:\n"
_REFUSAL = re.compile(r"(?:Command|Tool call) blocked by PreToolUse hook:.*")
_BAD_PATCH = "apply_patch verification failed"
# Bounds the work of pairing. A longer script is given as its runs, and as hiding calls.
_MOST_SITES = 500


class InnerCall(NamedTuple):
    tool: str
    arguments: Any
    batch: int | None
    """Calls that share one were started together."""
    run: Run | None = None
    result: ToolResult | None = None
    """For one that left no run, if the script's end shows how it went."""


@dataclass(eq=False)
class _SiteRuns:
    site: CallSite
    arguments: Any
    """None where the script computes them."""
    runs: list[Run] = field(default_factory=list)

    @property
    def has_room(self) -> bool:
        return self.site.most is None or len(self.runs) < self.site.most

    def could_make(self, run: Run) -> bool:
        tool = PATCH if self.site.tool == COMMAND and run.tool == PATCH and patch_in(self.arguments) else self.site.tool
        return self.has_room and (tool == run.tool or tool.endswith(f"__{run.tool}"))

    def surely_made(self, run: Run) -> bool:
        if self.arguments is None or run.arguments is None or not self.could_make(run):
            return False
        return bool(run.arguments == ({"cmd": self.arguments.get("cmd")} if run.tool == COMMAND else self.arguments))


class Script:
    """Give it each of its outputs until it has ended, and then the runs that were logged meanwhile."""

    def __init__(self, text: str, *, runs_are_logged: bool) -> None:
        self.cell: str | None = None
        """While it goes on in the background: what the model waits for it by."""
        sites = sites_in(text)
        self._is_opaque = sites is None or len(sites) > _MOST_SITES
        sites = [] if self._is_opaque else [site for site in sites or () if not is_poll(site.tool, site.argument)]
        self._places = [_SiteRuns(site, _arguments_at(site)) for site in sites]
        self._runs_are_logged = runs_are_logged
        self._completed = False
        self._printed: list[str] = []
        self._are_joined = False
        """Cut short, the printed texts come as one, and can no longer be counted."""
        self._error = ""

    def take_output(self, output: Any) -> bool:
        """Whether it has ended. What `notify` sends has no header, and ends nothing."""
        parts = [text_of(part) or "" for part in (output if isinstance(output, list) else [output])]
        if not parts or not (header := _HEADER.match(parts[0])):
            return False
        rest = parts[0][header.end() :]
        self._printed += [rest, *parts[1:]] if rest else parts[1:]
        self.cell, self._completed = header[2], header[1] == "completed"
        if header[1] == "failed" and self._printed and _ERROR in self._printed[-1]:
            before, _, self._error = self._printed.pop().rpartition(_ERROR)
            self._printed += [before] * bool(before)
            self._are_joined = bool(before)
        return self.cell is None

    def surely_made(self, run: Run) -> bool:
        return any(place.surely_made(run) for place in self._places)

    def could_make(self, run: Run) -> bool:
        return any(place.could_make(run) for place in self._places)

    def calls(self, runs: list[Run]) -> tuple[list[InnerCall], bool]:
        """In order, and whether there may have been others."""
        if not runs and not self._printed and re.fullmatch("SyntaxError: .*", self._error):
            return [], False  # With no stack under it, the error is the compiler's.
        runs = sorted(runs, key=lambda run: run.started or 0)
        made_by = self._pair(runs)
        calls = [_shown(run, made_by.get(at)) for at, run in enumerate(runs)]
        unseen, in_doubt = self._unseen()
        for place, result in zip(unseen, self._results(unseen), strict=True):
            # After the others of its batch: if a budget refused it, they had spent that.
            earlier = [at for at, call in enumerate(calls) if call.batch is not None and call.batch <= place.site.batch]
            call = InnerCall(place.site.tool, place.arguments, place.site.batch, result=result)
            calls.insert(max(earlier, default=-1) + 1, call)
        repeated = Counter(place.site.batch for place in self._places for _ in place.runs if not place.site.sure)
        calls = [call._replace(batch=None) if call.batch in repeated else call for call in calls]
        return calls, self._is_opaque or in_doubt or len(made_by) < len(runs)

    def _pair(self, runs: list[Run]) -> dict[int, _SiteRuns]:
        """The place of each run that has one, by the run's position."""
        made_by: dict[int, _SiteRuns] = {}
        unpaired = Counter(run.tool for run in runs)
        for fits in (_SiteRuns.surely_made, _SiteRuns.could_make):
            for at, run in enumerate(runs):
                places = [] if at in made_by else [place for place in self._places if fits(place, run)]
                if fits is _SiteRuns.could_make:
                    places = self._likely(places, unpaired[run.tool])
                if places:
                    made_by[at] = places[0]
                    places[0].runs.append(run)
                    unpaired[run.tool] -= 1
        return made_by

    def _likely(self, places: list[_SiteRuns], unpaired: int) -> list[_SiteRuns]:
        """A run that differs from a literal was rewritten by a hook, but only if no computed call can be behind it."""
        computed = [place for place in places if place.arguments is None or not place.site.sure]
        in_turn = all(place.site.sure for place in places) and len({each.site.batch for each in places}) == len(places)
        if not computed or (in_turn and len(places) == unpaired):
            return places
        return computed

    def _unseen(self) -> tuple[list[_SiteRuns], bool]:
        """The places that were called and left no run, and whether any other may have been."""
        in_doubt = any(not each.site.sure and each.has_room and not self._shows_all(each) for each in self._places)
        unseen = [place for place in self._places if place.site.sure and not place.runs]
        if self._completed:
            return unseen, in_doubt
        reached = max((place.site.batch for place in self._places if place.runs and place.site.sure), default=-1)
        can_count = self._error and not self._are_joined and not any(map(is_truncated, self._printed))
        printed = len(self._printed) if can_count else inf
        further = [place for place in unseen if place.site.batch > reached and place.site.printed <= printed]
        last_batch_threw = any(place.site.batch == reached for place in unseen)
        if further and not last_batch_threw and self._was_thrown_by(first := further[0]):
            reached = first.site.batch
            stopped = first.site.halts and self._leaves_run(first)
            further = [] if stopped else [place for place in further if place.site.batch > reached]
        return [place for place in unseen if place.site.batch <= reached], in_doubt or bool(further)

    def _was_thrown_by(self, place: _SiteRuns) -> bool:
        """Whether the script's error shows that it got at least this far."""
        is_bad_patch = place.site.tool == PATCH and self._error.startswith(_BAD_PATCH)
        # The refusal may as well be that of a call in a loop or a branch before it.
        earlier = self._places[: self._places.index(place)]
        is_next = not any(each.has_room and not each.site.sure for each in earlier)
        return is_next and (is_bad_patch or _REFUSAL.match(self._error) is not None)

    def _leaves_run(self, place: _SiteRuns) -> bool:
        """Whether a call that does not throw is sure to be logged."""
        return self._runs_are_logged and (place.site.tool in (PATCH, IMAGE) or place.site.tool.startswith("mcp__"))

    def _shows_all(self, place: _SiteRuns) -> bool:
        return self._completed and place.site.halts and bool(place.runs) and self._leaves_run(place)

    def _results(self, unseen: list[_SiteRuns]) -> list[ToolResult | None]:
        refusals = [refusal for text in (*self._printed, self._error) for refusal in _REFUSAL.findall(text)]
        if len(refusals) == len(unseen):
            return [ToolResult(refusal, error=True, status="denied") for refusal in refusals]
        results: list[ToolResult | None] = [
            ToolResult(NOT_RECORDED) if self._completed and each.site.halts and each.site.tool != COMMAND else None
            for each in unseen
        ]
        if unseen and unseen[-1].site.halts and (HOST.refused(self._error) or self._error.startswith(_BAD_PATCH)):
            results[-1] = ToolResult(self._error, error=True, status="denied" if HOST.refused(self._error) else None)
        return results


def is_poll(tool: str, arguments: Any) -> bool:
    """Such a call only fetches more of a running command's output, and no hook sees it."""
    return tool == "write_stdin" and isinstance(arguments, dict) and arguments.get("chars", "") == ""


def _arguments_at(site: CallSite) -> Any:
    arguments = free_text(site.argument)
    if site.tool == COMMAND and isinstance(mapping(arguments).get("cmd"), str):
        # The hook is given no other.
        return {key: value for key, value in arguments.items() if is_literal(value)}
    return arguments if isinstance(arguments, dict) and is_literal(arguments) else None


def _shown(run: Run, place: _SiteRuns | None) -> InnerCall:
    if place is None:
        return InnerCall(run.tool, run.arguments, None, run)
    is_literal_call = place.arguments is not None and (place.site.sure or run.arguments is None)
    return InnerCall(place.site.tool, place.arguments if is_literal_call else run.arguments, place.site.batch, run)
