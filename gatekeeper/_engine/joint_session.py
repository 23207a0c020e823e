"""One session of a capture under two policies, on one ledger for as long as they treat it alike."""

from gatekeeper._engine.judgement import Judgement
from gatekeeper._engine.ledger import Ledger
from gatekeeper._engine.mode import SessionMode
from gatekeeper._engine.session import CapturedSession
from gatekeeper._engine.store import MemoryStore
from gatekeeper._engine.twins import TwinPolicies
from gatekeeper._model.events import Approval, Gap, Message, ToolCall, ToolResult


class JointSession(CapturedSession):
    """It is the leading policy's session. Once `parted` is set, that is the other's, and each is used by itself."""

    __slots__ = ("_ledger", "_memory", "_twins", "parted")

    def __init__(self, twins: TwinPolicies, id: str, mode: SessionMode) -> None:
        self._memory, self._twins = MemoryStore(), twins
        super().__init__(twins.leading, id, mode, self._memory)
        self._ledger: Ledger = self._open_ledgers().enforced
        self.parted: CapturedSession | None = None

    def judge_for_both(self, call: ToolCall) -> tuple[Judgement, Judgement]:
        """The leader's verdict and the follower's. They are one object where the outcome is the same."""
        ledger, plan = self._ledger, self._twins.of(call)
        if call.hides_calls or not plan.can_share:
            other = self._part()
            return self.judge(call), other.judge(call)
        index, led = ledger.begin(call)
        followed = plan.calls.follow(led, call, ledger.view)
        if followed is not led:
            self._part()._open_ledgers().enforced.conclude(index, call, followed)
        ledger.conclude(index, call, led)
        return led, followed

    def prepare_for(self, event: ToolResult | Approval | Message | Gap) -> None:
        """Part, if the event is about to be judged by gates that differ."""
        if isinstance(event, Approval):
            if event.arguments is not None:
                self._part()
        elif isinstance(event, ToolResult) and self._twins.has_result_gates:
            call = self._ledger.answered_by(event.id)
            if call is not None and not self._twins.of(call).has_equal_results:
                self._part()

    def _part(self) -> CapturedSession:
        self.parted = other = CapturedSession(self._twins.following, self.id, self._mode, self._memory.copy())
        other._open_ledgers().enforced.inherit_backlog(self._ledger)
        return other
