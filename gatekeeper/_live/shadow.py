"""A second policy that sees all that happens, and decides nothing."""

from dataclasses import replace
from typing import Any

from gatekeeper._engine.mode import SessionMode
from gatekeeper._engine.policy import Policy, compiled_of
from gatekeeper._engine.session import CapturedSession, with_live_detail
from gatekeeper._engine.store import Store, TwinStore
from gatekeeper._model.events import Approval, Message, ToolCall, ToolResult


class Shadow:
    """It follows the enforced session as the candidate of a replay follows a recording, with state of its own."""

    def __init__(self, policy: Policy, session: str, store: Store, *, show_values: bool) -> None:
        self._policy = policy
        self._show_values = show_values
        self._session = CapturedSession(
            compiled_of(policy), session, SessionMode(shadow=True), TwinStore(store, "shadow")
        )

    def noted(self, event: ToolCall | ToolResult | Approval | Message) -> Any:
        """Take in an event that has its enforced verdict, and return it with the shadow's added."""
        try:
            if isinstance(event, ToolCall):
                seen = with_live_detail(compiled_of(self._policy), event)
                verdict = self._session.judge(seen)
                if seen.resolved is not None:
                    event = replace(event, resolved=seen.resolved | (event.resolved or {}))
            elif (judged := self._session.follow(event)) is not None:
                verdict = judged.verdict
            else:
                return event
            note = verdict.to_dict(show_values=self._show_values)
        except Exception as failure:
            note = {"action": "unknown", "gate": None, "reason": f"raised {type(failure).__name__}", "error": True}
        if isinstance(event, Message) or event.verdict is None:
            return event
        return replace(event, verdict=event.verdict | {"shadow": note | {"policy": self._policy.fingerprint}})
