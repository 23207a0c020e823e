"""A coding agent's tools, and which of a policy's actions it cannot carry out."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from gatekeeper._authoring.lint.findings import Remark, observes
from gatekeeper._engine.compiled import CompiledPolicy
from gatekeeper._engine.compiled_gate import CompiledGate
from gatekeeper._engine.policy import Policy, compiled_of
from gatekeeper._gate.patterns import ToolPatterns
from gatekeeper._model.hosts.spelling import tools_only_in_logs
from gatekeeper._model.hosts.table import BlindSpot, Host

SAME_JOB = (
    ("Bash", "run_shell_command", "exec_command", "shell", "shell_command", "local_shell"),
    ("Read", "read_file"),
    ("Write", "write_file", "apply_patch"),
    ("Edit", "replace", "apply_patch"),
    ("Grep", "grep_search", "search_file_content"),
    ("WebFetch", "web_fetch"),
    ("WebSearch", "google_web_search"),
)
"""Names that hosts and their logs have for one tool, which no likeness of spelling would find."""


def tools_of(host: Host) -> list[str]:
    return list(dict.fromkeys([*host.arguments, *host.other_tools.split(), *chain(*host.spellings)]))


def may_be_mcp(host: Host, patterns: Sequence[str]) -> bool:
    possible = [each for each in patterns if host.mcp_separator == "__" or not each.casefold().startswith("mcp__")]
    return ToolPatterns(host.mcp_separator.join(("mcp", "?*", "?*"))).may_overlap(ToolPatterns(possible))


def impossible_actions(policy: CompiledPolicy, host: Host) -> Iterator[Remark]:
    tools = [*tools_of(host), *tools_only_in_logs(host)]
    for gate in policy.gates:
        if any(tool in gate.tools for tool in tools) or may_be_mcp(host, gate.tools.written):
            for remark in _impossible(gate, host):
                yield remark._replace(is_note=remark.is_note or observes(gate, policy.spec))


def unenforceable(policy: Policy, host: Host) -> dict[str, list[str]]:
    """Each problem with its hint, and the gates that have it."""
    problems: dict[str, list[str]] = {}
    for remark in impossible_actions(compiled_of(policy), host):
        if isinstance(remark.about, CompiledGate):
            problems.setdefault(f"{remark.message}; {remark.hint}", []).append(remark.about.id)
    return problems


def _impossible(gate: CompiledGate, host: Host) -> Iterator[Remark]:
    for spot in host.blind_spots:
        if _is_affected(gate, spot, host):
            yield Remark(gate, spot.code, spot.problem, spot.hint, is_note=True)
    if not host.can_ask and gate.gate.can_ask:
        message = f"asks for approval, which {host.title} cannot do, so the call is blocked instead"
        yield Remark(gate, "host-cannot-ask", message, "for this host, choose between blocking and allowing")
    if gate.gate.stage == "result" and host.replaces_results:
        message = f"cannot hide the output of a failed tool in {host.title}, so the conversation is ended instead"
        hint = "block the call where its output must never be seen"
        yield Remark(gate, "host-cannot-hide-failure", message, hint, is_note=True)
    elif gate.gate.stage == "result" and gate.can_rewrite:
        message = f"rewrites results, which {host.title} can pass on only as the text of a refusal"
        hint = 'use action = "block" if the model should not take the call to have failed with that text'
        yield Remark(gate, "host-cannot-rewrite-result", message, hint)
    must_succeed = ToolPatterns(gate.gate.must_succeed)
    if not host.reports_failed_commands and any(name in must_succeed for name in _names_of_shell(host)):
        message = f"needs to know whether a command succeeded, and {host.title} reports every one as a success"
        yield Remark(gate, "host-cannot-see-failure", message, "do not rely on this gate to tell the two apart")


def _is_affected(gate: CompiledGate, spot: BlindSpot, host: Host) -> bool:
    spelt = (name for group in host.spellings if not group.keys().isdisjoint(spot.tools) for name in group)
    words = set(re.findall(r"\w+", json.dumps(gate.wording)))
    reads_it = gate.reads_agent if spot.of_agent else not spot.arguments or not words.isdisjoint(spot.arguments)
    return gate.gate.stage == spot.stage and reads_it and gate.tools.may_overlap(ToolPatterns([*spot.tools, *spelt]))


def _names_of_shell(host: Host) -> Iterable[str]:
    return next((group for group in host.spellings if host.shell_tool in group), [host.shell_tool])
