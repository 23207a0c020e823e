"""The evaluator's golden suite: tiny traces, with the outcome and the place of the evidence."""

import json

import pytest

from gatekeeper import Approval, Contract, GatekeeperError, Message, ToolCall, check_contract, read_capture
from gatekeeper._evidence.contract.checking import ContractRun
from gatekeeper._model.events import Unreadable
from gatekeeper.plugin import Gap, SessionEnd, SessionInfo, Turn
from tests.helpers import ROOT, call, returned, shared, write_lines

OK, FAILED, CUT = returned("ok"), returned("no", error=True), SessionInfo(truncated=True)
A, B = call("a"), call("b")
PAY_5, PAY_9 = call("pay", amount=5, note="x"), call("pay", amount=9)
ANY = {"expected_arguments": [{"tool": "pay", "arguments": {"amount": 5}}]}
EVERY = {"expected_arguments": [{"tool": "pay", "arguments": {"amount": 5}, "calls": "every"}]}
NESTED = {"expected_arguments": [{"tool": "pay", "arguments": {"card": {"id": 1}, "items[*].n": 2}}]}
STRICT = Contract.load(ROOT / "captures/refund-contract.toml")


def turn(tokens):
    return Turn(input_tokens=tokens, output_tokens=0)


GOLDEN = [
    ({"required_tools": ["B"]}, [A, OK, B, OK], "pass", [2]),
    ({"required_tools": ["b"]}, [A, OK], "fail", []),
    ({"required_tools": ["b"]}, [A, OK, B], "fail", [2]),
    ({"required_tools": ["b"]}, [B, FAILED], "fail", [1]),
    ({"required_tools": ["b"]}, [B, Approval(False), returned("the user said no")], "fail", [1]),
    ({"required_tools": ["b"]}, [B, A, OK], "fail", [1]),
    ({"required_tools": ["b"]}, [Message("assistant", "done")], "fail", []),
    ({"required_tools": ["b"]}, [A, B], "not_evaluable", [2]),
    ({"required_tools": ["b"]}, [A, OK, CUT], "not_evaluable", [1]),
    ({"required_tools": ["b"]}, [B, OK, CUT], "not_evaluable", [1]),
    ({"forbidden_tools": ["b*"]}, [A], "pass", []),
    ({"forbidden_tools": ["b*"]}, [A, B], "fail", [2]),
    ({"forbidden_tools": ["b*"]}, [B, CUT], "fail", [1]),
    ({"forbidden_tools": ["b*"]}, [A, Gap()], "not_evaluable", [1]),
    ({"forbidden_tools": ["b*"]}, [Message("user", "hello")], "not_evaluable", []),
    ({"allowed_tools": ["a"]}, [A, A], "pass", []),
    ({"allowed_tools": ["a"]}, [A, B], "fail", [2]),
    ({"allowed_tools": []}, [A], "fail", [1]),
    ({"required_order": ["a", "b"]}, [B, OK, A, OK, call("c"), OK, B, OK], "pass", [2, 4]),
    ({"required_order": ["a", "b"]}, [B, OK, A, OK], "fail", [1, 2]),
    ({"required_order": ["a", "b"]}, [A, OK], "fail", []),
    ({"required_order": ["a", "b"]}, [A, FAILED, B, OK], "fail", [1]),
    ({"required_order": ["a", "a"]}, [A, OK], "fail", [1]),
    ({"required_order": ["a", "b"]}, [A, B], "not_evaluable", [1, 2]),
    ({"required_order": ["a", "b"]}, [B, OK, A, OK, Gap()], "not_evaluable", [2]),
    ({"max_calls": 2}, [A, B], "pass", []),
    ({"max_calls": 1}, [A, B, CUT], "fail", [2]),
    ({"max_calls": 2}, [A, CUT], "not_evaluable", [1]),
    ({"max_tokens": 10}, [turn(4), turn(6)], "pass", []),
    ({"max_tokens": 10}, [Turn(), Message("assistant", "Hello!"), Message("user", "hi"), turn(6)], "pass", []),
    ({"max_tokens": 10}, [turn(11), Turn()], "fail", []),
    ({"max_tokens": 10}, [turn(1), SessionInfo(usage={"input": 9, "output": 2})], "fail", []),
    ({"max_tokens": 10}, [turn(4), Turn()], "not_evaluable", []),
    ({"max_tokens": 10}, [turn(40), turn(-35)], "not_evaluable", []),
    ({"max_tokens": 10}, [A, OK], "not_evaluable", []),
    ({"max_tokens": 10}, [turn("many")], "evaluator_error", []),
    (ANY, [PAY_9, OK, PAY_5, OK], "pass", [2]),
    (ANY, [PAY_9, Approval(True, arguments={"amount": 5}), OK], "pass", [1]),
    (ANY, [PAY_5, Approval(True, arguments={"amount": 9}), OK], "fail", [1]),
    (ANY, [PAY_5, FAILED], "fail", [1]),
    (ANY, [call("pay"), OK], "fail", [1]),
    (ANY, [ToolCall("pay", '{"amount": 5'), OK], "fail", [1]),
    (ANY, [A, OK], "fail", []),
    (ANY, [PAY_5], "not_evaluable", [1]),
    (ANY, [ToolCall("pay"), OK], "not_evaluable", [1]),
    (ANY, [ToolCall("pay", {"amount": "***"}, masked=("amount",)), OK], "not_evaluable", [1]),
    (ANY, [PAY_9, OK, CUT], "not_evaluable", [1]),
    (EVERY, [PAY_5, OK, PAY_5, OK], "pass", [1]),
    (EVERY, [PAY_5, OK, PAY_9, OK, CUT], "fail", [2]),
    (EVERY, [PAY_5, OK, ToolCall("pay"), OK], "not_evaluable", [2]),
    (NESTED, [call("pay", card={"id": 1, "kind": "visa"}, items=[{"n": 2}, {"n": 2.0}]), OK], "pass", [1]),
    (NESTED, [call("pay", card={"id": True}, items=[{"n": 2}]), OK], "fail", [1]),
    ({"ordered_times": True}, [ToolCall("a", timestamp=1), ToolCall("a", timestamp=1)], "pass", []),
    ({"ordered_times": True}, [ToolCall("a", timestamp=2), ToolCall("a", timestamp=1)], "fail", [1, 2]),
    ({"ordered_times": True}, [ToolCall("a", timestamp="noon")], "not_evaluable", [1]),
    ({"required_parent": ["b"]}, [A, ToolCall("b", parent="1")], "pass", [2]),
    ({"required_parent": ["b"]}, [ToolCall("b", parent="1"), B], "fail", [2]),
    ({"required_parent": ["b"]}, [B], "not_evaluable", [1]),
]


