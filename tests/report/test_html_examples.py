"""The examples that rows marked wrong become, pasted at the end of a policy."""

import tomllib

import pytest

from gatekeeper._evidence.slice import row_examples
from tests.helpers import policy_text, shared, write_lines
from tests.report.pages import PROPOSED, SUPPORT_REPLAY, TODAY, download

ONE_PAYMENT = {"id": "one", "type": "budget", "tools": ["pay"], "max_calls": 1}


def pay(**fields):
    return {"session": "s", "tool": "pay", "arguments": {"amount": 731}} | fields


def said(text):
    return {"session": "s", "type": "message", "role": "user", "text": text}


@pytest.fixture
def examples(visit, cli, tmp_path):
    """Runs a replay, marks every row wrong, and gives the file."""

    def of(*replay):
        page = visit(cli(*replay, "--format", "html").out)
        page.get_by_role("button", name="Mark these wrong").click()
        return download(page, "examples.toml", tmp_path).read_text()

    return of


@pytest.fixture
def pasted(cli, tmp_path):
    """Whether each pasted example passes under a policy, with the action and the gate."""

    def run(policy, text):
        (file := tmp_path / "pasted.toml").write_text(policy + text)
        (tested,) = cli("test", file, "--format", "json").json["policies"]
        own = tested["expectations"][-text.count("[[gate.examples]]\n") :]
        return [(each["passed"], each["verdict"]["action"], each["verdict"]["gate"]) for each in own]

    return run


@pytest.fixture
def case(tmp_path):
    def replay(records, candidate, baseline=""):
        (tmp_path / "new.toml").write_text(candidate)
        (tmp_path / "old.toml").write_text(baseline)
        capture = write_lines(tmp_path / "calls.jsonl", *records)
        return ["replay", capture, "--baseline", tmp_path / "old.toml", "--candidate", tmp_path / "new.toml"]

    return replay


@pytest.mark.parametrize("name", ["support", "airline"])
def test_every_example_fails_as_its_row_did_and_passes_under_the_baseline(examples, pasted, cli, name):
    replay, today, proposed = SUPPORT_REPLAY, TODAY, PROPOSED
    if name == "airline":
        today, proposed = shared("cases/airline/baseline.toml"), shared("cases/airline/candidate.toml")
        replay = [
            "replay",
            shared("corpus/tau-bench/gpt-4o-airline.json"),
            "--baseline",
            today,
            "--candidate",
            proposed,
        ]
    text, rows = examples(*replay, "--show-values"), cli(*replay, "--format", "json").json["divergences"]
    assert text.count("# Checked") == len(rows)
    for side, file in (("candidate", proposed), ("baseline", today)):
        wanted = [(side == "baseline", row[side]["action"], row[side]["gate"]) for row in rows]
        assert pasted(file.read_text(), text) == wanted


@pytest.mark.parametrize(
    ("gate", "records", "kept"),
    [
        (ONE_PAYMENT, [pay(tool="look"), pay(error=True, result="no"), pay(arguments={"to": None})], 2),
        (
            ONE_PAYMENT | {"action": "ask", "max_calls": 0, "when": "last_user_message != 'yes'"},
            [said("Hello"), said("Yeah, go ahead"), pay()],
            2,
        ),
        (
            ONE_PAYMENT | {"scope": "shared", "key": "caller.customer", "window": "24h"},
            [pay(session=name, caller={"customer": "C"}, timestamp=1e9 + at) for at, name in enumerate("ab")],
            2,
        ),
        (ONE_PAYMENT | {"max_calls": 40}, [pay()] * 41, 41),
        (ONE_PAYMENT, [pay(id=1, turn=1), pay(id=2, turn=1), {"session": "s", "type": "result", "id": 1}], 2),
        (ONE_PAYMENT, [pay(tool="look"), {"session": "s", "type": "gap"}, pay()], 2),
        ({"id": "one", "type": "pattern", "tools": ["pay"], "pattern": "key"}, [pay(result="a key")], 2),
    ],
    ids=["failed call and null", "message", "other session", "long history", "one turn", "gap", "result"],
)
def test_an_example_has_the_history_that_its_verdict_needs(examples, pasted, case, gate, records, kept):
    table = "result_gate" if gate["type"] == "pattern" else "gate"
    candidate = policy_text(gate).replace("[[gate]]", f"[[{table}]]")
    text = examples(*case(records, candidate), "--show-values")
    ((passed, _, decider),) = pasted(candidate, text)
    (example,) = tomllib.loads(candidate + text)["gate"][-1]["examples"]
    assert (passed, decider, len(example["calls"]), "# Checked" in text) == (False, "one", kept, True)


