"""Three conversations of one customer in a store, of which the last is left waiting for approval."""

from gatekeeper import ToolCall


def record_stored_run(store):
    """Gives the id of the ask."""
    from gatekeeper._live.enforcer import Enforcer

    enforcer = Enforcer("inputs/shared.toml", store=store, record=True, ask_seconds=300)
    for session, amount in (("a", 50), ("b", 60), ("c", 30)):
        asked = enforcer.session(session).check(ToolCall("refund", {"amount": amount}, caller={"customer": "ann"}))
    return asked.ask_id
