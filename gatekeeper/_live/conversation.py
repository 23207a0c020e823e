"""A session as an agent framework shows it: the whole history at each request, and some calls more than once."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from gatekeeper._live.asking import Asker, Reply
from gatekeeper._live.asks import DENIED
from gatekeeper._live.decision import Decision
from gatekeeper._live.guard import current_folder
from gatekeeper._live.guarded_call import MOST_ASKS, NEVER_APPROVED
from gatekeeper._live.live_session import LiveSession
from gatekeeper._live.off_loop import OffLoop
from gatekeeper._live.plain import NOT_JSON, failure_text, plain_arguments
from gatekeeper._live.snapshots import decision_from, snapshot_of
from gatekeeper._model.events import Message, ToolCall
from gatekeeper._model.sameness import same_value
from gatekeeper._model.verdict import Provenance, Verdict
from gatekeeper._store.address import StoreError
from gatekeeper._store.session_store import SessionStore, digest_of

_ANSWERED_ALREADY = Verdict(
    "block", Provenance("approval.stale", outcome="block"), reason="its request for approval was answered already"
)


class Conversation:
    """Passes each message on once, numbers the model's replies, and keeps the calls that are paused.

    What another process needs to carry it on is in the session's state, whose lock also covers the rest.
    """

    def __init__(self, session: LiveSession, asker: Asker, off_loop: OffLoop) -> None:
        self.session = session
        self.asker = asker
        self.off_loop = off_loop
        self.is_new = True
        """No request to the model has been seen here. A call that comes then was paused in another process."""
        self._state = session.store.state("live/conversation")
        self._last_heard: Sequence[Message] = ()
        self._held: dict[str | None, CallInFlight] = {}
        self._started: set[str | None] = set()
        """The calls that have run and are not yet answered in the history. One that comes again is a retry."""

    def before_reply(self, messages: Sequence[Message], answered: Iterable[str | None], *, prompted: bool) -> None:
        """The model is about to reply to these messages. `prompted` says that the user's last one has just come.

        `answered` are the calls with a result in the history. One that is still held was turned down in the framework.
        """
        done, self.is_new = set(answered), False
        self._started -= done

        def step() -> None:
            self._state["turn"] = self._state.get("turn", 0) + 1
            for call_id in [each for each in {**self._held, **self._state.get("paused", {})} if each in done]:
                if (flight := self._take(call_id)) is not None:
                    flight.abandon(DENIED)
            self._hear(messages, prompted=prompted)

        self.session.now_or_later(step)

    def hear(self, messages: Sequence[Message]) -> None:
        """Pass on the messages that are new. Raises `RecordingError`."""
        if messages != self._last_heard:
            self.session.now_or_later(partial(self._hear, messages, prompted=False))
            self._last_heard = messages

    def present(
        self, tool: str, arguments: Any, call_id: str | None, *, agent: str | None = None, approved: bool = False
    ) -> "CallInFlight":
        """Judge a call, or take up the held one that it repeats. With `approved`, a person said yes to it as it is."""
        return self.present_call(ToolCall(tool, arguments, call_id, agent=agent, cwd=current_folder()), approved)

    async def presenting(self, present: Callable[[], "CallInFlight"]) -> "CallInFlight":
        """From a coroutine. If that is cancelled meanwhile, the charge is released."""
        return await self.off_loop(present, undo=lambda flight: flight.abandon("it was cancelled"))

    def present_call(self, call: ToolCall, approved: bool = False) -> "CallInFlight":
        held = self._held.get(call.id)
        if held is not None and not (held.is_paused or held.asks) and held.is_for(call):
            return self._held.pop(call.id, held)
        if held is None and not approved and (decision := self.session.check_alone(call)) is not None:
            return CallInFlight(self, call, decision, retry=call.id in self._started)
        flights: list[CallInFlight] = []

        def step() -> Decision:
            flights.append(self._present(call, approved))
            return flights[0].decision

        decision = self.session.safely(step, call)
        return flights[0] if flights and flights[0].decision is decision else CallInFlight(self, call, decision)

    def _present(self, call: ToolCall, approved: bool) -> "CallInFlight":
        held, call.turn = self._take(call.id), self._state.get("turn")
        retry = held is None and call.id in self._started
        if held is not None:
            repeats, held.is_resumed = held.is_for(call), True
            if approved and held.asks:
                edit: Any = None if repeats else call.arguments
                held.answer(Reply(True, edit), tool=call.tool)
                held.presented = call.tool, plain_arguments(call.arguments)
                return held
            if repeats:
                return held
            held.abandon("it was changed")
        elif not retry and self.session.was_answered(call):
            return CallInFlight(self, call, Decision(call, _ANSWERED_ALREADY))
        # An approval is for one run, though the framework shows it again with each retry.
        flight = CallInFlight(self, call, self.session.check(call, approved=approved and not retry), retry=retry)
        flight.is_resumed = held is not None
        return flight

    def start(self, flight: "CallInFlight") -> None:
        """Its tool is about to run."""
        flight.started = True
        if flight.call_id is not None:
            self._started.add(flight.call_id)

    def hold(self, flight: "CallInFlight") -> None:
        """Keep a call and its charge until the framework presents it again, here and soon."""
        other, self._held[flight.call_id] = self._held.get(flight.call_id), flight
        if other is not None and other is not flight and not other.is_paused:
            other.abandon("another call took its id")

    def pause(self, flight: "CallInFlight") -> None:
        """The same, for a call that any process may be presented with."""
        self.hold(flight)
        store = self.session.store
        if isinstance(store, SessionStore) and flight.call_id is not None:
            # An ask is in the store anyway, and any other call is judged afresh.
            with suppress(StoreError):
                with self.session.transaction():
                    self._state["paused"] = self._state.get("paused", {}) | {flight.call_id: flight.snapshot()}
                    store.note_pending(digest_of(store.session, flight.call_id), flight.call_id)
                flight.is_paused = True

    def holds(self, call_id: str | None, call: ToolCall | None = None) -> bool:
        """Whether a call is held under this id and, if `call` is given, is that one."""
        held = self._held.get(call_id)
        return held is not None and (call is None or held.is_for(call))

    def _take(self, call_id: str | None) -> "CallInFlight | None":
        """Of a paused call the store has the last word, since another process may have taken it up."""
        held, paused, store = self._held.pop(call_id, None), self._state.get("paused", {}), self.session.store
        if call_id in paused and isinstance(store, SessionStore):
            self._state["paused"] = {id: each for id, each in paused.items() if id != call_id}
            store.drop_pending(digest_of(store.session, call_id))
            return CallInFlight.restored(self, call_id, paused[call_id])
        return None if held is None or held.is_paused else held

    def _hear(self, messages: Sequence[Message], *, prompted: bool) -> None:
        seen: Counter[str] = Counter()
        for message in (each for each in messages if each.role != "assistant" or self.session.hears_assistant):
            seen[key := _name_of(message)] += 1
            if seen[key] > self._state.get(key, 0) and (message.text or message.role == "user"):
                self._tell(message)
                self._state[key] = seen[key]
        # Where the history is trimmed or kept by the provider, words that are said again look like the old ones.
        latest = next((message for message in reversed(messages) if message.source == "human"), None)
        if prompted and latest is not None and _name_of(latest) != self._state.get("last said"):
            self._tell(latest)

    def _tell(self, message: Message) -> None:
        self.session.message(message)
        if message.source == "human":
            self._state["last said"] = _name_of(message)


def _name_of(message: Message) -> str:
    return f"heard {digest_of(message.role, message.source, message.text)}"


class CallInFlight:
    """One call on its way through a framework. `decision` is where it stands."""

    def __init__(self, conversation: Conversation, call: ToolCall, decision: Decision, *, retry: bool = False) -> None:
        self.conversation = conversation
        self.retry = retry
        """It cannot pause the run, which would resume at the first attempt and with that attempt's answer."""
        self.call_id = call.id
        self.presented = call.tool, plain_arguments(call.arguments)
        self.decision = decision
        self.answers = 0
        self.started = False
        """The tool may have done some of its work, so the charge stays whatever comes next."""
        self.is_paused = False
        """It is kept in the store."""
        self.is_resumed = False
        """A call was held under its id."""
        self._session = conversation.session

    def snapshot(self) -> dict[str, Any]:
        kept = {"presented": list(self.presented), "answers": self.answers, "started": self.started}
        return kept | {"decision": snapshot_of(self.decision)}

    @classmethod
    def restored(cls, conversation: Conversation, call_id: str | None, kept: dict[str, Any]) -> "CallInFlight":
        tool, arguments = kept["presented"]
        flight = cls(conversation, ToolCall(tool, arguments, call_id), decision_from(kept["decision"]))
        flight.answers, flight.started = kept["answers"], kept["started"]
        return flight

    @property
    def asks(self) -> bool:
        return self.decision.action == "ask"

    @property
    def changed(self) -> bool:
        """Whether a gate or the approver made it another call than the one presented."""
        tool, arguments = self.presented
        return tool != self.decision.call.tool or not same_value(arguments, self.decision.verdict.arguments)

    def is_for(self, call: ToolCall) -> bool:
        """Whether this is the same call, as it was presented or as it was decided."""
        arguments = plain_arguments(call.arguments)
        forms = self.presented, (self.decision.call.tool, self.decision.verdict.arguments)
        return arguments != NOT_JSON and any(tool == call.tool and same_value(arguments, own) for tool, own in forms)

    def answer(self, reply: Reply, *, tool: str | None = None) -> None:
        """Settle the ask. An edit is judged again, and may be another ask."""
        self.answers += 1
        self.decision = self._session.answer(
            self.decision, reply.approved, arguments=reply.arguments, tool=tool, why=reply.why
        )
        if self.asks and self.answers >= MOST_ASKS:
            self.withdraw(NEVER_APPROVED)

    def ask_callback(self) -> None:
        """Settle any ask through the guard's callback. Without one, that is a block."""
        try:
            while self.asks:
                self.answer(self.conversation.asker.ask(self.decision))
        except BaseException:
            self.withdraw("it was cancelled")
            raise

    async def ask_callback_async(self) -> None:
        try:
            while self.asks:
                await self.conversation.off_loop(self.answer, await self.conversation.asker.ask_async(self.decision))
        except BaseException:
            self.conversation.off_loop.start(self.withdraw, "it was cancelled")
            raise

    def hold(self) -> None:
        self.conversation.hold(self)

    def pause(self) -> None:
        self.conversation.pause(self)

    def withdraw(self, why: str) -> None:
        """Block it after all, and release its charge."""
        self.decision = self._session.withdraw(self.decision, why)

    def abandon(self, why: str) -> None:
        if not self.started:
            self.withdraw(why)

    def finish(self, result: Any, *, error: bool = False) -> Decision:
        """Run the result gates."""
        return self._session.finish(self.decision.call, result, error=error)

    def fail(self, failure: BaseException) -> str | None:
        """Report the tool's exception. Gives the text that must stand in for it, if a result gate objects to it."""
        decision = self.finish(failure_text(failure), error=True)
        if decision.action == "allow":
            return None
        return str(decision.result) if decision.proceeds else decision.refusal
