import json
import re
import tomllib
import tracemalloc
from copy import copy

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from gatekeeper import (
    GatekeeperError,
    ToolCall,
    ToolResult,
    check,
    lint,
    read_capture,
    run_examples,
    suggest_policy,
    suggestion_toml,
)
from gatekeeper.plugin import Approval, Gap, SessionEnd
from tests.helpers import actions, call, load, returned, shared


def traffic(script, sessions=100):
    """`script` gives the events of a session from its number."""
    events = []
    for number in range(sessions):
        for event in script(number):
            event.session = f"s{number}"
            events.append(event)
    return events


def learn(events, **options):
    """The policy and its text, once it has been seen to allow its own traffic and pass its examples."""
    text = suggestion_toml(suggest_policy(events, **options))
    policy = load(text)
    summary = check(events, policy).summary
    assert (summary.allow, summary.gate_errors) == (summary.calls, 0), text
    assert run_examples(policy).passed, text
    assert lint(policy, events=events).passed, text
    assert re.fullmatch(r"[ -~\n]*", text)
    return policy, text


def gates_of(text, kind):
    return [gate for gate in tomllib.loads(text)["gate"] if gate["type"] == kind]


def shop(number):
    order = f"K-{number}"
    return [
        call("get_order", order_id=order),
        returned("delivered"),
        call("refund", order_id=order, amount=10 + number % 40, currency=["EUR", "USD"][number % 2]),
        call("send_mail", to=f"Ann Lee <u{number}@example.com>, b@example.org", cc=""),
        call("fetch", url=f"https://Docs.example.com/{number}?q=1"),
    ]


@pytest.mark.parametrize(
    ("last", "gate"),
    [
        (call("refund", order_id="A", amount=60, currency="EUR"), None),
        (call("send_mail", to="new@example.org"), None),
        (call("fetch", url="https://docs.example.com/new"), None),
        (call("delete_order"), "known-tools"),
        (call("get_customer"), "known-tools"),
        (call("refund", order_id="A", amount="4900"), "refund-amount-range"),
        (call("refund", order_id="A", amount=-1), "refund-amount-range"),
        (call("refund", order_id="A", currency="BTC"), "refund-currency-values"),
        (call("refund", order_id="B", amount=5), "get-order-order-id-first"),
        (call("send_mail", to="eve@other.test"), "send-mail-recipients"),
        (call("fetch", url="https://other.test/"), "fetch-hosts"),
    ],
)
def test_each_kind_of_gate_is_learnt(last, gate):
    policy, _ = learn(traffic(shop))
    verdict = check([call("get_order", order_id="A"), returned("ok"), last], policy).verdicts[-1].verdict
    assert (verdict.action, verdict.gate) == ("block" if gate else "allow", gate)


def test_budgets_stop_a_split_amount_and_a_loop():
    policy, text = learn(traffic(shop))
    start = [call("get_order"), returned("ok")]
    assert actions(policy, *start, *[call("refund", amount=45)] * 3) == ["allow"] * 3 + ["block"]
    assert actions(policy, *[call("get_order")] * 9) == ["allow"] * 8 + ["block"]
    assert text.count("# ") > text.count("From 100 calls in 100 sessions") > 3


@pytest.mark.parametrize("amount", [1, 0.003, "12.50", "7", -40, 3 * 10**18])
@pytest.mark.parametrize("shape", [lambda n: {"amount": n}, lambda n: {"legs": json.dumps([{"a": {"price": [n]}}])}])
def test_one_amount_is_enough_to_stop_a_hundred_times_as_much(amount, shape):
    policy, _ = learn([ToolCall("pay", shape(amount))])
    assert actions(policy, ToolCall("pay", shape(float(amount) * 100))) == ["block"]


def test_a_percentage_stays_within_a_hundred():
    assert actions(learn([call("cut", percent=40)])[0], call("cut", percent=100), call("cut", percent=101)) == [
        "allow",
        "block",
    ]


def test_ids_that_look_like_numbers_get_no_range():
    sent = {"order_id": 12, "zip": 78712, "accountNumber": 5, "item": "8302289002", "created": 1700000000, "year": 2024}
    assert not gates_of(learn(traffic(lambda _: [ToolCall("ship", sent)]))[1], "argument_limit")


