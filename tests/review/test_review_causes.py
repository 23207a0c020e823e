import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gatekeeper import Policy, replay, review
from gatekeeper._replay.comparison import RowGroup
from gatekeeper._review.edits import diff_of
from tests.helpers import call, policy, policy_text, returned


def limit(most, **more):
    return {"type": "argument_limit", "arg": "amount", "max": most, **more}


def clamp(most, **more):
    return {"type": "clamp", "arg": "amount", "max": most, **more}


def forbid(tool, **more):
    return {"type": "forbidden_tool", "tools": tool, **more}


def budget(most, **more):
    return {"type": "budget", "arg": "amount", "max_total": most, **more}


@pytest.fixture
def causes(tmp_path):
    def run(before, after, *events):
        for name, text in (("old", before), ("new", after)):
            (tmp_path / f"{name}.toml").write_text(text if isinstance(text, str) else policy_text(*text))
        old, new = (Policy.load(tmp_path / f"{name}.toml") for name in ("old", "new"))
        found = review(events or [call("pay", amount=9)], baseline=old, candidate=new)
        return [cause.describe() for cause in found.causes.values()]

    return run


@pytest.mark.parametrize(
    ("before", "after", "cause"),
    [
        ([], [limit(5)], "Gate argument_limit-1 was added (new.toml:1)."),
        ([limit(5)], [], "Gate argument_limit-1 was removed (was at old.toml:1)."),
        ([limit(10)], [limit(5, message="No.")], "Gate argument_limit-1: max changed from 10 to 5 (new.toml:4)."),
        (
            [limit(5, tools="mail")],
            [limit(4, tools=["mail", "pay"])],
            'Gate argument_limit-1: tools changed from ["mail"] to ["mail", "pay"] (new.toml:5).',
        ),
        (
            [limit(5)],
            [limit(5, mode="observe")],
            'Gate argument_limit-1: mode changed from "enforce" to "observe" (new.toml:5).',
        ),
        (
            policy_text(limit(5), mode="observe"),
            policy_text(limit(4), mode="enforce"),
            'The policy: mode changed from "observe" to "enforce" (new.toml:1).',
        ),
        (
            [clamp(5), limit(4)],
            policy_text(clamp(5), limit(4), after_mutate="recheck"),
            "Gate argument_limit-1 is unchanged. What changed before it: "
            'the policy: after_mutate changed from "stop" to "recheck" (new.toml:1).',
        ),
        (
            [clamp(5), limit(6), forbid("mail")],
            [limit(6)],
            "Gate argument_limit-1 is unchanged. What changed before it: gate clamp-1 was removed (was at old.toml:1).",
        ),
        (
            [clamp(5), limit(7)],
            [limit(6)],
            "One or more of: gate argument_limit-1: max changed from 7 to 6 (new.toml:4); "
            "gate clamp-1 was removed (was at old.toml:1).",
        ),
        (
            [forbid("a"), forbid("b"), limit(6), clamp(5)],
            [clamp(5), forbid("a"), forbid("b"), limit(6)],
            "Gate argument_limit-1 is unchanged. What changed before it: "
            "gate clamp-1 moved from position 4 to 1 (new.toml:1).",
        ),
        (
            [forbid("a"), forbid("b")],
            [forbid("pay"), forbid("a"), forbid("b")],
            "Gate forbidden_tool-1 was added (new.toml:1).",
        ),
        (
            [limit(1, tools="mail"), limit(10, tools="pay")],
            [limit(5, tools="pay")],
            "Gate argument_limit-1: max changed from 10 to 5 (new.toml:4).",
        ),
        (
            policy_text(forbid("pay", when="large"), define={"large": "args.amount > 10", "idle": "true"}),
            policy_text(forbid("pay", when="large"), define={"large": "args.amount > 5", "idle": "false"}),
            'Definition large changed from "args.amount > 10" to "args.amount > 5" (new.toml:1).',
        ),
    ],
)
def test_the_edit_behind_a_group(causes, before, after, cause):
    assert causes(before, after) == [cause]


def test_a_changed_fact(causes):
    def text(tool):
        return policy_text(
            forbid("pay", when='!("a" in facts.order)'), fact=[{"name": "order", "tools": [tool], "key": "id"}]
        )

    assert causes(text("get"), text("find"), call("get", id="a"), returned({}), call("pay")) == [
        'Fact order: tools changed from ["get"] to ["find"] (new.toml:1).'
    ]


def test_a_gate_that_remembers_points_to_the_edit_that_changed_its_history(causes):
    before = [limit(8, tools="pay"), budget(10, tools="pay"), forbid("mail")]
    after = [limit(9, tools="pay"), budget(10, tools="pay")]
    assert causes(before, after, call("pay", amount=9), call("pay", amount=2))[1] == (
        "Gate budget-1 is unchanged. What changed before it: "
        "gate argument_limit-1: max changed from 8 to 9 (new.toml:4)."
    )


def test_a_long_list_is_told_by_what_it_gained_and_lost(causes):
    names = [f"tool_{number}" for number in range(30)]
    assert causes([forbid([*names, "mail"])], [forbid([*names, "pay"])]) == [
        'Gate forbidden_tool-1: tools gained "pay" and lost "mail" (new.toml:3).'
    ]


def test_a_recording_has_no_edits():
    found = review([call()], baseline="recorded", candidate=policy())
    assert (found.edits, found.to_dict()["groups"][0]["cause"]) == ([], None)


def versions(make):
    scope = st.fixed_dictionaries({"tools": st.sampled_from(["pay", "mail", "*"])}, optional={"action": st.just("ask")})
    gate = st.builds(lambda most, more: make(most, **more), st.sampled_from([3, 6, 12]), scope)
    return st.tuples(st.none() | gate, st.none() | gate) | gate.map(lambda same: (same, same))


