import pytest

from gatekeeper import Policy, PolicyError
from gatekeeper._hosts.service.reloading import PolicyFiles
from tests.helpers import policy_text
from tests.hosts.service.serving import ASK, BUDGET, SHARED, eventually, in_process, policy_file

UNNAMED = {key: value for key, value in BUDGET.items() if key != "id"}


def changed(agent, file, *gates, **top):
    fingerprint = Policy.load(policy_file(file.parent, *gates, **top)).fingerprint
    eventually(lambda: agent.health() == {"status": "ok", "policy": fingerprint})


@pytest.mark.parametrize("store", ["memory", "sqlite"], indirect=True)
@pytest.mark.parametrize("budget", [BUDGET, SHARED, UNNAMED])
def test_a_changed_policy_refills_nothing_and_keeps_its_asks(tmp_path, store, budget):
    agent, ann = in_process(file := policy_file(tmp_path, budget, ASK), store=store), {"customer": "ann"}
    with agent.http:
        first, asked = agent.pay(100, "a", caller=ann), agent.pay(350, "b", caller=ann)
        changed(agent, file, {"type": "forbidden_tool", "tools": "rm"}, budget | {"max_total": 600}, ASK)
        assert agent.pay(100, "a", caller=ann) == first
        answered = agent.answer(asked["approval"]).json()
        assert (answered["action"], answered["policy"]) == ("allow", asked["policy"])
        assert agent.actions(151, 150, caller=ann) == ["block", "allow"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[[gate]\n", "policy.toml:1"),
        ("", "no gates"),
        (None, "no such file"),
        (policy_text({"type": "budget", "max_calls": 9}, UNNAMED), "'budget-1' would become 'budget-2'"),
        (policy_text(BUDGET | {"max_total": 400}), "'budget-1' would become 'budget'"),
        (policy_text(UNNAMED | {"scope": "shared"}), "would forget what it has seen"),
        (policy_text(UNNAMED | {"per": "order"}), "would forget what it has seen"),
    ],
)
def test_a_broken_policy_leaves_the_old_in_force_and_says_so(tmp_path, caplog, text, cause):
    agent = in_process(file := policy_file(tmp_path, UNNAMED))
    with agent.http:
        old = agent.pay(400)["policy"]
        file.unlink() if text is None else file.write_text(text)
        assert cause in eventually(lambda: agent.health().get("policy_error"))
        assert cause not in agent.http.get("/healthz").text
        assert eventually(lambda: "gatekeeper_policy_stale 1.0" in agent.http.get("/metrics").text)
        assert "the old one stays in force" in caplog.text
        assert [agent.pay(400)[key] for key in ("action", "policy")] == ["block", old]
        changed(agent, file, UNNAMED | {"max_total": 800})
        assert agent.actions(400, 1) == ["allow", "block"]


def test_a_change_to_a_policy_that_it_extends_is_picked_up(tmp_path):
    (base := tmp_path / "base.toml").write_text(policy_text(BUDGET))
    agent = in_process(policy_file(tmp_path, extends="base.toml"))
    with agent.http:
        base.write_text(policy_text(BUDGET | {"max_total": 5}))
        assert eventually(lambda: agent.pay(6, session="t")["provenance"]["threshold"] == 5)


@pytest.mark.parametrize("store", ["memory", "sqlite"], indirect=True)
def test_a_new_result_gate_judges_the_results_of_calls_under_way(tmp_path, store):
    agent = in_process(file := policy_file(tmp_path, ASK), store=store)
    with agent.http:
        assert [agent.pay(1, id)["action"] for id in "ab"] == ["allow"] * 2
        changed(agent, file, ASK, result_gate=[{"type": "size", "max": 5}])
        shown = [agent.send(type="result", id=id, result=text) for id, text in (("a", "ok"), ("b", "far too long"))]
        assert [(each["action"], each["gate"]) for each in shown] == [("allow", None), ("block", "size-1")]


@pytest.mark.parametrize("store", ["memory", "sqlite"], indirect=True)
@pytest.mark.parametrize("window", ["12h", "7d"])
def test_another_window_refills_no_shared_budget(tmp_path, store, window):
    agent, ann = in_process(file := policy_file(tmp_path, SHARED | {"window": "24h"}), store=store), {"customer": "ann"}
    with agent.http:
        assert agent.actions(400, caller=ann) == ["allow"]
        changed(agent, file, SHARED | {"window": window})
        assert agent.actions(101, 100, caller=ann) == ["block", "allow"]


TAINT = {"id": "t", "type": "taint", "sources": ["get"]}
SEQUENCE = {"id": "s", "type": "sequence", "not_after": ["get"]}
REPEAT = {"id": "r", "type": "repeat", "max": 1}
PAYING, MAILING = UNNAMED | {"tools": ["pay"]}, {"type": "budget", "tools": ["mail"], "max_calls": 9}


def with_fact(name):
    gate = {"id": "c", "type": "cel", "expression": f"facts.{name}[?args.id].hold.orValue(false)"}
    return policy_text(gate, fact=[{"name": name, "tools": ["get"], "key": "id"}])


def reload(tmp_path, old, new):
    (file := tmp_path / "policy.toml").write_text(old)
    files = PolicyFiles(str(file), None)
    file.write_text(new)
    return files.reload()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (policy_text(TAINT), policy_text(TAINT | {"min_length": 10})),
        (policy_text(SEQUENCE), policy_text(SEQUENCE | {"same": "id"})),
        (policy_text(REPEAT), policy_text(REPEAT | {"arg": "id"})),
        (policy_text(PAYING), policy_text(MAILING, PAYING | {"max_total": 400})),
        (policy_text(PAYING | {"id": "a"}), policy_text(PAYING | {"id": "b", "tools": ["pay", "credit"]})),
        (with_fact("order"), with_fact("record")),
    ],
)
def test_an_edit_that_would_lose_history_is_refused(tmp_path, old, new):
    with pytest.raises(PolicyError, match="forget what it"):
        reload(tmp_path, old, new)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ([TAINT], [TAINT | {"arg": "body"}]),
        ([SEQUENCE | {"same": "id"}], [SEQUENCE]),
        ([REPEAT], [REPEAT | {"max": 2}]),
        ([PAYING | {"id": "a"}, PAYING | {"id": "b"}], [PAYING | {"id": "b", "max_total": 9}]),
        ([PAYING | {"id": "a"}], [MAILING]),
    ],
)
def test_an_edit_that_keeps_history_or_drops_a_gate_is_taken(tmp_path, old, new):
    loaded = reload(tmp_path, policy_text(*old), policy_text(*new))
    assert loaded.enforced.fingerprint == Policy.load(tmp_path / "policy.toml").fingerprint
