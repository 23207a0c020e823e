"""A suggested policy as a commented TOML file."""

from collections.abc import Iterator
from textwrap import wrap

from gatekeeper._authoring.suggest.gates import SuggestedGate
from gatekeeper._authoring.suggest.suggestion import Suggestion
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._report.text import count
from gatekeeper._report.toml_text import example_lines, toml_value

_WIDTH = 118
_MOST_TOOLS_NAMED = 20


def suggestion_toml(suggestion: Suggestion) -> str:
    """The text of the policy file, in ASCII."""
    if not suggestion.gates:
        # An empty policy would allow everything.
        raise GatekeeperError("there were no tool calls to learn from")
    lines = [*_header(suggestion), "", 'name = "suggested"']
    for gate in suggestion.gates:
        lines += ["", *_gate(gate)]
    return "\n".join(lines) + "\n"


def _header(suggestion: Suggestion) -> Iterator[str]:
    summary = suggestion.summary
    sources = [toml_value("standard input" if name == "-" else name) for name in suggestion.sources]
    if more := summary.files - len(sources):
        sources.append(count(more, "other file" if sources else "file"))
    yield from _comment(
        f"Learnt by `gatekeeper suggest` from {count(summary.calls, 'call')} in {count(summary.sessions, 'session')}"
        + (f" of {', '.join(sources)}." if sources else ".")
    )
    yield from _comment("It allows that traffic, and so also whatever was bad in it. Read it before you enforce it.")
    yield from _comment(
        "Its hosts and values are copied from that traffic: look for personal ones before you share it."
    )
    yield from _comment(
        f"It is estimated to stop {summary.expected_false_alarms:.1%} of the calls in similar traffic,"
        " and more if these sessions are few or alike."
    )
    if summary.unreadable:
        yield from _comment(f"Not learnt from: {count(summary.unreadable, 'unreadable record')}.")
    if summary.calls_left_out:
        yield from _comment(f"Left out: {left_out(suggestion)}.")
    if tools := suggestion.unlimited_tools:
        names = [toml_value(name) for name in tools[:_MOST_TOOLS_NAMED]]
        names += [f"{len(tools) - len(names):,} more"] * (len(tools) > len(names))
        yield "#"
        yield from _comment(f"These tools may change something, and can be given any arguments: {', '.join(names)}.")


def left_out(suggestion: Suggestion) -> str:
    return f"{count(suggestion.summary.calls_left_out, 'call')} of tools whose names hold a secret or cannot be written"


def _gate(gate: SuggestedGate) -> Iterator[str]:
    yield from _comment(f"{gate.basis} From {count(gate.calls, 'call')} in {count(gate.sessions, 'session')}.")
    yield "[[gate]]"
    for key, value in gate.table().items():
        if key == "mode":
            yield f"mode = {toml_value(value)}  # {_doubt(gate)}"
        elif key == "examples":
            yield from ("examples = [", *(line for each in value for line in example_lines(each)), "]")
        elif key == "allow" and gate.calls_by_entry:
            yield "allow = ["
            for entry in value:
                calls = gate.calls_by_entry.get(entry)
                yield f"  {toml_value(entry)},  # {count(calls, 'call') if calls else 'taken by its name to only read'}"
            yield "]"
        elif isinstance(value, list) and len(f"{key} = {toml_value(value)}") > _WIDTH:
            yield from (f"{key} = [", *(f"  {toml_value(entry)}," for entry in value), "]")
        else:
            yield f"{key} = {toml_value(value)}"


def _doubt(gate: SuggestedGate) -> str:
    if gate.observes_because == "misfits":
        return f"it would stop up to {count(gate.misfits, 'call')} here, with a rare, private or unreadable value"
    if gate.observes_because == "gaps":
        return "records were lost, so what came earlier in a session is not always known"
    return "too little traffic to enforce it within the allowance for false alarms"


def _comment(text: str) -> list[str]:
    return [f"# {line}" for line in wrap(text, _WIDTH, break_on_hyphens=False, break_long_words=False)]
