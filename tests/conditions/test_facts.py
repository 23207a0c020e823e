"""Facts: what earlier calls returned, and what a gate says when that is not to be had."""

import json
import pickle
from datetime import date

import pytest

from gatekeeper import Approval, Policy, PolicyError, Session, ToolCall, ToolResult, check
from gatekeeper._engine.mode import SessionMode
from gatekeeper._engine.policy import compiled_of, policy_from_spec
from gatekeeper._engine.store import MemoryStore
from gatekeeper._policy.spec import PolicySpec
from gatekeeper.plugin import Gap
from gatekeeper_gates.cel import Cel
from tests.conditions.withholding import Withhold
from tests.helpers import actions, call, load, policy, returned, verdicts

ORDER = {"name": "order", "tools": ["get", "update"], "key": "id"}
NOT_PENDING = "facts.order[args.id].status != 'pending'"
PENDING, SENT = '{"status": "pending"}', '{"status": "sent"}'


def guarded(expression=NOT_PENDING, /, **fact):
    fact = {key: value for key, value in (ORDER | fact).items() if value is not None}
    return policy({"type": "cel", "tools": "cancel", "expression": expression}, fact=[fact])


def got(id, result, **fields):
    return call("get", id=id), returned(result, **fields)


def cancelling(loaded, *events, id="A"):
    return verdicts(loaded, *events, call("cancel", id=id))[-1]


@pytest.mark.parametrize(
    ("events", "action", "reason", "known"),
    [
        (got("A", PENDING), "allow", "no gate objects", "block"),
        ((*got("A", PENDING), *got("B", SENT)), "allow", "no gate objects", "block"),
        ((*got("A", PENDING), call("update", id="A"), returned(SENT)), "block", "is true", "block"),
        ((*got("A", PENDING), *got("A", SENT, error=True)), "allow", "no gate objects", "block"),
        (got("B", PENDING), "block", "facts.order[args.id] was never fetched", "allow"),
        (got("A", PENDING, error=True), "block", "never fetched", "allow"),
        ((*got("A", PENDING), *got("A", "Sorry")), "block", "could not be decoded", "block"),
        ((call("get", id="A"), ToolResult()), "unknown", "not recorded", "block"),
        (got("A", PENDING, masked=True), "unknown", "masked", "block"),
        ((*got("A", PENDING), call("update", id="A")), "unknown", "outcome is unknown", "unknown"),
        ((*got("A", PENDING), ToolCall("update"), returned(SENT)), "unknown", "outcome is unknown", "block"),
        ((*got("A", PENDING), Gap()), "unknown", "lost", "block"),
        ((Gap(),), "unknown", "lost", "unknown"),
        ((Gap(), *got("A", PENDING)), "allow", "no gate objects", "block"),
    ],
)
def test_a_fact_is_the_latest_successful_result_for_its_key(events, action, reason, known):
    verdict = cancelling(guarded(), *events)
    assert (verdict.action, verdict.error) == (action, False)
    assert reason in verdict.reason
    assert cancelling(guarded("args.id in facts.order"), *events).action == known
    assert cancelling(guarded("has(facts.order.A)"), *events).action == known


@pytest.mark.parametrize("update", [ToolCall("update", {"id": "A"}, id="slow"), ToolCall("update", id="slow")])
def test_a_late_failure_takes_back_the_doubt(update):
    events = [*got("A", PENDING), update, call("other"), returned("no", id="slow", error=True)]
    assert cancelling(guarded(), *events).action == "allow"


def test_never_fetched_takes_the_gates_action_in_when_too():
    asking = policy({"type": "forbidden_tool", "tools": "cancel", "when": NOT_PENDING, "action": "ask"}, fact=[ORDER])
    verdict = cancelling(asking)
    assert (verdict.action, verdict.reason) == ("ask", "facts.order[args.id] was never fetched")
    assert verdict.provenance.contributing[0].contributing[0].outcome == "never_fetched"
    assert cancelling(asking, *got("A", PENDING)).action == "allow"


def test_a_fact_that_is_not_needed_need_not_be_fetched():
    assert cancelling(guarded(f"{NOT_PENDING} && args.id == 'B'")).action == "allow"
    assert cancelling(guarded("facts.order[?args.id].status.orValue('pending') != 'pending'")).action == "allow"


def test_a_withheld_result_is_no_fact():
    withholding = Policy([Cel(tools="cancel", expression=NOT_PENDING), Withhold()], facts=[ORDER])
    verdict = cancelling(withholding, *got("A", PENDING))
    assert (verdict.action, verdict.provenance.rule) == ("block", "cel.withheld")


def test_the_chain_names_the_call_that_was_used_and_none_of_its_text():
    verdict = cancelling(guarded(), *got("hunter2", PENDING), *got("hunter2", SENT), *got("B", SENT), id="hunter2")
    assert [link.call for link in verdict.provenance.contributing[0].contributing] == [2]
    assert not any(text in json.dumps(verdict.to_dict()) for text in ("hunter2", "sent"))


