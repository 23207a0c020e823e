"""The gate itself. The language is tested in tests/conditions."""

from tests.helpers import actions, call, policy, verdicts


def test_it_objects_when_the_expression_is_true_and_says_which():
    loaded = policy({"type": "cel", "expression": "args.amount >\n  500"})
    stopped, passed = verdicts(loaded, call(amount=501), call(amount=500))
    assert (stopped.action, stopped.reason, passed.action) == ("block", "args.amount > 500 is true", "allow")
    link = passed.provenance.contributing[0]
    assert (link.rule, link.threshold, link.actual) == ("cel.expression", 500, 500)


def test_a_long_expression_is_left_to_the_chain():
    expression = " || ".join(f"args.amount == {number}" for number in range(20))
    (verdict,) = verdicts(policy({"type": "cel", "expression": expression}), call(amount=3))
    assert (verdict.reason, verdict.provenance.evidence) == ("the expression is true", (expression,))


def test_when_guards_the_expression_and_an_error_blocks_a_gate_that_asks():
    gate = {"type": "cel", "expression": "args.amount > 500", "action": "ask"}
    assert actions(policy(gate), call(amount=501), call()) == ["ask", "block"]
    assert actions(policy(gate | {"when": "has(args.amount)"}), call(amount=501), call()) == ["ask", "allow"]
