import json
from base64 import b64encode, encodebytes, urlsafe_b64encode
from random import Random
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gatekeeper import PolicyError, ToolCall, ToolResult
from gatekeeper.plugin import Gap
from gatekeeper_gates.taint import Taint
from tests.gates.chains import earlier_calls
from tests.helpers import actions, call, policy, returned, verdicts

SECRET = "größe?>> is 42~~"
READ = call("read")


def taint(**more):
    return policy({"type": "taint", "tools": "send", "sources": ["read"], "min_length": len(SECRET), **more})


def last(*events, text=SECRET, **more):
    return actions(taint(**more), *events, call("send", text=text))[-1]


@pytest.mark.parametrize(
    "text",
    [
        f"so {SECRET.upper()}!",
        SECRET.replace(" ", "\n  "),
        [{"deep": SECRET}],
        {SECRET: 1},
        json.dumps([SECRET]),
        f"https://a.test/?q={quote(SECRET)}",
        quote_plus(SECRET),
        quote(quote(SECRET)),
        quote(b64encode(SECRET.encode()), safe=""),
        b64encode(quote(SECRET).encode()).decode(),
        encodebytes(b"x" * 50 + SECRET.encode()).decode(),
    ],
)
def test_copied_text_in_any_form(text):
    assert last(READ, returned(f"The {SECRET} today"), text=text) == "block"


@pytest.mark.parametrize("encode", [b64encode, urlsafe_b64encode])
@pytest.mark.parametrize("inside", range(3))
@pytest.mark.parametrize("outside", range(4))
def test_base64_at_any_alignment(encode, inside, outside):
    text = "a" * outside + encode(b"\xff" * inside + SECRET.encode()).decode().rstrip("=")
    assert last(READ, returned(SECRET), text=text) == "block"


@pytest.mark.parametrize(
    ("earlier", "action"),
    [
        ([], "allow"),
        ([READ, returned(json.dumps({"a": SECRET}))], "block"),
        ([READ, returned({"a": [SECRET.replace(" ", "\n")]})], "block"),
        ([READ, returned(SECRET, error=True)], "block"),
        ([READ, returned(SECRET[:8]), READ, returned(SECRET[8:])], "allow"),
        ([call("other"), returned(SECRET)], "allow"),
        ([READ], "unknown"),
        ([READ, ToolResult()], "unknown"),
        ([READ, call("other"), returned(""), returned("nothing")], "allow"),
        ([READ, returned("***", masked=True)], "unknown"),
        ([READ, returned(SECRET, masked=True)], "block"),
        ([Gap()], "unknown"),
        ([READ, returned(SECRET), Gap()], "block"),
    ],
)
def test_what_taints(earlier, action):
    assert last(*earlier) == action


def test_text_too_short_to_match_is_allowed_whatever_was_lost():
    assert last(Gap(), READ, text="short") == "allow"


def test_unrecorded_arguments_matter_only_after_a_source():
    assert actions(taint(), ToolCall("send"), returned(""), READ, returned(SECRET), ToolCall("send"))[::2] == [
        "allow",
        "unknown",
    ]


def test_a_source_that_may_have_been_blocked():
    limit = {"type": "argument_limit", "tools": "read", "arg": "n", "max": 1}
    loaded = policy(limit, {"type": "taint", "tools": "send", "sources": "read", "min_length": 8})
    sends = [call("send", text=text) for text in (SECRET, "something else")]
    assert actions(loaded, ToolCall("read"), returned(SECRET), *sends) == ["unknown", "unknown", "allow"]


def test_fields_narrow_a_source_unless_it_cannot_be_decoded():
    sources = [{"tool": "read", "fields": ["private"]}]
    results = [{"private": SECRET}, {"private": "x", "public": SECRET}, f"oops {SECRET}"]
    assert [last(READ, returned(each), sources=sources) for each in results] == ["block", "allow", "block"]


def test_a_number_carries_text():
    assert last(READ, returned("card 1234567890123456"), text=1234567890123456) == "block"


def test_the_chain_names_the_source_and_quotes_nothing():
    events = [READ, returned("nothing"), READ, returned(SECRET), call("send", text=quote(SECRET))]
    verdict = verdicts(taint(arg="text"), *events)[-1]
    assert verdict.provenance.evidence == ("text", "URL encoding")
    assert earlier_calls(verdict) == [2]
    assert "42" not in json.dumps(verdict.to_dict())


def test_runs_across_the_pages_of_a_long_result():
    text = "".join(Random(1).choices("абвгдежзик", k=70_000))
    starts = [*range(4080, 4100), *range(65_520, 65_540), len(text) - 16]
    sends = [call("send", text=text[start : start + 16]) for start in starts]
    assert set(actions(taint(), READ, returned(text), *sends)[1:]) == {"block"}
    assert last(READ, returned(SECRET), text="я" * 65_530 + SECRET) == "block"


@pytest.mark.parametrize("setting", [{"sources": []}, {"min_length": 0}])
def test_settings_that_make_no_sense(setting):
    with pytest.raises(PolicyError, match=next(iter(setting))):
        taint(**setting)


@settings(max_examples=80)
@given(st.integers(1, 10), st.lists(st.tuples(st.booleans(), st.text("аб", max_size=40)), max_size=16))
def test_it_agrees_with_scanning_the_whole_session(length, steps):
    events, expected, read = [], [], []
    for is_source, text in steps:
        runs = [text[at : at + length] for at in range(len(text) - length + 1)]
        expected.append("block" if not is_source and any(run in each for run in runs for each in read) else "allow")
        events += [READ, returned(text)] if is_source else [call("send", text=text), returned("")]
        read += [text] * is_source
    assert actions(taint(min_length=length), *events) == expected


@pytest.mark.parametrize(
    ("field", "result", "action"),
    [
        ("privat", {"private": SECRET}, "block"),
        ("privat", json.dumps({"private": SECRET}), "block"),
        ("row[*].private", {"rows": [{"private": SECRET}]}, "block"),
        ("rows[*].privat", {"rows": [{"private": SECRET}]}, "block"),
        ("private", {"private": None, "public": SECRET}, "allow"),
        ("rows[*].private", {"rows": [], "public": SECRET}, "allow"),
    ],
)
def test_a_result_without_the_fields_counts_whole(field, result, action):
    loaded = taint(sources=[{"tool": "read", "fields": [field]}])
    _, copied, other = verdicts(loaded, READ, returned(result), call("send", text=SECRET), call("send", text="x" * 40))
    assert (copied.action, other.action) == (action, "allow")
    assert action == "allow" or copied.provenance.evidence[-1] == "fields not found"


def test_it_watches_the_globs_as_written():
    gate = Taint(sources=["Read_*", {"tool": ["a", "b?"], "fields": "x"}])
    gate.prepare()
    assert list(gate.watches) == ["Read_*", "a", "b?"]
