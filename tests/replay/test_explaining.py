import json
from dataclasses import dataclass, replace

import pytest

from gatekeeper import GatekeeperError, Message, Policy, ToolCall, ToolResult, explain
from gatekeeper.plugin import Gap, Gate
from tests.helpers import call, policy, policy_text, returned, verdicts, write_lines

ORDER = {"name": "order", "tools": "get", "key": "id"}
FORBID = {"type": "forbidden_tool"}


def cel(expression, **more):
    return {"type": "cel", "tools": "pay", "expression": expression, **more}


def read(loaded, *events, ref=None, key="read"):
    report = explain(events, loaded, ref).to_dict(show_values=True)
    return [(each["name"], each["missing"] or each["value"], *each["calls"]) for each in report[key]]


def test_a_condition_shows_what_it_read_through_when_and_definitions():
    gate = cel('!last_user_message.matches("yes") && args.sum > order.sum || false && args.no', when='tool == "pay"')
    loaded = policy(gate, fact=[ORDER], define={"order": "facts.order[args.id]"})
    events = [call("get", id="A"), returned({"sum": 5}), Message("user", "Yeah"), call("pay", id="A", sum=9)]
    assert read(loaded, *events, Message("user", "Later"), call("get", id="A"), returned({"sum": 50})) == [
        ("tool", "pay"),
        ("last_user_message", "Yeah"),
        ("args.sum", 9),
        ("args.id", "A"),
        ('facts.order["A"].sum', 5, 1),
    ]
    explanation = explain(events, loaded)
    assert "Yeah" not in json.dumps([explanation.to_dict(), explanation.to_dict(show_values=True)["verdict"]])


def test_loops_tests_and_values_that_are_missing():
    loaded = policy(
        cel('!has(args.note) && args.ids.exists(id, !(id in facts.order) || !("x" in facts.order[id].tags))'),
        fact=[ORDER],
    )
    assert read(loaded, call("get", id="A"), returned({"tags": ["x"]}), call("pay", ids=["A", "B"])) == [
        ("args.note", "absent"),
        ("args.ids", ["A", "B"]),
        ('"A" in facts.order', True, 1),
        ('facts.order["A"].tags', ["x"], 1),
        ('"B" in facts.order', False),
    ]


def test_a_fact_is_shown_as_it_was_before_the_call_itself_put_it_in_doubt():
    loaded = policy(cel("facts.order[args.id].n == 1", action="ask"), fact=[ORDER | {"tools": ["get", "pay"]}])
    stopped_live = replace(call("pay", id="A"), verdict={"action": "block"})
    assert read(loaded, call("get", id="A"), returned({"n": 1}), stopped_live)[1] == ('facts.order["A"].n', 1, 1)


def test_other_gates_show_their_evidence_as_rewritten_before_them():
    limit = {"type": "argument_limit", "arg": "items[*].n", "max": 3, "id": "cap"}
    loaded = policy({"type": "clamp", "arg": "items[*].n", "max": 5}, limit, after_mutate="recheck")
    assert read(loaded, call(items=[{"n": 1}, {"n": 9}])) == [("args.items[1].n", 5)]
    assert read(policy(limit | {"mode": "observe"}), call(items=[{"n": 9}]), key="observed_read") == [
        ("args.items[0].n", 9)
    ]
    anywhere = policy({"type": "argument_pattern", "pattern": "bad"})
    assert read(anywhere, call(a="fine", b={"c": "bad"})) == [("args.b.c", "bad")]


def test_long_values_are_cut_and_control_codes_escaped(cli, tmp_path):
    (tmp_path / "p.toml").write_text(policy_text(cel('last_user_message != ""')))
    said = {"type": "message", "role": "user", "text": "\x1b[2J\x9b" + "a" * 5000}
    capture = write_lines(tmp_path / "c.jsonl", said, {"type": "call", "tool": "pay", "arguments": {}})
    command = ["explain", capture, "--policy", tmp_path / "p.toml"]
    (shown,), text = cli(*command, "--format", "json").json["read"], cli(*command).out
    assert (len(shown["value"]), shown["cut"]) == (2000, 3005)
    assert ("\\u001b[2J\\x9b" in text, "characters)" in text, "\x9b" in text) == (True, True, False)
    assert "aaa" not in cli(*command, "--no-show-values").out


