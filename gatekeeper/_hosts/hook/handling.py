"""One event of a coding agent, from its JSON to the answer.

A result whose call the hook never saw is withheld if the policy has result gates. A call that ran with other arguments
is judged, recorded and charged anew: as an edited approval after an ask, and otherwise as a new call.
"""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from gatekeeper._engine.policy import Policy, compiled_of
from gatekeeper._engine.store import ScratchStore, Store
from gatekeeper._hosts.hook.cache import Cache
from gatekeeper._hosts.hook.dialects import DIALECTS
from gatekeeper._hosts.hook.dialects.base import HookDialect, Output
from gatekeeper._hosts.hook.dialects.claude_code import stop
from gatekeeper._hosts.hook.folders import state_folder
from gatekeeper._hosts.hook.options import Options
from gatekeeper._hosts.hook.sqlite_store import SqliteStore, session_file
from gatekeeper._hosts.hook.unhidden import UnhiddenOutput
from gatekeeper._hosts.hook.waiting import WaitingCalls
from gatekeeper._live.decision import Decision
from gatekeeper._live.journal import note_unrecorded
from gatekeeper._live.live_session import LiveSession
from gatekeeper._live.recorder import Recorder, Redact, checked_record
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.events import NOT_RECORDED, Message, ToolCall
from gatekeeper._model.values import parse_json
from gatekeeper._policy.packaged import packaged_file

PROBE = "gatekeeper_probe"
"""An event with this key is a test of the set-up: it is always refused, and neither charged nor recorded."""
PROBE_REFUSAL = "Blocked, since this is a test of the set-up."

# Exit code 2 means other things for these: for Stop, it would keep the agent going for ever.
_OTHER_EVENTS = (
    "SessionStart", "SessionEnd", "Stop", "SubagentStart", "SubagentStop", "Notification", "PreCompact", "PostCompact",
    "PermissionRequest", "AfterAgent", "BeforeModel", "AfterModel", "BeforeToolSelection", "PreCompress",
)  # fmt: skip
# The rest of the deadline is for saying that the state is locked.
_SHARE_FOR_WAITING = 0.75


class HookReply(NamedTuple):
    """`output` is for standard output. A `failure` blocks."""

    output: Output | None = None
    failure: str | None = None
    warning: str | None = None


def handle(options: Options, sent: bytes) -> HookReply:
    """Raises `GatekeeperError` or `OSError` if the event cannot be judged."""
    dialect, event = DIALECTS[options.host], _event(sent)
    name = _text(event, "hook_event_name")
    if name in _OTHER_EVENTS:
        return HookReply()
    if name not in dialect.host.events:
        raise GatekeeperError(f"the event is not one of {', '.join(dialect.host.events)}", hint="check --host")
    session_id, state = _text(event, "session_id"), state_folder(options.state)
    cache = Cache(state)
    policy = cache.policy(options.policy)
    shadow, warning = _shadow(options, cache)
    redact = _redaction(options, cache)
    checked_record(options.record, None)
    recorder = None if options.record is None else Recorder(options.record, redact)
    with _session(options, state, policy, session_id, shadow, recorder, redact) as session:
        session.caller = options.caller
        if PROBE in event:
            reply = _probe(dialect, event, policy, session, recorder)
        else:
            # One transaction, so that no other hook sees a charge that is about to be released.
            with session.transaction():
                _note_recording(
                    session.store, "store" if options.records_in_store else recorder.path if recorder else ""
                )
                reply = _STEPS[dialect.host.events[name]](dialect, event, session, session.store)
    return reply._replace(warning=" Also, ".join(filter(None, (reply.warning, warning))) or None)


@contextmanager
def _session(
    options: Options,
    state: str,
    policy: Policy,
    id: str,
    shadow: Policy | None,
    recorder: Recorder | None,
    redact: Redact | None,
) -> Iterator[LiveSession]:
    patience, path = options.deadline * _SHARE_FOR_WAITING, os.path.expanduser(options.policy)  # noqa: PTH111
    if packaged_file(path):
        # State is kept by this path, which must be the same in every folder and after an upgrade.
        path = f"/{path}"
    if options.store is None and not any(each and compiled_of(each).shares for each in (policy, shadow)):
        with closing(SqliteStore(session_file(state, path, id), patience)) as store:
            yield LiveSession(policy, id, store=store, shadow=shadow, recorder=recorder)
        return
    from gatekeeper._hosts.hook.in_store import address_for, session_in_store

    address = address_for(options.store, state, path, patience)
    yield session_in_store(address, state, path, id, policy, shadow, recorder or options.records_in_store, redact)