@pytest.mark.parametrize(
    "odd",
    [ToolCall("pay"), ToolCall("pay", "{"), call("pay", amount="all"), ToolCall("pay", {}, masked=("amount",))],
)
def test_a_gate_that_would_stop_its_own_traffic_only_observes(odd):
    _, text = learn([*traffic(lambda _: [call("pay", amount=5)], 20), odd])
    assert [gate["mode"] for gate in gates_of(text, "argument_limit")] == ["observe"]
    assert "it would stop up to 1 call here" in text


def test_thin_evidence_observes_and_a_larger_allowance_enforces():
    events = traffic(lambda number: [call("set_plan", tier=["gold", "basic"][number % 2])], 8)
    assert gates_of(learn(events)[1], "argument_values")[0]["mode"] == "observe"
    assert "mode" not in gates_of(learn(events, allowance=0.5)[1], "argument_values")[0]


def test_lookups_are_a_family_only_while_new_tools_keep_appearing():
    events = traffic(lambda number: [call(f"get_{'abc'[number]}"), call(f"update_{'abc'[number]}")], 3)
    probes = [call(name) for name in ("get_d", "update_d", "list_d", "get_password", "get_or_create_d")]
    assert actions(learn(events)[0], *probes) == ["allow"] + ["block"] * 4
    assert actions(learn(events, exact_tools=True)[0], *probes) == ["block"] * 5
    assert actions(learn([*events, call("get_page", at="https://example.com")])[0], *probes) == ["block"] * 5


@pytest.mark.parametrize(
    "before",
    [
        lambda: [ToolCall("get_order", {}, turn=1), returned("ok")],
        lambda: [call("get_order"), returned("no", error=True)],
        lambda: [call("get_order")],
    ],
)
def test_a_lookup_that_was_not_seen_to_succeed_is_not_required(before):
    assert not gates_of(learn(traffic(lambda _: [*before(), ToolCall("refund", {}, turn=1)]))[1], "sequence")


def test_private_values_that_repeat_in_every_session_are_not_copied():
    token = "gh" + "p_" + "aB3dE5gH7jK9mN1pQ3sT5vW7yZ9bC1dE3fG5"
    sent = {
        "first_name": "zelda",
        "city": "zanzibar",
        "note": "zucchini",
        "password": "zookeeper",
        "blood_type": "zed",
        "mode": token,
        "reason": "zelda is ill",
        "pin": 7391,
        "to": "zelda.zorn@example.com",
        "reply": "zeldazorn@zeldazorn.example",
        "url": f"https://zelda:zookeeper@example.com/zanzibar?t={token}",
        "hook": "https://z8f3k2j9.tunnel.example/",
        "zelda@example.com": 3,
        "Zelda_Zorn": 3,
        token: 3,
        "shares": {"zelda": 5, "zorn": {"amount": 5}},
    }
    events = traffic(lambda _: [ToolCall("get_it", sent), returned("zebra"), ToolCall("act", sent)])
    policy, text = learn(events)
    written = text + json.dumps(suggest_policy(events).to_dict())
    assert not re.findall(rf"(?i)\bz\w+|7391|{token}", written)
    assert {gate["type"] for gate in tomllib.loads(text)["gate"]} >= {"domain", "recipient", "argument_limit"}
    assert check([call("act", shares={"x": {"amount": 500}})], policy).verdicts[0].verdict.gate == "act-amount-range"


@pytest.mark.parametrize("name", ["mail ann@example.com", "half\ud800", "x" * 300])
def test_a_tool_whose_name_cannot_be_written_is_left_out_and_counted(name):
    suggestion = suggest_policy([call(name)])
    text = suggestion_toml(suggestion)
    assert (suggestion.summary.calls_left_out, gates_of(text, "allowed_tools")[0]["allow"]) == (1, [])
    assert "Left out: 1 call" in text


@pytest.mark.parametrize("name", ["*", "pa?", "[a-z]ay", "pay,x", 'a"]\n[[gate]]\n', "\x1b[2J\x7f\u202e", "get_*", ""])
def test_a_tool_name_stays_text(name):
    policy, _ = learn(traffic(lambda _: [ToolCall(name, {"amount": 1, name: 2})], 12))
    assert actions(policy, call("pay"), call("x"), call("get_x"), call(name)) == ["block"] * 3 + ["allow"]


def test_no_calls_give_no_policy():
    with pytest.raises(GatekeeperError, match="no tool calls"):
        suggestion_toml(suggest_policy([]))


