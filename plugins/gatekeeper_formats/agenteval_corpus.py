"""A history that holds the result of a call outside the corpus leaves a gap."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from gatekeeper.plugin import (
    NOT_RECORDED,
    Accounted,
    Message,
    Reader,
    RecordError,
    SessionInfo,
    ToolResult,
    Unsupported,
    parse_arguments,
    value_key,
)
from gatekeeper_formats._agenteval import folded, is_masked, tool_call
from gatekeeper_formats._recorded import ROLES, Item, as_count, as_list, unseen
from gatekeeper_formats._steps import identifier, word
from gatekeeper_formats._unread import passed_over_in

_FAMILY = "gatekeeper.replay-corpus/"


class AgentEvalCorpus(Reader):
    """AgentEval's replay corpus: a header, then one call in each line with the messages before it."""

    format = "agenteval-corpus"
    priority = 1
    calls_per_record = 1

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._corpus: _Corpus | None = None

    @classmethod
    def recognises(cls, record: Any) -> bool:
        return str(record.get("schema")).startswith(_FAMILY)

    def read(self, record: Any) -> Iterator[Item]:
        entry = folded(record)
        if entry.get("schema") not in (None, f"{_FAMILY}1"):
            raise RecordError(f"only the schema {_FAMILY}1 can be read")
        kind = entry.get("record") or ("call" if "call" in entry else "header" if "schema" in entry else None)
        if kind is None:
            raise RecordError("a record is neither a header nor a call")
        if self._corpus is None or kind == "header":
            yield from self.finish()
            self._corpus = _Corpus(self.new_session())
            if name := word(entry.get("corpusid")):
                yield SessionInfo(session=self._corpus.session, labels={"corpus": name})
        if kind == "call":
            yield from self._corpus.read(folded(entry.get("call")), identifier(entry.get("id")))
        elif kind != "header":
            yield from passed_over_in(self._corpus.session, Unsupported("a record of an unknown kind"), entry)

    def finish(self) -> Iterator[Item]:
        return iter(()) if self._corpus is None else self._corpus.losses()


class _Corpus:
    """AgentEval replays a corpus as one run, so it is one session."""

    def __init__(self, session: str) -> None:
        self.session = session
        self._turns = 0
        self._iteration: tuple[str | None, int | None] | None = None
        self._said: Counter[tuple[str, str]] = Counter()
        self._results: Counter[str] = Counter()
        self._unanswered: defaultdict[str, list[str | None]] = defaultdict(list)
        self._signatures: set[str] = set()
        self._quoted: set[str] = set()

    def read(self, call: dict[str, Any], call_id: str | None) -> Iterator[Item]:
        if not (name := word(call.get("functionname"))):
            raise RecordError("a call has no function name")
        messages = [folded(message) for message in as_list(call.get("messages"))]
        yield from self._history([(each.get("role"), part) for each in messages for part in _contents(each)])
        agent = word(call.get("agentname"))
        iteration = agent, as_count(call.get("iteration"))
        if iteration != self._iteration or not call.get("functioncallindex"):
            self._turns += 1
        self._iteration = iteration
        self._unanswered[_signature(name, call)].append(call_id)
        yield tool_call(name, call.get("arguments"), id=call_id, session=self.session, agent=agent, turn=self._turns)
        # A history ends with the reply that asked for this call, and for others that are yet to come.
        self._signatures.add(_signature(name, call))
        for part in (part for message in messages for part in as_list(message.get("contents"))):
            if (quoted := folded(part)).get("kind") == "functionCall":
                self._quoted.add(_signature(quoted.get("name"), quoted))
                yield Accounted(part)

    def losses(self) -> Iterator[Item]:
        for _ in self._quoted - self._signatures:
            yield Reader.bad_item("a history has a call that is not in the corpus", self.session)

    def _history(self, parts: list[tuple[Any, dict[str, Any]]]) -> Iterator[Item]:
        yield from self._answers([part for _, part in parts])
        said = [(str(role).lower(), part["text"]) for role, part in parts if word(part.get("text"))]
        for role, text in unseen(said, self._said):
            if role in ROLES:
                yield Message(ROLES[role], text, masked=is_masked(text), session=self.session)

    def _answers(self, parts: list[dict[str, Any]]) -> Iterator[Item]:
        """A history names calls by the model's ids and the corpus by its own, so name and arguments join them."""
        quoted: dict[str | None, str] = {}
        answers, keys = {}, []
        for part in parts:
            model_id = identifier(part.get("callid"))
            if part.get("kind") == "functionCall":
                # A result whose id was stripped answers the call before it.
                quoted[model_id] = quoted[None] = _signature(part.get("name"), part)
            elif part.get("kind") == "functionResult":
                keys.append(json.dumps([model_id, quoted.get(model_id), part.get("result")]))
                answers[keys[-1]] = quoted.get(model_id, ""), part.get("result", NOT_RECORDED)
        for signature, result in map(answers.__getitem__, unseen(keys, self._results)):
            if waiting := self._unanswered.get(signature):
                yield ToolResult(result, id=waiting.pop(), masked=is_masked(result), session=self.session)
            else:
                yield Reader.bad_item("a history has the result of a call that is not in the corpus", self.session)


def _contents(message: dict[str, Any]) -> list[dict[str, Any]]:
    return [folded(part) for part in as_list(message.get("contents"))] or [message]


def _signature(name: Any, call: dict[str, Any]) -> str:
    return value_key([name, parse_arguments(call.get("arguments"))], "json")