def test_earlier_calls_that_failed_are_marked_even_if_answered_later():
    first, second, third = (
        ToolCall("pay", {}, id=name, turn=turn) for name, turn in zip("abc", (1, 2, 2), strict=True)
    )
    events = [first, ToolResult("ok", id="a"), second, third, ToolResult("no", id="b", error=True)]
    earlier = explain(events, policy({"type": "budget", "max_calls": 2})).to_dict()["earlier_calls"]
    assert [row["status"] for row in earlier] == ["executed", "failed"]


@pytest.mark.parametrize(
    ("gate", "counted"),
    [
        ({}, 60),
        ({"window": 45.5}, 45),
        ({"per": "who"}, 30),
        ({"key": "args.who", "scope": "shared"}, 30),
        ({"window": 45.5, "scope": "shared"}, 45),
        ({"count": "succeeded"}, 40),
        ({"when": "true", "action": "ask"}, 60),
    ],
)
def test_a_chain_counts_the_calls_that_it_does_not_name(gate, counted):
    events = []
    for second in range(60):
        session = "ab"[second % 3 == 0] if "scope" in gate else "a"
        events += [ToolCall("pay", {"n": 1, "who": second % 2}, session=session, timestamp=1e9 + second)]
        events += [returned("", error=second % 3 == 0, session=session, timestamp=1e9 + second)]
    events.append(ToolCall("pay", {"n": 500, "who": 0}, session="a", timestamp=1e9 + 60))
    last = verdicts(policy({"type": "budget", "arg": "n", "max_total": 99, **gate}), *events, every_route=False)[-1]
    (link,) = last.provenance.contributing
    named = sum(each.rule == "earlier_call" for each in link.contributing)
    assert (named + link.more_calls, 0 < named < 25) == (counted, True)


def test_lost_calls_are_not_counted_among_the_earlier_ones():
    last = verdicts(policy({"type": "budget", "max_calls": 30}), *[call()] * 25, Gap(calls=9), call())[-1]
    assert (last.action, last.provenance.more_calls) == ("unknown", 5)


def test_the_text_says_how_many_more(cli, tmp_path):
    (tmp_path / "p.toml").write_text(policy_text({"type": "budget", "max_calls": 300}))
    pair = [{"type": "call", "tool": "pay", "arguments": {}}, {"type": "result", "error": True}]
    text = cli("explain", write_lines(tmp_path / "c.jsonl", *pair * 301), "--policy", tmp_path / "p.toml").out
    assert (text.count("  failed"), text.splitlines()[-1].strip()) == (20, "└── and 280 more")


def sessions(*names):
    return iter([ToolCall("pay", {}, session=name) for name in names])


@pytest.mark.parametrize("gate", [FORBID, {"type": "budget", "max_calls": 1, "scope": "shared"}])
@pytest.mark.parametrize(
    ("ref", "found"), [("abd#1", "abd-2#1"), ("ab#1", "ab#1"), ("abc#2", "abc-1#2"), ("x#1", "xyz#1")]
)
def test_a_unique_prefix_will_do_and_an_exact_id_wins(gate, ref, found):
    explanation = explain(sessions("abc-1", "abd-2", "xyz", "ab", "abc-1"), policy(gate), ref)
    assert [row.ref for row in explanation.verdicts] == [found]


def test_an_ambiguous_prefix_lists_the_candidates_and_an_exact_id_has_no_stand_in():
    with pytest.raises(GatekeeperError, match="2 sessions start with 'ab'") as failure:
        explain(sessions("abc", "abc", "x", "abd"), policy(FORBID), "ab#2")
    assert failure.value.hint == "name one of 'abc', 'abd'"
    with pytest.raises(GatekeeperError, match="'ab' has no call 2"):
        explain(sessions("abc", "abc", "ab"), policy(FORBID), "ab#2")


