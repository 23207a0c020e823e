"""A session as an agent framework shows it: the whole history at each request, and some calls more than once."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import count
from threading import RLock
from typing import Any

from gatekeeper._live.asking import Asker, Reply
from gatekeeper._live.decision import Decision
from gatekeeper._live.guard import MOST_ASKS, NEVER_APPROVED, current_folder
from gatekeeper._live.live_session import DENIED, LiveSession
from gatekeeper._live.plain import NOT_JSON, failure_text, plain_arguments
from gatekeeper._model.events import Message, ToolCall
from gatekeeper._model.sameness import same_value


class Conversation:
    """Passes each message on once, numbers the model's replies, and keeps the calls that are paused."""

    def __init__(self, session: LiveSession, asker: Asker) -> None:
        self.session = session
        self.asker = asker
        self._heard: Counter[tuple[str, str | None, str | None]] = Counter()
        self._last_said: Message | None = None
        self._turns = count(1)
        self._turn: int | None = None
        self._held: dict[str | None, CallInFlight] = {}
        self._started: set[str | None] = set()
        """The calls that have run and are not yet answered in the history. One that comes again is a retry."""
        self._lock = RLock()

    @property
    def is_new(self) -> bool:
        """Whether no request to the model has been seen. A call that comes then was paused in another process."""
        return self._turn is None

    def before_reply(self, messages: Sequence[Message], answered: Iterable[str | None], *, prompted: bool) -> None:
        """The model is about to reply to these messages. `prompted` says that the user's last one has just come.

        `answered` are the calls with a result in the history. One that is still held was turned down in the framework.
        """
        with self._lock:
            self._turn = next(self._turns)
            for call_id in answered:
                self._started.discard(call_id)
                if (flight := self._held.pop(call_id, None)) is not None:
                    flight.abandon(DENIED)
            self.hear(messages, prompted=prompted)

    def hear(self, messages: Sequence[Message], *, prompted: bool = False) -> None:
        """Pass on the messages that are new. Raises `RecordingError`."""
        with self._lock:
            seen: Counter[tuple[str, str | None, str | None]] = Counter()
            for message in messages:
                key = message.role, message.source, message.text
                seen[key] += 1
                if seen[key] > self._heard[key] and (message.text or message.role == "user"):
                    self._tell(message)
                    self._heard[key] += 1
            # Where the history is trimmed or kept by the provider, words that are said again look like the old ones.
            latest = next((message for message in reversed(messages) if message.source == "human"), None)
            if prompted and latest is not None and latest != self._last_said:
                self._tell(latest)

    def present(
        self, tool: str, arguments: Any, call_id: str | None, *, agent: str | None = None, approved: bool = False
    ) -> "CallInFlight":
        """Judge a call, or take up the held one that it repeats. With `approved`, a person said yes to it as it is."""
        return self.present_call(ToolCall(tool, arguments, call_id, agent=agent, cwd=current_folder()), approved)

    def present_call(self, call: ToolCall, approved: bool = False) -> "CallInFlight":
        with self._lock:
            held = self._held.pop(call.id, None)
            call.turn = self._turn
            retry = held is None and call.id in self._started
        if held is not None:
            repeats = held.is_for(call)
            if approved and held.asks:
                edit: Any = None if repeats else call.arguments
                held.answer(Reply(True, edit), tool=call.tool)
                held.presented = call.tool, plain_arguments(call.arguments)
                return held
            if repeats:
                return held
            held.abandon("it was changed")
        # An approval is for one run, though the framework shows it again with each retry.
        return CallInFlight(self, call, self.session.check(call, approved=approved and not retry), retry=retry)

    def start(self, flight: "CallInFlight") -> None:
        """Its tool is about to run."""
        flight.started = True
        if flight.call_id is not None:
            self._started.add(flight.call_id)

    def hold(self, flight: "CallInFlight") -> None:
        """Keep a call and its charge until the framework presents it again."""
        with self._lock:
            if (other := self._held.get(flight.call_id)) not in (None, flight):
                other.abandon("another call took its id")
            self._held[flight.call_id] = flight

    def holds(self, call_id: str | None, call: ToolCall | None = None) -> bool:
        """Whether a call is held under this id and, if `call` is given, is that one."""
        held = self._held.get(call_id)
        return held is not None and (call is None or held.is_for(call))

    def _tell(self, message: Message) -> None:
        self.session.message(message)
        if message.source == "human":
            self._last_said = message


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
        self._session = conversation.session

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
                self.answer(await self.conversation.asker.ask_async(self.decision))
        except BaseException:
            self.withdraw("it was cancelled")
            raise

    def hold(self) -> None:
        self.conversation.hold(self)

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
