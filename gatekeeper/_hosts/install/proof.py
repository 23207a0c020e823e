"""Passing a call that must be blocked through the hook's command, as the host would."""

import json
import re
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from gatekeeper._engine.policy import Policy, compiled_of
from gatekeeper._hosts.hook.dialects import DIALECTS
from gatekeeper._hosts.hook.handling import PROBE, PROBE_REFUSAL
from gatekeeper._hosts.hook.options import DEFAULT_DEADLINE
from gatekeeper._live.live_session import LiveSession
from gatekeeper._model.caller import Caller
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.events import ToolCall
from gatekeeper._model.hosts import HOSTS
from gatekeeper._model.hosts.spelling import every_spelling, tools_only_in_logs, without_log_arguments

_BROKEN_ARGUMENTS = "{"


class Proof(NamedTuple):
    """The tool that was called, and the gate that blocked it. With no gate, the policy blocked nothing tried."""

    tool: str
    gate: str | None


def prove(host: str, command: str, policy: Policy, caller: Caller | None) -> Proof:
    """Raises `GatekeeperError` unless the command gives the host the very refusal that the policy gives here."""
    with tempfile.TemporaryDirectory() as elsewhere:
        call, gate, refusal = _blocked_call(policy, host, elsewhere, caller)
        event = {
            PROBE: True,
            "hook_event_name": next(name for name, kind in HOSTS[host].events.items() if kind == "before"),
            "session_id": PROBE,
            "cwd": elsewhere,
            "tool_name": call.tool,
            "tool_input": call.arguments,
        }
        try:
            ran = subprocess.run(
                command,
                shell=True,
                input=json.dumps(event, default=str).encode(),
                capture_output=True,
                cwd=elsewhere,
                timeout=2 * DEFAULT_DEADLINE,
            )
        except subprocess.TimeoutExpired:
            raise GatekeeperError("the hook's command did not answer") from None
    if ran.returncode:
        said = " ".join(ran.stderr.decode(errors="replace").split())
        raise GatekeeperError(f"the hook's command failed with exit code {ran.returncode}: {said}")
    expected = DIALECTS[host].deny(f"{refusal} [policy {policy.fingerprint}]")
    if _decision_in(ran.stdout) != expected:
        hint = "check that gatekeeper and gatekeeper-hook come from the same installation"
        raise GatekeeperError("the hook's command did not block a call as this policy does", hint=hint)
    return Proof(call.tool, gate)


def _decision_in(printed: bytes) -> Any:
    try:
        return {key: value for key, value in json.loads(printed).items() if key != "systemMessage"}
    except (ValueError, AttributeError):
        return None


def _blocked_call(policy: Policy, host: str, cwd: str, caller: Caller | None) -> tuple[ToolCall, str | None, str]:
    """As the host would send it, whatever the policy calls it."""
    agent, unseen = DIALECTS[host].coding_agent, tools_only_in_logs(HOSTS[host])
    for tool, arguments in (each for each in _candidates(policy) if each[0] not in unseen):
        call = every_spelling(without_log_arguments(ToolCall(tool, arguments, cwd=cwd, coding_agent=agent)))[0]
        decision = LiveSession(policy, PROBE).check(replace(call, caller=caller))
        if decision.action == "block" and not decision.failed:
            return call, decision.verdict.gate, decision.refusal
    return ToolCall(PROBE, {}), None, PROBE_REFUSAL


def _candidates(policy: Policy) -> Iterator[tuple[str, Any]]:
    """The policy's own examples, and then calls to each tool that a gate names, with no or broken arguments."""
    gates = compiled_of(policy).gates
    for example in (example for gate in gates for example in gate.gate.examples):
        if isinstance(example.get("tool"), str) and isinstance(example.get("arguments", {}), (dict, str)):
            yield example["tool"], example.get("arguments", {})
    named = [re.sub(r"[*?]", "x", pattern) for gate in gates for pattern in gate.tools.written if pattern != "*"]
    tools = dict.fromkeys([*named, PROBE])
    yield from ((tool, {}) for tool in tools)
    yield from ((tool, _BROKEN_ARGUMENTS) for tool in tools)
