from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from gatekeeper.plugin import Message, Reader, RecordError, SessionEnd, SessionInfo, Turn, Unsupported
from gatekeeper_formats._agenteval import folded, is_masked, tool_call
from gatekeeper_formats._recorded import Item, as_count, as_list, unseen
from gatekeeper_formats._steps import finish_reason, identifier, moment, word


@dataclass
class _Client:
    session: str
    index: int | None = None
    turns: int = 0
    said: Counter[tuple[str, str]] = field(default_factory=Counter)


class AgentEvalFixture(Reader):
    """AgentEval's capture fixture: one exchange with a model in each line."""

    format = "agenteval-fixture"

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._clients: dict[str | None, _Client] = {}

    @classmethod
    def recognises(cls, record: Any) -> bool:
        entry = folded(record)
        return "kind" in entry and "index" in entry and "messages" in folded(entry.get("request"))

    def read(self, record: Any) -> Iterator[Item]:
        entry = folded(record)
        if "request" not in entry and "response" not in entry:
            raise RecordError("an exchange has neither a request nor a response")
        label, index = word(entry.get("label")), as_count(entry.get("index"))
        client = self._clients.get(label)
        # Each client counts its exchanges from 0, so a second 0 is another run.
        if client is None or (index == 0 and client.index is not None):
            if client is not None:
                yield SessionEnd(session=client.session)
            client = self._clients[label] = _Client(self.new_session())
            yield SessionInfo(session=client.session, labels={"label": label} if label else {})
        client.index = index
        place: dict[str, Any] = {"session": client.session, "timestamp": moment(entry.get("timestamputc"))}
        yield from _request(folded(entry.get("request")), client, place)
        if isinstance(entry.get("response"), dict):
            yield from _response(folded(entry["response"]), client, label, place)
        elif str(entry.get("kind")).lower() == "response":
            yield self.bad_item("an exchange has no response", client.session)
        elif str(entry.get("kind")).lower() not in ("error", "abandoned"):
            yield Unsupported("an exchange of an unknown kind")

    def finish(self) -> Iterator[Item]:
        return (SessionEnd(session=client.session) for client in self._clients.values())


def _request(request: dict[str, Any], client: _Client, place: dict[str, Any]) -> Iterator[Item]:
    said: list[tuple[str, Any]] = [("system", request.get("instructions"))]
    said += [
        (str(each.get("role")).lower(), each.get("text")) for each in map(folded, as_list(request.get("messages")))
    ]
    for role, text in unseen([(role, text) for role, text in said if word(text)], client.said):
        if role in ("system", "user"):
            yield Message("user" if role == "user" else "system", text, masked=is_masked(text), **place)


def _response(response: dict[str, Any], client: _Client, agent: str | None, place: dict[str, Any]) -> Iterator[Item]:
    client.turns += 1
    usage = folded(response.get("usage"))
    yield Turn(
        finish_reason=finish_reason(response.get("finishreason")),
        input_tokens=as_count(usage.get("inputtokens")),
        output_tokens=as_count(usage.get("outputtokens")),
        **place,
    )
    if text := word(response.get("text")):
        yield Message("assistant", text, masked=is_masked(text), **place)
    for call in map(folded, as_list(response.get("toolcalls"))):
        if name := word(call.get("name")):
            call_id = identifier(call.get("callid"))
            yield tool_call(name, call.get("arguments"), id=call_id, turn=client.turns, agent=agent, **place)
        else:
            yield Reader.bad_item("a tool call has no name", client.session)