def _before(dialect: HookDialect, event: dict[str, Any], session: LiveSession, store: Store) -> HookReply:
    call = _call(dialect, event)
    decision = session.check(call)
    if decision.action == "ask" and not dialect.host.can_ask:
        decision = session.withdraw(decision, "it needs approval, which this agent cannot ask for")
    elif decision.action == "mutate" and not dialect.can_rewrite(decision.call.arguments, decision.arguments):
        decision = session.withdraw(decision, "this agent cannot remove an argument, so send the call without it")
    elif (unhidden := _unhidden(dialect, event, session)) and (why := unhidden.reason_not_to_wake(decision.call)):
        decision = session.withdraw(decision, why)
    if decision.action == "block":
        return _blocked(decision, dialect.deny(decision.refusal))
    WaitingCalls(store.state("hook/waiting"), call.tool, call.id).expect(decision)
    if decision.action == "ask":
        return HookReply(dialect.ask(decision.refusal, decision.arguments if decision.verdict.changed else None))
    return HookReply(dialect.rewrite(decision.arguments) if decision.action == "mutate" else None)


def _after(dialect: HookDialect, event: dict[str, Any], session: LiveSession, store: Store) -> HookReply:
    has_input = isinstance(event.get("tool_input"), (dict, str)) and bool(event["tool_input"])
    call = _call(dialect, event) if has_input else ToolCall(_text(event, "tool_name"), id=_call_id(event))
    # Without the host's id, other arguments may just as well be another call's.
    is_certain, warning = has_input and call.id is not None, None
    call.id, asked, edited = WaitingCalls(store.state("hook/waiting"), call.tool, call.id).take(event.get("tool_input"))
    failure = dialect.host.events[event["hook_event_name"]] == "failure"
    unhidden = _unhidden(dialect, event, session)
    if edited and is_certain:
        rejudged, warning = session.ran_instead(call, asked=asked)
        if rejudged.failed:
            if unhidden:
                unhidden.note_result(rejudged, None, failed=failure)
            return HookReply(failure=rejudged.verdict.reason)
        call, asked = rejudged.call, False
    result = event.get("error" if failure else "tool_response", NOT_RECORDED)
    decision = session.finish(call, result, error=failure or dialect.has_failed(call.tool, result), approved=asked)
    if unhidden:
        unhidden.note_result(decision, result, failed=failure)
    objects = partial(session.objects_to, call)
    if decision.action == "block":
        return _blocked(decision, dialect.withhold(event, decision.refusal, objects))._replace(warning=warning)
    output = dialect.replace(event, decision.result, objects) if decision.action == "mutate" else None
    return HookReply(output, warning=warning)


def _prompt(dialect: HookDialect, event: dict[str, Any], session: LiveSession, store: Store) -> HookReply:
    if not isinstance(event.get("prompt"), str):
        raise GatekeeperError("the event has no 'prompt'")
    unhidden = _unhidden(dialect, event, session)
    if unhidden and (reason := unhidden.reason_to_refuse(event["prompt"])):
        return HookReply({"decision": "block", "reason": reason})
    for author, text in dialect.host.split_prompt(event["prompt"], from_agent=bool(event.get("agent_id"))):
        session.message(Message("user", text, source=author))
    return HookReply(warning=unhidden.missed_stop() if unhidden else None)


