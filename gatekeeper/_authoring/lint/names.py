"""Tool names and argument paths that match nothing. A gate with one loads, replays clean and protects nothing."""

import re
from collections.abc import Collection, Iterator, Sequence
from difflib import get_close_matches

from gatekeeper._authoring.lint.findings import Remark, quoted, settings_without
from gatekeeper._authoring.lint.hosts import SAME_JOB
from gatekeeper._authoring.lint.references import Reference
from gatekeeper._authoring.lint.vocabulary import HostVocabulary, Vocabulary
from gatekeeper._engine.compiled import CompiledPolicy
from gatekeeper._engine.compiled_gate import CompiledGate
from gatekeeper._gate.patterns import ToolPatterns

# Where other names of a setting match, only what looks like a slip of the fingers is worth a hint.
_NEAR, _VERY_NEAR = 0.6, 0.85
_TAKES_CEL = {"arg": "amount", "per": "key"}


def unmatched_names(references: Sequence[Reference], real: Vocabulary) -> Iterator[Remark]:
    for reference in references:
        if reference.of_tools is None:
            yield from _tools(reference, references, real)
        elif any(map(real.has_tool, reference.of_tools.written)):
            yield from _paths(reference, real.paths(reference.of_tools), real)


def misplaced_expressions(references: Sequence[Reference], policy: CompiledPolicy) -> Iterator[Remark]:
    """An argument path that was meant as CEL matches no argument, so its gate allows everything."""
    for reference in references:
        gate = reference.about
        for path in reference.names if reference.of_tools and not isinstance(gate, str) else ():
            definition = policy.spec.definitions.get(path)
            # A definition may be named for the argument that it reads.
            is_defined = definition is not None and re.search(rf"\bargs\W+{path}\b", definition) is None
            if (is_defined or path.startswith(("caller.", "facts.", "args."))) and not isinstance(gate, str):
                other = _TAKES_CEL.get(reference.setting)
                hint = f"write {other} = '{path}'" if other in gate.spec.settings else "use a cel gate for it"
                message = f"has '{path}' in {reference.setting}, which names an argument and does not evaluate CEL"
                # A tool may really have an argument named `args`.
                is_note = path.startswith("args.")
                yield Remark(gate, "path-is-expression", message, hint, (path,), is_note=is_note)


def unnamed_tallies(policy: CompiledPolicy) -> Iterator[Remark]:
    """A made-up id changes when a gate of its type is put before it, and a store keeps a shared tally by that id."""
    for gate in policy.gates:
        if gate.parts.shares and re.fullmatch(rf"{gate.gate.type}-[0-9]+", gate.id):
            message = "is shared and has no id of its own, so adding a gate before it could refill it"
            yield Remark(gate, "unnamed-tally", message, "give it an id that says what it limits", is_note=True)


def _tools(reference: Reference, references: Sequence[Reference], real: Vocabulary) -> Iterator[Remark]:
    missing = tuple(name for name in reference.names if not real.has_tool(name))
    if not missing:
        return
    message = f"has {quoted(missing)} in {reference.setting}, matching no tool in {real.title}"
    if len(missing) < len(reference.names):
        others = [tool for tool in real.tools if tool not in reference.names]
        hint = _hint(missing, others, _VERY_NEAR) or "its other names match, so these may be meant for another agent"
        yield Remark(reference.about, "unknown-tool", message, hint, missing, is_note=True)
    elif twin := _twin(reference, references, real):
        hint = f"'{twin}' has the same rules for {real.title}"
        yield Remark(reference.about, "unknown-tool", message, hint, missing, is_note=True)
    else:
        yield Remark(reference.about, "unknown-tool", message, _tool_hint(missing, real), missing)


def _twin(reference: Reference, references: Sequence[Reference], real: Vocabulary) -> str | None:
    """For a gate on another host's tools: the gate that states the same rules for their counterparts here."""

    def rules(gate: CompiledGate) -> tuple[object, ...]:
        return gate.spec.kind, gate.gate.mode, settings_without(gate, "arg", "extract")

    gate, counterparts = reference.about, _counterparts(reference.names, real)
    if isinstance(gate, str) or reference.setting != "tools" or not counterparts:
        return None
    others = (each.about for each in references if not isinstance(each.about, str) and rules(each.about) == rules(gate))
    return next((each.id for each in others if all(tool in each.tools for tool in counterparts)), None)


def _counterparts(names: Sequence[str], real: Vocabulary) -> list[str]:
    wanted = ToolPatterns(names)
    jobs = (job for job in SAME_JOB if any(tool in wanted for tool in job))
    return list(dict.fromkeys(tool for job in jobs for tool in job if tool in real.tools))


def _tool_hint(missing: Sequence[str], real: Vocabulary) -> str:
    if counterparts := _counterparts(missing, real):
        return f"in {real.title}, that is done by {quoted(counterparts)}"
    nearest = _hint(missing, real.tools, _NEAR)
    if not isinstance(real, HostVocabulary):
        return nearest or "check the spelling, or add a capture in which the tool is called"
    name = "TOOL" if len(missing) > 1 or missing[0].casefold().startswith("mcp_") else missing[0]
    naming = f"an MCP tool is named like '{real.host.mcp_separator.join(('mcp', 'SERVER', name))}'"
    return f"{nearest} Otherwise, {naming}" if nearest else naming


def _paths(reference: Reference, known: Collection[str], real: Vocabulary) -> Iterator[Remark]:
    lacking = {path: real.lacks_path(reference, path) for path in reference.names}
    missing = tuple(path for path, lacks in lacking.items() if lacks)
    if missing:
        is_note = reference.is_optional or len(missing) < len(lacking)
        message = f"has {quoted(missing)} in {reference.setting}, matching no argument of its tools in {real.title}"
        hint = _hint(missing, [path for path in known if path not in lacking], _VERY_NEAR if is_note else _NEAR)
        otherwise = (
            "harmless if calls here never have these" if is_note else "check the path against a call of the tool"
        )
        yield Remark(reference.about, "unknown-argument", message, hint or otherwise, missing, is_note)
    elif None in lacking.values() and not isinstance(real, HostVocabulary):
        message = f"has paths in {reference.setting} that went unchecked: no call of its tools has readable arguments"
        hint = "add a capture that records arguments"
        yield Remark(reference.about, "unchecked-argument", message, hint, reference.names, is_note=True)


def _hint(missing: Sequence[str], real: Collection[str], cutoff: float) -> str | None:
    guesses = [
        f"'{nearest}'" + (f" for '{name}'" if len(missing) > 1 else "")
        for name in missing
        if (nearest := _nearest(name, real, cutoff))
    ]
    return f"did you mean {', '.join(guesses)}?" if guesses else None


def _nearest(name: str, real: Collection[str], cutoff: float) -> str | None:
    by_folded = {each.casefold(): each for each in sorted(real)}
    # The right name may lack only its MCP prefix, or the object around it.
    endings = tuple(joint + name.casefold() for joint in ("__", "."))
    found = [each for each in by_folded if each.endswith(endings)]
    found = found or get_close_matches(name.casefold(), by_folded, n=1, cutoff=cutoff)
    return by_folded[found[0]] if found else None
