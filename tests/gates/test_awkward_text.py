"""Text that every gate must cope with: JSON that is past a limit, and half of a surrogate pair."""

import json

import pytest

from gatekeeper import ToolCall
from tests.helpers import actions, call, policy, returned, verdicts

KEY = "AKIA" + "QWERTYUIOPASDFGH"
NOTE = "the door code is 4417 9921"
PAST_A_LIMIT = {"deep": "[" * 300 + "]" * 300, "past the stack": "[" * 99_000 + "]" * 99_000, "digits": "9" * 5000}
HISTORY = [call("read"), returned(f"{NOTE} ann@example.com")]

# Each gate's settings, a text that it passes, and one that it stops.
ON_CALLS = {
    "argument_pattern": ({"pattern": "drop"}, "select", "drop"),
    "argument_values": ({"allow": ["a", "b"]}, None, "c"),
    "cel": ({"expression": '"drop" in args.x'}, "select", "drop"),
    "domain": ({"deny": ["evil.example"], "extract": "url"}, "https://a.example/", "https://evil.example/"),
    "origin": (
        {"trusted": [{"tool": "read", "decode": "text"}], "extract": "emails"},
        "ann@example.com ",
        "eve@evil.example ",
    ),
    "path": ({"deny": ["/etc/**"]}, "/srv/a", "/etc/passwd"),
    "recipient": ({"allow": ["example.com"]}, None, "eve@evil.example"),
    "schema": ({"schema": {"not": {"pattern": "^drop"}, "type": "string"}}, "select", "drop"),
    "secrets": ({}, "nothing", f"{KEY} "),
    "shell": ({"deny": ["rm"]}, "ls a", "rm a"),
    "sql": ({"read_only": True}, None, "DROP TABLE a"),
    "taint": ({"sources": ["read"]}, "nothing that was read before", NOTE),
}
ON_RESULTS = {"pattern": ({"pattern": "drop"}, "drop"), "secrets": ({}, f"{KEY} ")}


def on_calls(name, **settings):
    argument = {} if name == "cel" else {"arg": "x"}
    return policy({"type": name, "tools": ["tool"], **argument, **ON_CALLS[name][0], **settings})


def on_results(name, action):
    return policy(result_gate=[{"type": name, "action": action, **ON_RESULTS[name][0]}])


def escaped(text):
    return '"' + "".join(f"\\u{ord(each):04x}" for each in text) + '"'


@pytest.fixture(params=PAST_A_LIMIT.values(), ids=PAST_A_LIMIT)
def past(request):
    return request.param


@pytest.mark.parametrize("name", [name for name in ON_CALLS if name != "schema"])
def test_json_text_past_a_limit_hides_nothing_in_a_call(name, past):
    verdict = verdicts(on_calls(name), *HISTORY, call(x=f"[{escaped(ON_CALLS[name][2])}, {past}]"))[-1]
    assert verdict.action == "block"
    assert "JSON text that" in json.dumps(verdict.to_dict())


@pytest.mark.parametrize(
    "gate",
    [
        {"type": "argument_limit", "arg": "x.n", "max": 5},
        {"type": "clamp", "arg": "x.n", "max": 5},
        {"type": "set_argument", "arg": "x.n", "value": 5},
        {"type": "budget", "arg": "x.n", "max_total": 5},
        {"type": "sequence", "tools": ["tool"], "not_after": "read", "same": "x.n"},
        {"type": "schema", "schema": {"properties": {"x": {"properties": {"n": {"maximum": 5}}}}}},
        {"type": "cel", "expression": "has(args.x.n) && args.x.n > 5"},
    ],
    ids=lambda gate: gate["type"],
)
def test_a_path_into_json_text_past_a_limit_blocks(gate, past):
    events = call("read", x={"n": 9}), returned("ok"), call(x=f' {{"\\u006e": 9, "pad": {past}}}')
    assert actions(policy({"tools": ["tool"], **gate}), *events)[-1] == "block"


def test_json_text_past_a_limit_is_no_fresh_spelling_of_a_repeat(past):
    once = policy({"type": "repeat", "max": 1})
    assert actions(once, call(x=f"[{past}]"), call(x=f"[ {past}]"))[-1] == "block"


@pytest.mark.parametrize("action", ["block", "redact"])
@pytest.mark.parametrize("name", ON_RESULTS)
def test_json_text_past_a_limit_hides_nothing_in_a_result(name, action, past):
    loaded, found = on_results(name, action), ON_RESULTS[name][1]
    assert actions(loaded, call(), returned(f"[{escaped(found)}, {past}]"))[-1] == "block"


def test_a_source_past_a_limit_still_taints(past):
    events = call("read"), returned(f"[{escaped(NOTE)}, {past}]"), call(x=NOTE)
    assert actions(on_calls("taint"), *events)[-1] == "block"


def test_text_that_only_starts_like_json_is_text():
    assert actions(on_calls("argument_pattern"), call(x="[" * 99_000), call(x="[a] and [b]")) == ["allow"] * 2


@pytest.mark.parametrize("half", ["\ud83d", "\ude00", "\ude00\ud83d"], ids=ascii)
@pytest.mark.parametrize("name", ON_CALLS)
def test_half_an_emoji_changes_no_verdict_on_a_call(name, half):
    _, passed, stopped = ON_CALLS[name]
    loaded = on_calls(name, **({"expression": 'args.x.contains("drop")'} if name == "cel" else {}))
    for text, action in [(stopped, "block"), *([(passed, "allow")] if passed else [])]:
        history = call("read"), returned(f"{NOTE} ann@example.com {half}")
        verdict = verdicts(loaded, *history, ToolCall("tool", {"x": text + half, half: 1}))[-1]
        assert (verdict.action, verdict.error) == (action, False)


@pytest.mark.parametrize("gate", [{"type": "repeat", "max": 1}, {"type": "budget", "max_calls": 1, "per": "x"}])
def test_halves_of_different_emoji_are_counted_apart(gate):
    assert actions(policy(gate), call(x="\ud83d"), call(x="\ud83e"), call(x="\ud83d")) == ["allow", "allow", "block"]


@pytest.mark.parametrize("name", ON_RESULTS)
def test_half_an_emoji_survives_a_redaction(name):
    loaded, found = on_results(name, "redact"), ON_RESULTS[name][1]
    verdict = verdicts(loaded, call(), returned(f"\ud83d {found.strip()} \ud83d"))[-1]
    assert verdict.result == "\ud83d ████████ \ud83d"