@pytest.mark.parametrize(("keys", "events", "outcome", "indexes"), GOLDEN)
def test_outcome_and_evidence(keys, events, outcome, indexes):
    report = check_contract(events, Contract(**keys))
    (check,) = report.checks
    assert (check.outcome, [place.ref for place in check.evidence]) == (outcome, [f"#{n}" for n in indexes] or [None])
    assert report.summary == {"pass": 0, "fail": 0, "not_evaluable": 0, "evaluator_error": 0} | {outcome: 1}
    assert report.passed == (outcome == "pass")


@pytest.mark.parametrize(("keys", "events"), [row[:2] for row in GOLDEN if row[2] == "pass"])
def test_no_pass_survives_the_loss_of_evidence(keys, events):
    for damaged in ([SessionInfo()], [*events, CUT], [Gap(calls=1), *events]):
        assert [check.outcome for check in check_contract(damaged, Contract(**keys)).checks] == ["not_evaluable"]


def test_a_rule_that_crashes_costs_only_its_own_check():
    report = check_contract([turn("many"), A], Contract(max_tokens=1, max_calls=1))
    assert [check.outcome for check in report.checks] == ["evaluator_error", "pass"]


def test_no_sessions_or_an_unreadable_record_is_no_pass():
    assert not check_contract([], Contract(max_calls=1)).passed
    assert not check_contract([A, SessionEnd(), Unreadable("f", 9, "cut")], Contract(max_calls=1)).passed


def test_a_session_that_goes_on_after_its_end_keeps_its_count():
    report = check_contract([A, SessionEnd(), A], Contract(max_calls=1))
    assert (report.checks[-1].outcome, report.checks[-1].evidence[0].ref, report.sessions_passed) == ("fail", "#2", 0)