def _batch(dialect: HookDialect, event: dict[str, Any], session: LiveSession, store: Store) -> HookReply:
    """The last event before a reply's results go to the model."""
    answered = event.get("tool_calls")
    if not (isinstance(answered, list) and all(isinstance(each, dict) for each in answered)):
        raise GatekeeperError("the event has no list of objects as its 'tool_calls'")
    unjudged = []
    for each in answered:
        waiting = WaitingCalls(store.state("hook/waiting"), _text(each, "tool_name"), _call_id(each))
        if not waiting.has_any():
            continue
        # It was refused after the policy had passed it, or else the hook failed on its result.
        call_id, asked, _ = waiting.take(each.get("tool_input"))
        if not dialect.host.refused(shown := each.get("tool_response", NOT_RECORDED)):
            unjudged.append((_call(dialect, event | each), shown))
        elif asked:
            session.turned_down(call_id)
    reason = UnhiddenOutput(session, _optional_text(event, "agent_id")).reason_to_stop(unjudged)
    return HookReply(None if reason is None else stop(reason))


def _unhidden(dialect: HookDialect, event: dict[str, Any], session: LiveSession) -> UnhiddenOutput | None:
    has_batches = "batch" in dialect.host.events.values()
    return UnhiddenOutput(session, _optional_text(event, "agent_id")) if has_batches else None


def _note_recording(store: Store, path: str) -> None:
    """If the session's last event went to another file or to none, this file lacks a part of it."""
    own = store.state("hook/recording")
    if (last := own.get("path")) != path:
        own["path"] = path
        if last is not None:
            note_unrecorded(store)


_STEPS = {"before": _before, "after": _after, "failure": _after, "batch": _batch, "prompt": _prompt}


def _probe(
    dialect: HookDialect, event: dict[str, Any], policy: Policy, session: LiveSession, recorder: Recorder | None
) -> HookReply:
    if recorder is not None:
        recorder.prepare()
    with session.store.atomic():
        call = replace(_call(dialect, event), caller=session.caller)
        # `install` expects the refusal of a fresh start, whatever other sessions have spent.
        store = None if compiled_of(policy).shares else ScratchStore(session.store)
        decision = LiveSession(policy, PROBE, store=store).check(call)
    reason = decision.refusal if decision.action == "block" else PROBE_REFUSAL
    return _blocked(decision, dialect.deny(f"{reason} [policy {policy.fingerprint}]"))


def _blocked(decision: Decision, output: Output) -> HookReply:
    return HookReply(failure=decision.verdict.reason) if decision.failed else HookReply(output)


def _event(sent: bytes) -> dict[str, Any]:
    try:
        event = parse_json(sent.decode("utf-8-sig"))
    except ValueError as failure:
        cause = "it is not UTF-8" if isinstance(failure, UnicodeError) else failure
        raise GatekeeperError(f"standard input is not a hook event in JSON: {cause}") from None
    if not isinstance(event, dict):
        raise GatekeeperError("standard input is not a JSON object")
    return event


def _call(dialect: HookDialect, event: dict[str, Any]) -> ToolCall:
    if not isinstance(event.get("tool_input"), (dict, str)):
        raise GatekeeperError("the event has no object as its 'tool_input'")
    agent = _optional_text(event, "agent_type") or _optional_text(event, "agent_id")
    tool, cwd = _text(event, "tool_name"), _optional_text(event, "cwd")
    return ToolCall(
        tool, event["tool_input"], id=_call_id(event), cwd=cwd, agent=agent, coding_agent=dialect.coding_agent
    )


def _call_id(event: dict[str, Any]) -> str | None:
    return _optional_text(event, "tool_use_id")


def _text(event: dict[str, Any], key: str) -> str:
    if (value := _optional_text(event, key)) is None:
        raise GatekeeperError(f"the event has no '{key}'")
    return value


def _optional_text(event: dict[str, Any], key: str) -> str | None:
    value = event.get(key)
    if value is not None and not isinstance(value, str):
        raise GatekeeperError(f"the event's '{key}' is not text")
    return value or None


def _shadow(options: Options, cache: Cache) -> tuple[Policy | None, str | None]:
    try:
        return None if options.shadow is None else cache.policy(options.shadow), None
    except Exception as failure:
        return None, f"the shadow policy is not running: {failure}"


def _redaction(options: Options, cache: Cache) -> Any:
    if not options.redact:
        return None
    from gatekeeper._capture.redaction import Redactor, redaction_spec

    return cache.get("redaction", lambda read: redaction_spec(), Redactor)