def test_a_candidate_with_no_gates_can_take_examples(examples, pasted, case):
    text = examples(*case([pay(), pay()], "", baseline=policy_text(ONE_PAYMENT)), "--show-values")
    assert pasted("", text) == [(False, "allow", None)]


def test_without_values_it_says_what_to_fill_in_and_cannot_pass_unfinished(examples, pasted, cli):
    text = examples(*SUPPORT_REPLAY)
    assert (text.count("# FILL IN each call's `arguments`"), text.count("# Checked")) == (4, 1)
    assert [passed for passed, _, _ in pasted(PROPOSED.read_text(), text)] == [False] * 5
    assert " arguments = " not in text


def test_an_example_that_could_not_be_checked_says_so(examples, case, monkeypatch):
    watched = policy_text({"type": "forbidden_tool", "tools": ["pay"], "mode": "observe"})
    replay = case([pay(), pay()], watched + policy_text(ONE_PAYMENT), baseline=watched)
    assert "# DOES NOT REPRODUCE" in examples(*replay, "--show-values")
    monkeypatch.setattr(row_examples, "_MOST_RECORDS_PLAYED", 1)
    text = examples(*case([pay()] * 3, policy_text(ONE_PAYMENT)), "--show-values")
    assert (text.count("# Checked"), text.count("# NOT CHECKED")) == (1, 1)


def assert_examples_follow_the_replay(cli, pasted, replay, corrected, text):
    """An example fails under a corrected policy exactly if its row is still there."""
    file = replay[-1].with_name("corrected.toml")
    file.write_text(corrected)
    rows = {row["ref"] for row in cli(*replay[:-1], file, "--format", "json").json["divergences"]}
    names = [each["name"] for each in tomllib.loads("[[gate]]\n" + text)["gate"][-1]["examples"]]
    assert [not passed for passed, _, _ in pasted(corrected, text)] == [name in rows for name in names]
    return len(rows.intersection(names))


def test_the_airlines_examples_fail_for_as_long_as_their_rows_are_blocked(examples, pasted, cli, tmp_path):
    candidate, file = shared("cases/airline/candidate.toml").read_text(), tmp_path / "candidate.toml"
    file.write_text(candidate)
    capture, baseline = shared("corpus/tau-bench/gpt-4o-airline.json"), shared("cases/airline/baseline.toml")
    replay = ["replay", capture, "--baseline", baseline, "--candidate", file]
    text = examples(*replay, "--show-values", "--gate", "two-changes")
    for limit in (3, 4):
        corrected = candidate.replace("max_calls = 2", f"max_calls = {limit}")
        assert assert_examples_follow_the_replay(cli, pasted, replay, corrected, text) > 0


@pytest.mark.parametrize("scope", ["session", "shared"])
@pytest.mark.parametrize("budget_first", [True, False])
def test_examples_keep_blocked_calls_and_what_other_gates_need(examples, pasted, case, cli, scope, budget_first):
    confirm = {"type": "cel", "tools": ["pay"], "expression": "last_user_message != 'yes' || !facts.bill[args.id].due"}
    fact = '[[fact]]\nname = "bill"\ntools = ["look"]\nkey = "id"\n'

    def limited(calls):
        gates = [ONE_PAYMENT | {"scope": scope, "window": "24h", "max_calls": calls}, confirm]
        return fact + policy_text(*(gates if budget_first else gates[::-1]))

    records = [
        record | {"session": f"s{at * (scope == 'shared')}", "timestamp": 1e9 + at}
        for at, answer in enumerate(["yes", "yes", "no", "yes", "yes"])
        for record in (
            pay(tool="look", arguments={"id": at}, result={"due": True}),
            said(answer),
            pay(arguments={"id": at}),
        )
    ]
    replay = case(records, limited(1), baseline=fact + policy_text(confirm))
    text = examples(*replay, "--show-values")
    left = [assert_examples_follow_the_replay(cli, pasted, replay, limited(calls), text) for calls in (1, 2, 3, 4)]
    assert (left, text.count("# Checked")) == ([3, 2, 1, 0], 3)


def test_an_example_that_lacks_history_for_its_size_says_so(examples, case, monkeypatch):
    monkeypatch.setattr(row_examples, "_MOST_STEPS_TRIED", 2)
    text = examples(*case([pay()] * 3, policy_text(ONE_PAYMENT)), "--show-values")
    assert (text.count("# Checked"), text.count("# SHORTENED")) == (1, 1)