@settings(max_examples=60)
@given(
    st.lists(st.sampled_from([limit, clamp, budget]).flatmap(versions), min_size=1, max_size=4),
    st.lists(st.builds(call, st.sampled_from(["pay", "mail"]), amount=st.sampled_from([2, 5, 9])), max_size=5),
    st.sampled_from(["stop", "recheck"]),
)
def test_with_the_named_gates_put_back_a_first_divergence_is_gone(gates, events, after_mutate):
    def built(side_of):
        chosen = ((f"g{at}", pair[side_of(f"g{at}")]) for at, pair in enumerate(gates))
        return policy(*(gate | {"id": name} for name, gate in chosen if gate), after_mutate=after_mutate)

    def group_of(row):
        return RowGroup(row.change, row.cause.gate, row.tool, row.baseline.action, row.candidate.action)

    old = built(lambda _: 0)
    found = review(events, baseline=old, candidate=built(lambda _: 1))
    assert all(cause.edits for cause in found.causes.values())
    for row in found.comparison.divergences[:1]:
        named = {edit.name for edit in found.causes[group_of(row)].edits}
        again = replay(events, baseline=old, candidate=built(lambda name, named=named: int(name not in named)))
        first = [(each.ref, group_of(each)) for each in again.divergences[:1]]
        assert first != [(row.ref, group_of(row))]


@pytest.mark.parametrize("second", ["pay", "mail"])
def test_a_removed_gate_that_remembers_is_no_certain_cause_after_a_divergence(second):
    storm = {"type": "block_storm", "id": "storm", "max": 1}
    old, new = policy(storm, limit(500, id="cap", tools="pay")), policy(limit(1000, id="cap", tools="pay"))
    found = review([call("pay", amount=900), call(second, amount=900)], baseline=old, candidate=new)
    named = [(cause.certain, cause.sure, [edit.name for edit in cause.edits]) for cause in found.causes.values()]
    assert named == [(True, 1, ["cap"]), (False, 0, ["storm", "cap"])]


@pytest.mark.parametrize("swap", [False, True])
@pytest.mark.parametrize(
    ("strict", "lax", "named"),
    [
        ([limit(5, id="a"), limit(6, id="b")], [limit(10, id="a"), limit(11, id="b")], ["a", "b"]),
        ([limit(5, id="a"), limit(6, id="b")], [], ["a", "b"]),
        ([limit(5, id="a", action="ask"), limit(6, id="b")], [], ["b", "a"]),
        ([limit(20, id="a"), limit(6, id="b")], [], ["b"]),
        ([limit(5, id="a", action="ask"), limit(20, id="b")], [], ["a"]),
        ([limit(5, id="a")], [limit(10, id="b", tools="pay")], ["a", "b"]),
    ],
)
def test_edits_to_gates_that_may_also_object_are_named(strict, lax, named, swap):
    old, new = (lax, strict) if swap else (strict, lax)
    (cause,) = review([call("pay", amount=9)], baseline=policy(*old), candidate=policy(*new)).causes.values()
    assert ([edit.name for edit in cause.edits], cause.certain) == (named, len(named) == 1)
    assert ("May also have a part: gate" in cause.describe()) != cause.certain


def test_a_gate_that_is_renamed_and_raised(causes):
    (cause,) = causes([limit(5, id="cap")], [limit(10, id="ceiling")])
    assert cause == "Gate cap is now ceiling. Gate ceiling: max changed from 5 to 10 (new.toml:4)."


@pytest.mark.parametrize(
    ("added", "amounts", "certain"),
    [
        ({"type": "budget", "max_calls": 2}, [1, 1, 1, 1], True),
        ({"type": "budget", "max_calls": 2}, [1, 6, 1, 1], True),
        (budget(10), [5, 5, 6, 4], True),
        # Without the limit, 6 would have been spent, the second 5 stopped, and the 3 allowed.
        (budget(10), [6, 5, 5, 3], False),
    ],
)
def test_one_edit_is_named_where_the_chain_rules_out_the_other(added, amounts, certain):
    found = review([call(amount=each) for each in amounts], candidate=policy(limit(5), added | {"id": "new"}))
    (cause,) = (cause for group, cause in found.causes.items() if group.gate == "new")
    assert (cause.certain, len(cause.edits)) == (certain, 1 if certain else 2)


@settings(max_examples=150)
@given(
    st.sampled_from([budget(10), {"type": "budget", "max_calls": 2}]),
    st.sampled_from([limit(5), clamp(4), limit(5, action="ask"), budget(12), {"type": "repeat", "max": 1}]),
    st.lists(st.builds(call, amount=st.integers(1, 7)), min_size=3, max_size=7),
)
def test_a_gate_that_is_named_alone_stops_those_calls_alone(added, other, events):
    alone = {row.ref for row in replay(events, candidate=policy(added)).divergences}
    found = review(events, candidate=policy(other, added | {"id": "new"}))
    rows = [row for row in found.comparison.divergences if row.cause.gate == "new" and found.causes[row.group].certain]
    assert {row.ref for row in rows} <= alone


def test_a_pattern_keeps_its_backslashes_but_an_accepted_edit_its_words(causes):
    before, after = ({"type": "argument_pattern", "arg": "amount", "pattern": each} for each in (r"\s", r"\d"))
    assert r"pattern changed from '\s' to '\d'" in causes([before], [after])[0]
    diff = diff_of(policy(before), policy(after))
    assert diff.key_of(diff.edits[0]).edit.endswith(r'from "\\s" to "\\d"')
