from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from typing import Any

from gatekeeper.plugin import (
    NOT_RECORDED,
    Accounted,
    Message,
    Reader,
    RecordError,
    SessionEnd,
    SessionInfo,
    ToolCall,
    ToolResult,
    Turn,
    Unsupported,
    parse_arguments,
)
from gatekeeper_formats._agenteval import folded, is_masked, tool_call
from gatekeeper_formats._recorded import Item, as_count, as_list, totals
from gatekeeper_formats._steps import finish_reason, moment, word
from gatekeeper_formats._unread import passed_over_in

# In the order of AgentEval's enums, which a serializer may write as numbers.
_TYPES = ("request", "response", "toolcall", "streamchunk")
_SCOPES = ("agentinvocation", "chatturn", "toolexecution")


class AgentEvalTrace(Reader):
    """AgentEval's trace file, recorded around an agent or at its chat client.

    Of a file that holds both accounts, one is read. `memory["account"]` may name it, as `agent` or `chat`.
    """

    format = "agenteval-trace"

    @classmethod
    def recognises(cls, record: Any) -> bool:
        trace = folded(record)
        if not isinstance(trace.get("entries"), list):
            return False
        kinds = (folded(entry).get("type") for entry in trace["entries"])
        return "tracename" in trace or any(kind in ("Request", "Response") for kind in kinds)

    def read(self, record: Any) -> Iterator[Item]:
        trace = folded(record)
        if not isinstance(trace.get("entries"), list):
            raise RecordError("a trace has no list of entries")
        session, performance = self.new_session(), folded(trace.get("performance"))
        labels = {"trace": name} if (name := word(trace.get("tracename"))) else {}
        entries = list(map(folded, trace["entries"]))
        for entry in entries:
            # Executions and the other account repeat the calls. What they add to them is reported below.
            if _member(entry.get("type"), _TYPES) in ("response", "toolcall"):
                yield from (Accounted(call) for call in as_list(entry.get("toolcalls")) if folded(call).get("name"))
        accounts, wanted = _calls_by_account(entries), self.memory.get("account")
        unread: Counter[str | None] = Counter()
        if len(accounts) > 1:
            # The agent's account has the results, so it is the one to read unless it leaves calls out.
            labels["account"] = account = wanted or ("chat" if accounts["chat"] - accounts["agent"] else "agent")
            entries = _only(account, entries)
            unread = unread if wanted else accounts["agent"] - accounts[account]
            performance = performance if account == "agent" else {}
        usage = totals(performance.get("totalprompttokens"), performance.get("totalcompletiontokens"))
        yield SessionInfo(session=session, labels=labels, usage=usage)
        listed = accounts.get("agent", Counter()) | accounts.get("chat", Counter())
        yield from _AgentEvalRun(session, word(trace.get("agentname"))).read(
            entries, listed, only_responses=bool(wanted)
        )
        for _ in unread.elements():
            yield Reader.bad_item("only the agent's account lists a call", session)
        yield SessionEnd(session=session)


