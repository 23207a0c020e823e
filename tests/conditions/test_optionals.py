"""An optional may be passed around, but only its value can be compared, added or used as a key."""

import pytest

from tests.helpers import call, policy, verdicts

ORDER = call(a=1, text="5", items=[{"n": 1}, {"m": 2}])


def judged(expression):
    return verdicts(policy({"type": "cel", "expression": expression}), ORDER)[0]


@pytest.mark.parametrize(
    "expression",
    [
        "size(args.items.map(i, args.items.filter(j, has(j.m))[?0]).map(o, o.hasValue(), o.value())) == 2",
        "args.items.map(i, {'n': i.?n}).exists(e, e.n.orValue(0) == 1)",
        "args.items.map(i, [i.?n, i.?m]).all(l, l.exists(o, o.hasValue()))",
        "args.items.map(i, i.?n).map(o, {'k': o}).exists(e, args.items.all(i, e.k.hasValue()))",
        "args.items.map(i, {?'n': i.?n}).exists(e, e.?n.orValue(0) == args.a)",
        "cel.bind(o, args.?text, o.value() == 5)",
        "cel.bind(e, {'o': dyn(args.?a), 'text': args.text}, e.text == 5)",
        "cel.bind(o, args.items.first(), o.?n.orValue(0) == 1)",
        "sum(args.items.map(i, i.?n.orValue(0))) == 1",
        "sum([?args.?a, ?args.?b]) == 1",
        "args.?a.optMap(a, [a]).orValue([]) == [1]",
        "size(args.items.map(i, i.?n).distinct()) == 2",
    ],
)
def test_an_optional_may_pass_through_names_lists_and_maps(expression):
    verdict = judged(expression)
    assert (verdict.action, verdict.error) == ("block", False)


@pytest.mark.parametrize(
    "expression",
    [
        "cel.bind(o, dyn(args.?a), o == 1)",
        "dyn({'k': args.?a}) == args.items",
        "sum(args.items.map(i, i.?n)) > 0",
        "size(decoded({'k': args.?a})) > 0",
        "args.items.map(i, dyn(i.?n)).exists(o, o in args.items)",
        "args.items.map(i, dyn(i.?n)).exists(o, args.items[o] == 1)",
        "args.items.map(i, dyn([i.?n])).exists(l, size(l + args.items) > 1)",
    ],
)
def test_an_optional_used_as_a_value_is_an_error(expression):
    verdict = judged(expression)
    assert (verdict.action, verdict.error) == ("block", True)
    assert "orValue()" in verdict.reason