@pytest.mark.parametrize("gate", [FORBID, {"type": "budget", "max_calls": 1, "scope": "shared"}])
@pytest.mark.parametrize(
    ("ref", "found"),
    [("a.json:15#1", "logs/x/a.json:15#1"), ("y/b:1#1", "logs/y/b:1#1"), ("lon#1", "logs/long#1"), ("c#1", "c#1")],
)
def test_a_ref_may_leave_out_folders(gate, ref, found):
    names = "logs/x/a.json:155", "logs/x/a.json:15", "logs/x/b:1", "logs/y/b:1", "logs/long", "logs/c", "c"
    assert [row.ref for row in explain(sessions(*names), policy(gate), ref).verdicts] == [found]
    with pytest.raises(GatekeeperError, match="2 sessions end in 'b:1'"):
        explain(sessions(*names), policy(gate), "b:1#1")


PAY = {"type": "call", "session": "s", "tool": "pay", "arguments": {}, "timestamp": 1e9}


@pytest.mark.parametrize(
    ("before", "after", "warning"),
    [
        ([{"type": "gap", "session": "s"}], [], "records are missing in 1 place"),
        ([{"type": "result", "session": "s", "id": "none"}], [], "Not judged: 1 result"),
        (["{broken"], [], "1 record could not be read"),
        ([], [PAY, "{broken"], "1 record could not be read"),
        ([], [PAY | {"timestamp": 9e8}], "Time runs backwards at 1 call"),
        ([], [], "Skipped: 1 file"),
    ],
)
def test_it_warns_as_check_does(cli, tmp_path, before, after, warning):
    (tmp_path / "p.toml").write_text(policy_text({"type": "budget", "max_calls": 5}, result_gate=[{"type": "secrets"}]))
    (logs := tmp_path / "logs").mkdir()
    write_lines(logs / "a.jsonl", PAY | {"session": "other"}, *before, PAY, *after)
    write_lines(logs / "z.json", {"no": "capture"})
    common = logs, "--policy", tmp_path / "p.toml"
    checked, explained = cli("check", *common), cli("explain", *common, "--call", "s#1")
    assert (warning in checked.out, warning in explained.out, explained.err) == (True, True, checked.err)
    assert warning in cli("explain", *common).out


@pytest.mark.parametrize(("scope", "gaps"), [("session", 0), ("shared", 1)])
def test_only_gaps_in_the_history_of_the_call_count(scope, gaps):
    events = [Gap(session="other"), ToolCall("pay", {}, session="s"), Gap(session="s")]
    found = explain(events, policy({"type": "budget", "max_calls": 5, "scope": scope}), "s#1")
    assert found.to_dict()["caveats"]["unexplained_gaps"] == gaps


@dataclass(kw_only=True)
class CrashesInCheck(Gate):
    type = "crashes_in_check"

    def check(self, call, context):
        raise KeyError("private\x1b")


@dataclass(kw_only=True)
class CrashesInCharge(Gate):
    type = "crashes_in_charge"

    def check(self, call, context):
        return None

    def on_call(self, past, state):
        raise KeyError("private\x1b")


@pytest.mark.parametrize("gate", [CrashesInCheck(), CrashesInCheck(when="true"), CrashesInCharge()])
@pytest.mark.parametrize("debug", ["", "0", "1"])
def test_a_traceback_goes_only_to_standard_error_and_only_on_request(cli, tmp_path, monkeypatch, gate, debug):
    monkeypatch.setenv("GATEKEEPER_DEBUG", debug)
    monkeypatch.setattr("gatekeeper._cli.policies.load_named", lambda _: Policy([gate]))
    capture = write_lines(tmp_path / "c.jsonl", {"type": "call", "tool": "pay", "arguments": {}})
    ran = cli("explain", capture, "--policy", "p.toml", "--format", "json")
    assert (ran.json["verdict"]["error"], "private" in ran.out, "\x1b" in ran.err) == (True, False, False)
    assert ("raise KeyError" in ran.err, "GATEKEEPER_DEBUG=1" in ran.err) == (debug == "1", debug != "1")
