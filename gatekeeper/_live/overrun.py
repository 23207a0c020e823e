"""Charging a call that has run, although the policy would have stopped it or rewritten it."""

from gatekeeper._engine.compiled import CompiledPolicy
from gatekeeper._engine.context import SessionView
from gatekeeper._engine.listening import Audience
from gatekeeper._engine.open_calls import OpenCall, OpenCalls, pack, unpack
from gatekeeper._engine.store import Store
from gatekeeper._model.events import ToolCall


def number_of(store: Store, call_id: str | None) -> int | None:
    """The place in the session of an open call."""
    entry = OpenCalls(store.state("engine/open")).nearest(call_id)
    return None if entry is None else entry["index"]


def charge_as_run(policy: CompiledPolicy, store: Store, call: ToolCall, number: int | None) -> None:
    """Put `call` on the books in place of what its verdict left there. Without a `number`, it is the latest call."""
    calls, audience = OpenCalls(store.state("engine/open")), Audience(policy.enforced, SessionView(store))
    if (entry := calls.pop(call.id)) is not None:
        audience.release(entry["index"], unpack(entry), entry["charged"])
    index = number or store.state("engine/ledger")["calls"]
    charged, _ = audience.charge(index, call)
    packed = pack(call, call.arguments)
    calls.push(call.id, OpenCall(index=index, call=packed, action="allow", recorded=None, charged=charged, below=None))