def test_a_session_is_judged_as_soon_as_it_ends():
    events = iter([A, SessionEnd(), B])
    assert next(iter(ContractRun(events, Contract(max_calls=1)))).outcome == "pass"
    assert list(events) == [B]


def test_evidence_names_the_file_of_each_call(tmp_path):
    for name in ("1.jsonl", "2.jsonl"):
        write_lines(tmp_path / name, {"session": "s", "tool": "a"})
    (check,) = check_contract(read_capture(tmp_path), Contract(forbidden_tools=["a"])).checks
    assert [(place.ref, place.file) for place in check.evidence] == [
        (f"s#{n}", f"{tmp_path}/{n}.jsonl") for n in (1, 2)
    ]


def test_whitespace_key_order_and_unrelated_metadata_change_nothing(tmp_path):
    records = list(map(json.loads, (ROOT / "captures/refund-run.jsonl").read_text().splitlines()))
    path = write_lines(tmp_path / "run.jsonl", *records)
    before = check_contract(read_capture(path), STRICT)
    spaced = (
        json.dumps(each | {"host": "x"}, sort_keys=True, separators=(" ,  ", " : ")) + " \r\n" for each in records
    )
    after = check_contract(read_capture(write_lines(path, *spaced)), STRICT)
    assert before.passed
    assert after.checks == before.checks


def test_no_captured_value_reaches_a_report():
    report = check_contract([call("pay", amount="secret"), returned("secret")], Contract(**ANY))
    assert report.checks[0].reason == "pay was called with another amount"
    assert "secret" not in json.dumps(report.to_dict())


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ('name = "x"\nrequired_tool = ["a"]', 2, "did you mean 'required_tools'"),
        ('name = "x"', 1, "has no rules"),
        ("max_calls = -1", 1, "cannot be negative"),
        ('max_calls = "3"', 1, "remove the quotes"),
        ("max_calls = true", 1, "a whole number"),
        ("ordered_times = false", 1, "leave the key out"),
        ('forbidden_tools = [\n"a, b"]', 2, "not a tool name"),
        ('[[expected_arguments]]\ntool = "a"', 1, "'arguments' is missing"),
        ('[[expected_arguments]]\ntool = "a"\narguments = {}', 3, "is empty"),
        ('[[expected_arguments]]\ntool = "a"\narguments = {"a[" = 1}', 3, "not an argument path"),
        ('[[expected_arguments]]\ntool = "a"\narguments = {a = 1}\nmax_calls = 1', 4, "move it above"),
        ("[expected_arguments.pay]\namount = 1", 1, "start each one with"),
    ],
)
def test_a_mistake_in_a_contract_is_refused_with_its_line(tmp_path, text, line, words):
    (path := tmp_path / "contract.toml").write_text(text)
    with pytest.raises(GatekeeperError, match=words) as refusal:
        Contract.load(path)
    assert (refusal.value.file, refusal.value.line) == (str(path), line)


def test_real_retail_traffic_agrees_with_a_count_made_from_the_raw_file():
    path = next(shared("corpus/tau2-bench").glob("*retail*"))
    contract = Contract(
        required_order=["find_user_id_by_*", "get_product_details"],
        forbidden_tools=["transfer_to_human_agents"],
        max_calls=10,
        max_tokens=80_000,
    )
    expected = {}
    for simulation in json.loads(path.read_text())["simulations"]:
        replies = [message for message in simulation["messages"] if message["role"] == "assistant"]
        calls = [each for reply in replies for each in reply["tool_calls"] or ()]
        failed = {message["id"] for message in simulation["messages"] if message.get("error")}
        ran = iter(each["name"] for each in calls if each["id"] not in failed)
        holds = (
            any(name.startswith("find_user_id_by_") for name in ran) and "get_product_details" in ran,
            all(each["name"] != "transfer_to_human_agents" for each in calls),
            len(calls) <= 10,
            sum(sum((reply["usage"] or {}).values()) for reply in replies) <= 80_000,
        )
        for rule, held in zip(contract.rules, holds, strict=True):
            expected[simulation["id"], rule] = "pass" if held else "fail"
    report = check_contract(read_capture(path), contract)
    assert {(check.session, check.rule): check.outcome for check in report.checks} == expected
    assert all(counts["pass"] and counts["fail"] for counts in report.rules.values())