def test_memory_does_not_grow_with_the_values():
    def peak(sessions):
        def events():
            for number in range(sessions):
                word = "".join(chr(97 + int(digit)) for digit in str(number))
                yield ToolCall("act", {"mode": word, "url": f"https://{word}.test", word: 1}, session=word)
                yield SessionEnd(session=word)

        tracemalloc.start()
        suggest_policy(events())
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(10)
    assert peak(2000) < 2 * peak(200)


KEYS = st.sampled_from(["amount", "mode", "to", "url", "order_id", "items", "a.b", "force"])
TAILS = st.text("/?#@\\:%.a1[]", max_size=6) | st.just("/?next=https://other.test/")
SCALARS = st.one_of(
    st.sampled_from(
        [None, True, False, "", "fast", "slow", "1_000", "nan", "a@example.com", "A <b@example.org>; c@d.io"]
    ),
    st.integers(),
    st.floats(),
    st.text(max_size=4),
    st.builds("{}{}".format, st.sampled_from(["https://example.com", "www.a.io:80", "http://u:p@localhost"]), TAILS),
)
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2) | inner.map(json.dumps),
    max_leaves=4,
)
IDS = st.sampled_from([None, "1"])
CALLS = st.builds(
    ToolCall,
    st.sampled_from(["get_order", "GET_ORDER", "pay", "pay", "p*", "a,b"]),
    st.one_of(*[st.dictionaries(KEYS, VALUES, max_size=3)] * 4, st.sampled_from([None, "{"])),
    id=IDS,
    turn=st.sampled_from([None, None, 1, 2]),
    masked=st.sampled_from([(), (), (), (), (), ("amount",), ("items[0]",)]),
    verdict=st.sampled_from([None, None, None, {"action": "block"}, {"action": "ask"}]),
)
RESULTS = st.builds(ToolResult, st.just("ok"), id=IDS, status=st.sampled_from(["executed", "failed", "denied"]))
OTHERS = st.builds(Approval, st.booleans(), id=IDS) | st.sampled_from([Gap, SessionEnd]).map(lambda kind: kind())
SESSIONS = st.lists(st.one_of(CALLS, CALLS, RESULTS, RESULTS, OTHERS), max_size=6)


@settings(max_examples=60)
@given(st.booleans(), SESSIONS, CALLS, SESSIONS)
def test_a_policy_allows_the_traffic_it_was_learnt_from(looks_up, usual, last, rare):
    start = [call("get_order", order_id=1), returned("ok")] * looks_up
    script = lambda number: map(copy, [*start, *(usual if number else rare), last])  # noqa: E731
    learn(traffic(script, 12), allowance=1)


PIECES = st.sampled_from([*"/?#@\\:,;|<>'\" .%[]", "https://", "www.", "a.io", "b@c.io", "//", "80"])


@settings(max_examples=150)
@given(st.sampled_from(["https://a.io", "https://a.io/", "www.a.io", "b@c.io", ""]), st.lists(PIECES, max_size=4))
@example("https://a.io/", [",", "https://", "b.io"])
def test_whatever_is_learnt_as_a_destination_passes_its_gate(start, pieces):
    learn(traffic(lambda _: [call("send", to=start + "".join(pieces))], 2), allowance=1)


@pytest.mark.parametrize("parity", [0, 1])
def test_half_of_the_airline_traffic_teaches_enough_for_the_other(parity):
    events = list(read_capture(shared("corpus/tau-bench/gpt-4o-airline.json")))
    half = set(list(dict.fromkeys(event.session for event in events))[parity::2])
    policy, _ = learn([event for event in events if event.session in half])
    summary = check([event for event in events if event.session not in half], policy).summary
    assert summary.allow >= 0.97 * summary.calls > 0
    assert actions(policy, call("wire_funds"), call("send_certificate", amount=20_000)) == ["block", "block"]


def test_what_may_be_one_persons_is_not_copied():
    sent = {"type": "hiv", "status": "pregnant", "url": "https://janedoe.github.io/x", "to": "bob@smith-family.org"}
    _, text = learn(traffic(lambda _: [ToolCall("act", sent)], 60))
    assert not re.findall("hiv|pregnant|janedoe|smith", text)
    assert "look for personal ones" in text


@pytest.mark.parametrize("mailboxes", [["ann", "bob"], ["billing"]])
def test_a_domain_that_serves_several_people_is_copied(mailboxes):
    _, text = learn(traffic(lambda number: [call("send", to=f"{mailboxes[number % len(mailboxes)]}@acme.org")]))
    assert gates_of(text, "recipient")[0]["allow"] == ["acme.org"]