class _AgentEvalRun:
    def __init__(self, session: str, agent: str | None) -> None:
        self._session, self._agent = session, agent
        self._turns = 0
        self._streaming = False
        self._prompts: set[str] = set()
        self._waiting: defaultdict[str, deque[ToolCall]] = defaultdict(deque)
        self._executed: list[str | None] = []

    def read(
        self, entries: list[dict[str, Any]], listed: Counter[str | None], *, only_responses: bool
    ) -> Iterator[Item]:
        for entry in entries:
            kind = _member(entry.get("type"), _TYPES)
            in_chat = _member(entry.get("scope"), _SCOPES) == "chatturn"
            place: dict[str, Any] = {"session": self._session, "timestamp": moment(entry.get("timestamp"))}
            if kind == "request":
                self._streaming = entry.get("isstreaming") is True
                yield from self._request(entry, in_chat, place)
            elif kind == "response":
                yield from self._response(entry, in_chat, place)
            elif kind == "toolcall":
                yield from self._executions(entry, place)
            elif kind == "streamchunk":
                self._streaming = True
            elif kind is None:
                yield Reader.bad_item("an entry has no type", self._session)
            else:
                yield from passed_over_in(self._session, Unsupported("an entry of an unknown type"), entry)
        for _ in (Counter(self._executed) - listed).elements():
            # Fidelity's rubric counts responses alone. To anything else, this is a call that went unread.
            cause = "a tool execution that no response lists"
            yield Unsupported(cause) if only_responses else Reader.bad_item(cause, self._session)

    def _request(self, entry: dict[str, Any], in_chat: bool, place: dict[str, Any]) -> Iterator[Item]:
        system, prompt = word(entry.get("systemprompt")), word(entry.get("prompt"))
        if system and system not in self._prompts:
            yield Message("system", system, masked=is_masked(system), **place)
        if prompt and not (in_chat and prompt in self._prompts):
            # In the middle of a tool loop, the chat client's prompt comes from the framework.
            composed = in_chat and any(self._waiting.values())
            yield Message("user", prompt, source="agent" if composed else "human", masked=is_masked(prompt), **place)
        self._prompts.update(filter(None, (system, prompt)))

    def _response(self, entry: dict[str, Any], in_chat: bool, place: dict[str, Any]) -> Iterator[Item]:
        self._turns += 1
        self._waiting.clear()
        usage = folded(entry.get("tokenusage"))
        yield Turn(
            finish_reason=finish_reason(entry.get("finishreason")),
            input_tokens=as_count(usage.get("prompttokens")),
            output_tokens=as_count(usage.get("completiontokens")),
            streamed=self._streaming or entry.get("isstreaming") is True or bool(entry.get("streamingchunks")),
            **place,
        )
        self._streaming = False
        text = word(entry.get("text"))
        reply = [Message("assistant", text, masked=is_masked(text), **place)] if text else []
        yield from reply if in_chat else ()
        for position, item in enumerate(map(folded, as_list(entry.get("toolcalls"))), 1):
            if not (name := word(item.get("name"))):
                yield Reader.bad_item("a tool call has no name", self._session)
                continue
            started = place | {"timestamp": moment(item.get("startedat")) or place["timestamp"]}
            call = tool_call(name, item.get("arguments"), id=f"{self._turns}.{position}", agent=self._agent, **started)
            # An agent's response lists the calls of its whole run, which it made one after another.
            call.turn = self._turns if in_chat else None
            yield call
            # `succeeded` is true by default, so at the chat client, where nothing has run yet, it says nothing.
            ran = item.get("result") is not None or _failed(item) or (not in_chat and item.get("succeeded") is True)
            if ran:
                yield _result(item, call.id, place)
            else:
                self._waiting[name].append(call)
        yield from () if in_chat else reply

    def _executions(self, entry: dict[str, Any], place: dict[str, Any]) -> Iterator[Item]:
        """An execution is not a further call, but it holds the result of one."""
        for item in map(folded, as_list(entry.get("toolcalls"))):
            name, arguments = word(item.get("name")), parse_arguments(item.get("arguments"))
            self._executed.append(name)
            waiting = self._waiting[name or ""]
            call = waiting[0] if len(waiting) == 1 else next((c for c in waiting if c.arguments == arguments), None)
            if call is not None:
                waiting.remove(call)
                yield _result(item, call.id, place)


def _account(entry: dict[str, Any]) -> str:
    return "chat" if _member(entry.get("scope"), _SCOPES) == "chatturn" else "agent"


def _calls_by_account(entries: list[dict[str, Any]]) -> dict[str, Counter[str | None]]:
    """For each account that has a response, how often it calls each tool."""
    accounts: dict[str, Counter[str | None]] = {}
    for entry in entries:
        if _member(entry.get("type"), _TYPES) == "response":
            names = (word(folded(call).get("name")) for call in as_list(entry.get("toolcalls")))
            accounts.setdefault(_account(entry), Counter()).update(names)
    return accounts


def _only(account: str, entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Without the other account's responses, nor its requests if this one has its own."""
    kinds = [_member(entry.get("type"), _TYPES) for entry in entries]
    own = {kind for kind, entry in zip(kinds, entries, strict=True) if _account(entry) == account}
    doubled = {"response", "streamchunk"} | (own & {"request"})
    return [
        entry for kind, entry in zip(kinds, entries, strict=True) if kind not in doubled or _account(entry) == account
    ]


def _member(value: Any, names: tuple[str, ...]) -> str | None:
    if type(value) is int:
        return names[value] if 0 <= value < len(names) else str(value)
    return value.lower() if isinstance(value, str) else None


def _failed(item: dict[str, Any]) -> bool:
    return item.get("succeeded") is False or bool(item.get("error"))


def _result(item: dict[str, Any], call_id: str | None, place: dict[str, Any]) -> ToolResult:
    result = item["result"] if item.get("result") is not None else item.get("error") or NOT_RECORDED
    error = True if _failed(item) else False if item.get("succeeded") is True else None
    return ToolResult(result, id=call_id, error=error, masked=is_masked(result), **place)
