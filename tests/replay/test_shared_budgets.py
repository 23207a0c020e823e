"""Callers, and budgets that all sessions share, over a capture."""

from decimal import Decimal
from random import Random

import pytest

from gatekeeper import PolicyError, ToolCall, check, compare, lint, read_capture, replay, run_examples
from gatekeeper._capture import ordering
from gatekeeper_gates._shared_tally import SharedTally
from gatekeeper_gates._tally import Charge, Tally
from tests.helpers import policy, policy_text, write_lines
from tests.review.witnesses import assert_replay_confirms
from tests.stores.shop import DAILY

HOUR = 3600


def refund(session, amount, hour, customer="ann"):
    call = {"session": session, "tool": "refund", "arguments": {"amount": amount}, "timestamp": hour and hour * HOUR}
    return [{"type": "session", "session": session, "caller": {"customer": customer}}, call][not customer :]


def actions(path, *gates, **options):
    return {row.ref: row.verdict.action for row in check(read_capture(path), policy(*gates), **options).verdicts}


@pytest.fixture
def logs(tmp_path, monkeypatch):
    """The files are not in the order of time."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "logs").mkdir()
    write_lines(tmp_path / "logs/1.jsonl", *refund("late", 300, 3), *refund("next-day", 300, 26))
    write_lines(tmp_path / "logs/2.jsonl", *refund("early", 300, 1), *refund("bob", 300, 2, "bob"))
    (tmp_path / "policy.toml").write_text(policy_text(DAILY))
    return tmp_path / "logs"


def test_calls_are_taken_by_time_across_files(logs):
    assert actions(logs, DAILY) == {"early#1": "allow", "bob#1": "allow", "late#1": "block", "next-day#1": "allow"}


def test_a_sequence_number_outweighs_the_time(tmp_path):
    records = [
        each | {"sequence": number} for name, number in (("a", 2), ("b", 1)) for each in refund(name, 300, 3 - number)
    ]
    assert actions(write_lines(tmp_path / "c", *records), DAILY) == {"b#1": "allow", "a#1": "block"}


@pytest.mark.parametrize("gate", [DAILY, {key: value for key, value in DAILY.items() if key != "window"}])
@pytest.mark.parametrize("unsure", [refund("x", 300, None), refund("x", 300, 1, None)], ids=["no time", "no caller"])
def test_a_call_that_cannot_be_placed_is_unknown_and_so_is_one_that_it_could_tip(tmp_path, gate, unsure):
    found = actions(write_lines(tmp_path / "c", *refund("a", 100, 2), *refund("b", 200, 3), *unsure), gate)
    assert found == {"x#1": "unknown", "a#1": "allow", "b#1": "unknown"}


def test_a_gap_leaves_other_sessions_in_doubt_for_one_window(tmp_path):
    records = [*refund("a", 1, 1), {"type": "gap", "session": "a"}, *refund("b", 1, 2, "bob"), *refund("c", 1, 26)]
    assert actions(write_lines(tmp_path / "c", *records), DAILY) == {"a#1": "allow", "b#1": "unknown", "c#1": "allow"}


def test_the_flag_gives_defaults_only(cli, logs):
    write_lines(logs / "3.jsonl", *refund("anonymous", 300, 2.5, None))
    ran = cli("check", "logs", "--policy", "policy.toml", "--caller", "customer=bob", "--format", "json")
    assert [row["ref"] for row in ran.json["verdicts"] if row["verdict"]["action"] != "allow"] == [
        "anonymous#1",
        "late#1",
    ]
    assert "--caller customer=bob" in cli("replay", "logs", "--candidate", "policy.toml", "--caller=customer=bob").out


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("replay --candidate", "1 of 4 calls changes"),
        ("check --policy", "stops 1 of 4 calls"),
        ("explain --call late#1 --policy", "earlier call early#1 refund"),
        ("coverage --policy", "1 of 1 gate fired"),
        ("sweep --gate daily --setting max_total --values 600 --policy", "600"),
    ],
)
def test_each_report_says_that_the_capture_starts_inside_a_window(cli, logs, command, said):
    shown = " ".join(cli(*command.split(), "policy.toml", "logs").out.split())
    assert said in shown
    assert "The capture starts inside the window of the shared budget daily: for 3 calls" in shown


def test_jobs_and_filters_change_no_verdict(cli, logs):
    command = ["replay", "logs", "--candidate", "policy.toml", "--format", "json"]
    assert len({cli(*command, "--jobs", jobs).out for jobs in (1, 2, 3)}) == 1
    assert [row["ref"] for row in cli(*command, "--session", "late").json["divergences"]] == ["late#1"]


def test_a_divergence_carries_over_to_the_sessions_of_its_key_alone(tmp_path):
    records = [*refund("a", 450, 1), *refund("b", 100, 2), *refund("c", 450, 3, "bob")]
    capture = read_capture(write_lines(tmp_path / "c", *records))
    rows = replay(capture, baseline=policy(DAILY), candidate=policy(DAILY | {"max_total": 400})).divergences
    assert [(row.ref, row.after_divergence) for row in rows] == [("a#1", False), ("b#1", True), ("c#1", False)]


def test_sorting_through_files_gives_the_same_order(monkeypatch):
    random = Random(0)
    calls = [ToolCall("t", id=str(at), session=str(at), timestamp=random.randrange(90)) for at in range(500)]
    monkeypatch.setattr(ordering, "_EVENTS_IN_MEMORY", 7)
    monkeypatch.setattr(ordering, "_MOST_RUNS", 3)
    assert list(ordering.in_decided_order(calls)) == sorted(calls, key=lambda call: call.timestamp)


@pytest.mark.parametrize("window", [None, 5, 60])
def test_both_tallies_agree_with_a_list_and_forget_what_has_left_the_window(window):
    random, shared, own, charges = Random(0), {}, {}, {}
    for now in range(1, 900):
        charge = Charge(now, Decimal(1), Decimal(random.randint(1, 9)), window and now, certain=True)
        charges[now] = charge, SharedTally(shared, window, "s").add(charge)
        Tally(own, "all", window).add(charge)
        if random.random() < 0.3 and (number := now - random.randrange(80)) in charges:
            SharedTally(shared, window, "s").revise(charges.pop(number)[1], certain=None)
            Tally(own, "all", window).revise(number, certain=None)
        total = sum(each.amount for each, _ in charges.values() if window is None or each.time > now - window)
        assert (
            SharedTally(shared, window, "s").spent(now).total
            == Tally(own, "all", window).spent(now).total
            == (total,) * 2
        )
    assert len(shared) <= 5
    assert window is None or len(own) <= 2 * window + 1


@pytest.mark.parametrize(
    ("expression", "caller", "action"),
    [
        ("caller.role != 'admin'", {"role": "admin"}, "allow"),
        ("caller.role != 'admin'", {"role": "agent"}, "block"),
        ("caller.role != 'admin'", {"tenant": "t"}, "unknown"),
        ("caller.role != 'admin'", None, "unknown"),
        ("caller.role != 'admin'", {"role": "\u2588" * 8}, "unknown"),
        ("has(caller.role) && caller.role == 'guest'", None, "allow"),
        ("!('role' in caller)", None, "block"),
        ("caller.limit < args.amount", {"limit": "10"}, "block"),
    ],
)
def test_conditions_read_the_caller(expression, caller, action):
    loaded = policy({"type": "cel", "expression": expression})
    assert check([ToolCall("pay", {"amount": 20})], loaded, caller=caller).verdicts[0].verdict.action == action
    assert loaded.session("s", caller=caller).check(ToolCall("pay", {"amount": 20})).action == action.replace(
        "unknown", "block"
    )


def test_a_released_definition_called_caller_still_wins():
    loaded = policy({"type": "cel", "expression": "caller == 'eve'"}, define={"caller": "args.name"})
    assert loaded.session(caller={"name": "ann"}).check(ToolCall("t", {"name": "eve"})).action == "block"


def test_the_sessions_of_a_policy_object_share_and_so_do_an_examples():
    calls = [{"session": name, "tool": "refund", "arguments": {"amount": 300}, "timestamp": 1} for name in "ab"]
    calls = [call | {"expect": action} for call, action in zip(calls, ("allow", "block"), strict=True)]
    loaded = policy(DAILY | {"examples": [{"caller": {"customer": "ann"}, "calls": calls}]})
    assert run_examples(loaded).failures == []
    sessions = [loaded.session(name, caller={"customer": "ann"}) for name in "ab"]
    assert [each.check(ToolCall("refund", {"amount": 300})).action for each in sessions] == ["allow", "block"]


@pytest.mark.parametrize(
    ("change", "said"),
    [({"amount": "args.n"}, "takes the place of 'arg'"), ({"key": "caler.id"}, "did you mean 'caller'")],
)
def test_a_mistake_in_a_budget_is_named(change, said):
    with pytest.raises(PolicyError, match=said):
        policy(DAILY | change)


@pytest.mark.parametrize(
    ("change", "hints"),
    [
        ({"arg": "refund"}, ["write amount = 'refund'"]),
        ({"per": "caller.id"}, ["write key = 'caller.id'"]),
        ({"arg": "n"}, []),
    ],
)
def test_lint_finds_cel_where_a_path_belongs(change, hints):
    gate = {"type": "budget", "arg": "amount", "max_total": 5} | change
    found = lint(policy(gate, define={"refund": "args.price * 2", "n": "int(args.n)"})).findings
    assert [each.hint for each in found] == hints


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"max_total": 400}, ("no", "yes")),
        ({"window": "1h"}, ("yes", "no")),
        ({"scope": "session"}, ("yes", "no")),
        ({"key": "caller.tenant"}, ("yes", "yes")),
    ],
)
def test_compare(change, expected):
    baseline, candidate = policy(DAILY), policy(DAILY | change)
    compared = compare(baseline=baseline, candidate=candidate)
    assert (compared.loosens.answer, compared.tightens.answer) == expected
    assert_replay_confirms(compared, baseline, candidate)


def test_a_trace_gives_its_user_and_metadata_as_the_caller(tmp_path):
    def spans(trace, user):
        about = {"session.id": "s", "user.id": user, "metadata": '{"tenant": "t", "reward": 1, "langgraph_step": 2}'}
        kinds = [about | {"openinference.span.kind": "AGENT"}, {"openinference.span.kind": "TOOL", "tool.name": "t"}]
        ids = [{"traceId": trace * 32, "spanId": f"{at}" * 16, "parentSpanId": f"{at - 1}" * 16} for at in (1, 2)]
        return [each | {"name": "step", "attributes": kind} for each, kind in zip(ids, kinds, strict=True)]

    capture = write_lines(tmp_path / "spans.jsonl", *spans("a", "ann"), *spans("b", "bob"))
    gate = {"type": "cel", "expression": "caller != {'user_id': 'ann', 'tenant': 't'}"}
    assert actions(capture, gate) == {"s#1": "allow", "s#2": "block"}


@pytest.mark.parametrize(
    ("change", "refills"),
    [({"id": "other"}, True), ({"window": "7d"}, True), ({"window": "1h"}, False), ({"max_total": 400}, False)],
)
def test_a_proof_says_when_a_store_would_start_the_tally_afresh(change, refills):
    assumed = " ".join(compare(baseline=policy(DAILY), candidate=policy(DAILY | change)).assumptions)
    assert ("deploying this refills it" in assumed) == refills


def test_lint_notes_a_tally_with_no_id_and_a_path_that_looks_like_cel():
    unnamed = {key: value for key, value in DAILY.items() if key != "id"} | {"arg": "args.amount"}
    assert [each.code for each in lint(policy(unnamed)).notes] == ["path-is-expression", "unnamed-tally"]
    assert lint(policy(DAILY)).notes == []