@pytest.mark.parametrize(
    ("fact", "result", "expression"),
    [
        ({"decode": "yaml"}, "due: 2024-05-01", "facts.order[args.id].due == '2024-05-01'"),
        ({"decode": "python"}, "{'paid': True}", "facts.order[args.id].paid"),
        ({"decode": "text"}, "sent", "facts.order[args.id] == 'sent'"),
        ({}, {"due": date(2024, 5, 1)}, "facts['order'][args.id].due == '2024-05-01'"),
        ({"key": None}, SENT, "has(facts.order) && facts.order.status == 'sent'"),
        ({"key": ["id", "day"]}, SENT, "facts.order[[args.id, 'Mon']].status == 'sent'"),
        ({"key": None, "result_key": "ref"}, '{"ref": "R", "n": 1}', "facts.order['R'].n == 1"),
        (
            {"key": None, "result_key": "n", "each": "rows"},
            '{"rows": [[{"n": 1}], {"n": 2}]}',
            "size(facts.order) == 2",
        ),
        ({"holds": "arguments"}, "done", "facts.order[args.id].day == 'Mon'"),
        ({}, SENT, "facts.order.exists(id, facts.order[id].status == 'sent')"),
    ],
)
def test_kinds_of_fact_keep_plain_json(fact, result, expression):
    store = MemoryStore()
    compiled = compiled_of(guarded(expression, **fact))
    session = Session(compiled, "", SessionMode(), store)
    session.check(call("get", id=7, day="Mon"))
    session.record_result(returned(result))
    assert session.check(call("cancel", id="7")).provenance.rule == "cel.expression"
    assert session.check(call("cancel", id=7.0)).action == "block"
    (state,) = (store.state(owner) for owner in compiled.enforced.listeners)
    assert json.loads(json.dumps(state)) == state


def test_a_look_up_does_not_go_through_the_other_keys():
    class Unlistable(dict):
        def __iter__(self):
            raise AssertionError

        keys = values = items = __iter__

    compiled, store = compiled_of(guarded(f"args.id in facts.order && {NOT_PENDING}")), MemoryStore()
    store._states = {owner: Unlistable() for owner in compiled.enforced.listeners}
    session = Session(compiled, "", SessionMode(), store)
    session.check(call("get", id="A"))
    session.record_result(returned(SENT))
    assert session.check(call("cancel", id="A")).provenance.rule == "cel.expression"


def test_facts_merge_by_name_through_extends():
    base = f'[[fact]]\nname = "order"\ntools = "get"\nkey = "id"\n[[gate]]\ntype = "cel"\ntools = "cancel"\nexpression = "{NOT_PENDING}"'  # noqa: E501
    child = load(
        'extends = "base.toml"\n[[fact]]\nname = "order"\ntools = "get"\nkey = "id"\ndecode = "yaml"', base=base
    )
    assert cancelling(child, *got("A", "status: pending")).action == "allow"
    assert cancelling(load('extends = "base.toml"', base=base), *got("A", "status: pending")).action == "block"


def test_a_fact_counts_in_the_fingerprint_and_in_the_behaviour_of_gates_that_use_it():
    def identity(loaded):
        return loaded.fingerprint, compiled_of(loaded).gates[0].behaviour

    assert identity(guarded(tools="get")) == identity(guarded(tools=["get"], decode="json"))
    assert all(one != other for one, other in zip(identity(guarded()), identity(guarded(decode="yaml")), strict=True))
    assert identity(guarded("true"))[1] == identity(guarded("true", decode="yaml"))[1]


def test_facts_can_be_given_in_code_and_travel_with_the_policy():
    built = Policy([Cel(tools="cancel", expression="late")], facts=[ORDER], define={"late": NOT_PENDING})
    plain = json.loads(json.dumps(compiled_of(built).spec.to_plain()))
    for each in (built, policy_from_spec(PolicySpec.from_plain(plain)), pickle.loads(pickle.dumps(built))):
        assert each.fingerprint == built.fingerprint
        assert actions(each, *got("A", PENDING), call("cancel", id="A"), call("cancel", id="B"))[1:] == [
            "allow",
            "block",
        ]


@pytest.mark.parametrize(
    ("lines", "line", "words"),
    [
        ("name = 'a'\ntools = 't'\ndecode = 'jsn'", 4, "did you mean 'json'"),
        ("name = 'a'\ntools = 't'\nkeys = 'id'", 4, "did you mean 'key'"),
        ("name = 'a'\ntools = 't'\nkey = 'a..b'", 4, "not an argument path"),
        ("name = 'a'\ntools = 't'\nkey = 'a'\nresult_key = 'b'", 5, "not both"),
        ("name = 'a'\ntools = 't'\neach = 'a'", 4, "needs 'result_key'"),
        ("name = 'a-b'\ntools = 't'", 2, "cannot be a name"),
        ("name = 'a'\ntools = []", 3, "names no tool"),
        ("name = 'a'", 1, "'tools' is missing"),
        ("name = 'a'\ntools = 't'\n[[fact]]\nname = 'a'\ntools = 'u'", 5, "declared twice"),
        ("name = 'order'\ntools = 't'\n[[gate]]\ntype = 'cel'\nexpression = 'facts.ordr.x'", 6, "did you mean 'order'"),
        ("name = 'a'\ntools = 't'\nkey = ['x', 'y']\n[[gate]]\ntype = 'cel'\nexpression = 'facts.a[1]'", 7, "2 parts"),
    ],
)
def test_a_mistake_is_refused_with_its_line(lines, line, words):
    with pytest.raises(PolicyError, match=words) as refused:
        load(f"[[fact]]\n{lines}\n")
    assert refused.value.line == line


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("refusal", [Approval(False, id="2"), ToolResult(id="2", status="denied")])
def test_a_call_that_never_ran_leaves_a_doubt_whatever_else_its_turn_returned(refusal, order):
    turn = [ToolCall(tool, {"id": "A"}, id, turn=1) for tool, id in (("get", "1"), ("update", "2"))]
    outcomes = [refusal, ToolResult(PENDING, id="1")][::order]
    rows = check([*turn, *outcomes, ToolCall("cancel", {"id": "A"}, "3", turn=2)], guarded()).verdicts
    assert rows[-1].verdict.action == "unknown"
