"""Facts whose tools' results, as captured, cannot be decoded. A condition that reads such a fact objects."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, get_args

from gatekeeper._authoring.lint.findings import Remark
from gatekeeper._capture.pairing import CallPairer
from gatekeeper._engine.compiled import CompiledPolicy
from gatekeeper._gate.patterns import ToolPatterns
from gatekeeper._model.decoding import Decoding, decode_result
from gatekeeper._model.events import NOT_RECORDED, Event, ToolCall, ToolResult, Unreadable, Unsupported
from gatekeeper._model.hosts.spelling import spellings_of


class _FactResults:
    def __init__(self, settings: dict[str, Any]) -> None:
        self.settings, self.tools = settings, ToolPatterns(settings["tools"])
        self.results = 0
        self.better: Counter[str] = Counter()
        """For those that cannot be decoded: how often each other way would do."""

    def see(self, result: Any) -> None:
        self.results += 1
        if not _is_decodable(result, self.settings["decode"]):
            ways = (way for way in get_args(Decoding) if _is_decodable(result, way, as_structure=way != "text"))
            self.better[next(ways)] += 1


class FactDecoding:
    def __init__(self, policies: Iterable[CompiledPolicy]) -> None:
        self._facts = {
            policy: [_FactResults(each) for each in policy.spec.facts.values() if each["holds"] == "result"]
            for policy in policies
        }

    def watching(self, events: Iterable[Event]) -> Iterator[Event]:
        facts = [fact for own in self._facts.values() for fact in own]
        pairer: CallPairer[list[_FactResults]] = CallPairer()
        for event in events:
            if facts and isinstance(event, ToolCall):
                names = spellings_of(event.coding_agent, event.tool)
                pairer.add(event, [fact for fact in facts if any(name in fact.tools for name in names)])
            elif facts and not isinstance(event, (ToolCall, Unreadable, Unsupported)):
                paired = pairer.follow(event)
                is_whole = isinstance(event, ToolResult) and event.result is not NOT_RECORDED and not event.masked
                if paired is not None and paired.fate == "executed" and is_whole and isinstance(event, ToolResult):
                    for fact in paired.note:
                        fact.see(event.result)
            yield event

    def remarks(self, policy: CompiledPolicy) -> Iterator[Remark]:
        """An odd result now and then is a note. Where most fail, the setting is wrong."""
        for fact in self._facts[policy]:
            if failures := fact.better.total():
                how, [(better, _)] = fact.settings["decode"], fact.better.most_common(1)
                message = (
                    f"cannot decode {failures:,} of {fact.results:,} results as {how}, so conditions on them object"
                )
                is_odd = 2 * failures < fact.results
                hint = f'write decode = "{better}"' + (", unless those are errors that were not marked so" * is_odd)
                yield Remark(fact.settings["name"], "undecodable-fact", message, hint, is_note=is_odd)


def _is_decodable(result: Any, how: Decoding, *, as_structure: bool = False) -> bool:
    """Nearly any text is YAML for a text, which is no reason to suggest that."""
    with suppress(ValueError):
        return isinstance(decode_result(result, how), (dict, list) if as_structure else object)
    return False
