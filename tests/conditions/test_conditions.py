"""Conditions over one call: values as the tool sees them, chains, failures and mistakes at load."""

import json
import subprocess
import sys
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import PurePosixPath

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gatekeeper import Message, Policy, PolicyError, ToolCall
from gatekeeper.plugin import Gap
from tests.conditions.oracle import reference
from tests.conditions.withholding import Withhold
from tests.helpers import actions, call, load, policy, policy_text, returned, verdicts

NAN = float("nan")


def cel(expression, **top):
    return policy({"type": "cel", "expression": expression}, **top)


def judged(expression, *events, **top):
    return verdicts(cel(expression, **top), *events)[-1]


def value(expression, event):
    """True or False, or the rule that says why there is no value."""
    verdict = judged(expression, event)
    rule = verdict.provenance.rule.removeprefix("cel.")
    return False if verdict.action == "allow" else rule == "expression" or rule


@pytest.mark.parametrize(
    ("expression", "x", "expected"),
    [
        ("args.x > 100", 900, True),
        ("args.x > 100", "900", True),
        ("args.x > 100", "1_000", True),
        ("args.x > 100", "90", False),
        ("args.x > 100", 100.0, False),
        ("args.x > 100", 2**70, True),
        ("args.x > 100", Decimal("100.5"), True),
        *(("args.x > 100", x, "unusable") for x in (NAN, "NaN", "inf", True, "lots", None, [900], {})),
        ("args.x == 900", "900", True),
        ("args.x == 900", "9e2", True),
        ("args.x != 900", 900.0, False),
        ("args.x == 900", "$900", "unusable"),
        ("args.x == 900", None, False),
        ("args.x in [900, 901]", "900", True),
        ("900 in args.x", ["900"], True),
        ("args.x == '01234'", "01234", True),
        ("args.x == '01234'", "1234", False),
        ("args.x == '01234'", 1234, False),
        ("args.x == '1234'", 1234, True),
        ("args.x == true", "true", True),
        ("args.x == true", 0, False),
        ("args.x == true", "perhaps", "unusable"),
        ("args.x[0] > args.x[1]", ["1000", "900"], True),
        ("args.x[0] > args.x[1]", ["NaN", "900"], "unusable"),
        ("args.x[0] == args.x[1]", [2**70, 2**70 + 1], False),
        ("args.x[0] + args.x[1] > 100", ["0.0", "900"], True),
        ("args.x[0] + args.x[1] == 'ab'", ["a", "b"], True),
        ("args.x * 2 + 0.5 == 5.5", 2.5, True),
        ("args.x * 2 > 100", "60", True),
        ("args.x * 2 > 100", 2**70, True),
        ("args.x * 2 > 100", None, "unusable"),
        ("args.x % 50 == 0", 100.0, True),
        ("-args.x > 5", "-6", True),
        ("size(args.x) > 1.5", "ab", True),
        ("double(args.x) > 100.0", "NaN", "unusable"),
        ("math.greatest(args.x) > 100", [1, NAN], "unusable"),
        ("math.abs(args.x) > 100", "-900", True),
        ("sum(args.x) == 0.3 && args.x.sum() < 1", [0.1, "0.2"], True),
        ("sum(args.x) == 0", [], True),
        ("args.x < '2024-05-15'", "2024-05-14", True),
        ("args.x.exists(each, each.n > 1)", '[{"n": "2"}]', True),
        ("args.x.n == 2 && 'n' in args.x", '{"n": 2}', True),
        ("size(decoded(args.x)) == 1", '["abc"]', True),
        ("size(decoded(args.x)) == 1", ["abc"], True),
        ("args.x.contains('rm -rf')", "ls\0; rm -rf /", True),
        ("args.x == 'ls'", "ls\0; rm", False),
        ("args.x.contains('\\x00') && args.x.matches('[\\\\x00-\\\\x1f]') && size(args.x) == 3", "a\0b", True),
        ("args.x.exists(key, args.x[key] == 1)", {"a\0b": 1, "a": 2}, True),
        ("args.x.endsWith('rm')", "\ud800 rm", True),
        ("args.x == {'a': [1]}", OrderedDict(a=(1,)), True),
        ("args.x.startsWith('/etc')", PurePosixPath("/etc/hosts"), True),
        ("has(args.x)", None, False),
        ("has(args.y.z) || has(args.x.z)", "text", False),
        ("args.x / 2 == -3 && args.x % 2 == -1", -7, True),
        ("has(args.x.n) && args.x.n > 1", [{"n": 2}], "error"),
        ("args.?y.z.orValue(5) == 5 && args.?x.orValue(5) == 1", 1, True),
        ("args.?y == optional.none() && type(args.x) == int", 1, True),
        ("args.x.exists(tool, tool == 'a') && tool == 'tool'", ["a"], True),
        ("cel.bind(n, args.x.lowerAscii().split(','), n.distinct().sort() == ['a', 'b'])", "B,a,b", True),
        ("(args.x ? 'a && b' : r'\\d') == '''a && b''' // a comment || true", False, False),
        ("[?args.?y, ?args.?x] == [1] && {?'k': args.?y} == {}", 1, True),
        ("agent == ''", 1, True),
        ("args.x", "text", "error"),
    ],
)
def test_values_are_seen_as_the_tool_will_see_them(expression, x, expected):
    assert value(expression, call(x=x)) == expected


def test_an_unusable_number_blocks_even_where_the_gate_asks():
    asking = policy({"type": "cel", "expression": "args.x > 100", "action": "ask"})
    assert actions(asking, call(x=900), call(x=NAN)) == ["ask", "block"]


TERMS = st.recursive(
    st.sampled_from(["1", "2", "-3", "args.a", "args.b[0]", "size(args.b)"]),
    lambda inner: st.tuples(st.sampled_from(["{} + {}", "{} - {}", "{} * {}", "({} - {})"]), inner, inner).map(
        lambda chosen: chosen[0].format(*chosen[1:])
    ),
    max_leaves=4,
)
TESTS = st.recursive(
    st.builds("{} {} {}".format, TERMS, st.sampled_from(["<", "<=", "==", "!=", ">"]), TERMS),
    lambda inner: st.tuples(
        st.sampled_from(
            ["{} && {}", "{} || {}", "!({} || {})", "({} ? {} : false)", "args.b.all(n, n > 0 && {} || {})"]
        ),
        inner,
        inner,
    ).map(lambda chosen: chosen[0].format(*chosen[1:])),
    max_leaves=4,
)


@pytest.fixture(scope="module")
def with_library():
    reference()


@pytest.mark.usefixtures("with_library")
@settings(max_examples=50)
@given(TESTS, st.integers(-3, 3), st.lists(st.integers(-3, 3), min_size=1, max_size=3))
def test_on_whole_numbers_it_agrees_with_plain_cel_also_when_they_are_written_as_text(expression, a, b):
    from cel_expr_python import cel as library

    plain = library.NewEnv(variables={"args": library.Type.DYN}).compile(expression)
    expected = "block" if plain.eval(data={"args": {"a": a, "b": b}}).value() else "allow"
    found = verdicts(cel(expression), call(a=a, b=b))
    assert [(verdict.action, verdict.error) for verdict in found] == [(expected, False)]
    as_text = cel(expression.replace("args.a", "(args.a + 0)").replace("args.b[0]", "(args.b[0] + 0)"))
    assert actions(as_text, call(a=str(a), b=list(map(str, b)))) == [expected]


@pytest.mark.parametrize(
    ("expression", "masked", "expected"),
    [
        ("args.n > 1", "card", True),
        ("args.card == 'x'", "card", "not_recorded"),
        ("args.card == 'x' || args.n > 1", "card", True),
        ("args.card == 'x' && args.n > 5", "card", False),
        ("args.card == 'x' && args.absent", "card", "not_recorded"),
        ("has(args.card) && 'card' in args && !has(args.other)", "card", True),
        ("has(args.card.number)", "card", "not_recorded"),
        ("args == {}", "card", "not_recorded"),
        ("size(args.card) > 3", "card", "not_recorded"),
        ("size(args.people) == 1 && args.people.exists(p, p.age < 18)", "people[*].name", True),
        ("args.people.filter(p, p.age < 18).size() == 1", "people[0].name", True),
        ("args.people.filter(p, p.age < 18)[0].name == 'x'", "people[0].name", "not_recorded"),
        ("args.people.exists(p, p.name == 'x')", "people[*].name", "not_recorded"),
        ("args.people.exists(p, p == {})", "people[*].name", "not_recorded"),
        ("{} in args.people", "people[*].name", "not_recorded"),
    ],
)
def test_a_masked_value_is_unknown_only_where_it_is_needed(expression, masked, expected):
    arguments = {"n": 2, "card": "***", "people": [{"name": "***", "age": 9}]}
    assert value(expression, ToolCall("tool", arguments, masked=(masked,))) == expected


@pytest.mark.parametrize("mask", ["[REDACTED]", "__REDACTED__", "[Scrubbed due to 'auth']"])
def test_a_mask_that_may_hide_a_null_does_not_show_that_a_value_is_there(mask):
    hidden = ToolCall("tool", {"auth": mask, "note": mask, "header": f"Bearer {mask}"}, masked=("auth", "header"))
    assert value("has(args.auth)", hidden) == "not_recorded"
    assert value("'auth' in args && has(args.note) && has(args.header)", hidden) is True


def test_unrecorded_and_broken_arguments_matter_only_where_they_are_needed():
    calls = [ToolCall("pay"), ToolCall("look"), ToolCall("pay", "{"), ToolCall("look", "{")]
    assert actions(cel("args.n > 1 && tool == 'pay'"), *calls) == ["unknown", "allow", "block", "allow"]


def test_now_is_the_time_of_the_call_unless_the_policy_fixes_it():
    expression = "now - timestamp(args.since) > duration('24h')"
    calls = [
        ToolCall("t", {"since": "2024-05-01T00:00:00Z"}, timestamp=at) for at in ("2024-05-03", "2024-05-02", None)
    ]
    assert actions(cel(expression), *calls) == ["block", "allow", "unknown"]
    assert actions(cel(expression, now="2024-05-01T01:00:00Z"), *calls) == ["allow"] * 3


def test_now_has_the_methods_of_a_timestamp():
    after_hours = cel("now.getHours('America/New_York') >= 17 && string(now).startsWith('2024')")
    calls = [ToolCall("t", {}, timestamp=f"2024-05-15T{hour}:00:00Z") for hour in (20, 21)]
    assert actions(after_hours, *calls) == ["allow", "block"]


def test_the_last_user_message_is_what_a_human_said_last():
    events = [call(), Message("user", "yes"), Message("user", "no", source="agent"), call(), Message("user", "no")]
    found = verdicts(cel("last_user_message != 'yes'"), *events, call(), Gap(), call(), Message("user", "yes"), call())
    assert [verdict.action for verdict in found] == ["unknown", "allow", "block", "unknown", "allow"]
    assert found[0].reason == "no user message was recorded"


def test_the_chain_shows_each_part_and_the_numbers_that_decided():
    chain = judged(
        "tool == 'x' || (500 < args.amount &&\n has(args.to)) || args.z", call(amount="900", to=1)
    ).provenance
    first, second, third = chain.contributing[0].contributing
    assert (chain.rule, chain.threshold, chain.actual) == ("cel.expression", 500, 900)
    assert [part.outcome for part in (first, second, third)] == ["false", "true", "skipped"]
    assert [(part.evidence, part.threshold, part.actual) for part in second.contributing] == [
        (("500 < args.amount",), 500, 900),
        (("has(args.to)",), None, None),
    ]


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("args.amount > 1", "args.amount is absent; test for it with has()"),
        ("args.items.exists(item, item.price > 1)", "the key 'price' is absent; test for it with has()"),
        ("{'a': true}[args.text]", "a key that it looks up is absent"),
        ("args[args.text]", "args[args.text] is absent"),
        ("'a'.matches(args.text)", "a pattern is not valid"),
        ("int(args.text) > 1", "cannot be converted"),
        ("args.items.startsWith('a')", "wrong type"),
        ("1 / size(args.items[0]) > 1", "divides by zero"),
        ("args.many.all(n, n == 0)", "more than 10,000 steps"),
        ("args.many.slice(0, 999).all(n, !args.long.contains('x'))", "more than 2,000,000 values"),
    ],
)
def test_a_failure_blocks_and_is_explained_without_captured_text(expression, cause):
    verdict = judged(expression, call(text="(hunter2", items=[{}], many=[0] * 10_001, long="a" * 1_000_000))
    assert (verdict.action, verdict.error) == ("block", True)
    assert cause in verdict.reason
    assert "hunter2" not in json.dumps(verdict.to_dict())


@pytest.mark.parametrize(
    ("expression", "word", "hint"),
    [
        ("arg.amount > 1", "unknown name 'arg'", "did you mean 'args'?"),
        ("amount > 1", "unknown name 'amount'", "args.amount"),
        ("result == 1", "unknown name 'result'", "[[result_gate]]"),
        ("tool.startswith('a')", "unknown function 'startswith'", "startsWith"),
        ("len(tool) > 1", "unknown function 'len'", "'size'"),
        ("_now() > now", "unknown function '_now'", "choose from"),
        ("args.a and args.b", "not valid CEL", "'&&'"),
        ("args.a = 1", "not valid CEL", "'=='"),
        ("args.a >", "not valid CEL", "column"),
        ("tool > 1", "not valid CEL", "types"),
        ("size(tool)", "not true or false", "compare"),
        ("facts.order[1]", "unknown fact 'order'", "[[fact]]"),
        ("tool.matches('(?=a)')", "'(?=a)' is not a valid pattern", "RE2"),
        ("now > now - duration('2d')", "'2d' is not a valid duration", "36h"),
        ("now.getHours('Europe/Pariss') > 9", "'Europe/Pariss' is not a known time zone", "'Europe/Paris'"),
        ("now.getDate(args.x ? 'UTC' : 'no where') > 9", "'no where' is not a known time zone", "+02:00"),
    ],
)
def test_a_mistake_is_refused_with_its_line_its_word_and_a_hint(expression, word, hint):
    with pytest.raises(PolicyError) as refused:
        cel(expression)
    assert refused.value.line == 3
    assert word in refused.value.problem
    assert hint in refused.value.hint


def test_definitions_are_shared_and_not_captured_by_a_loop():
    define = {"limit": "100", "payer": "tool == 'pay'", "large": "args.n > limit"}
    loaded = cel("[1].exists(tool, payer) && large", define=define)
    assert actions(loaded, call("pay", n=101), call("pay", n=100), call("look", n=101)) == ["block", "allow", "allow"]
    assert loaded.fingerprint != cel("[1].exists(tool, payer) && large", define=define | {"limit": "5"}).fingerprint


@pytest.mark.parametrize(
    ("definition", "problem"),
    [
        ("a = 'a + 1'", "in terms of itself"),
        ("a = 'argz.x'", "unknown name 'argz'"),
        ("args = '1'", "already means something"),
        ("a = 1", "must be a CEL expression"),
    ],
)
def test_a_bad_definition_is_refused_where_it_stands(definition, problem):
    with pytest.raises(PolicyError, match=problem) as refused:
        load(f"[define]\nfirst = '1'\n{definition}\n")
    assert refused.value.line == 3


def test_a_result_gate_sees_the_result_and_the_call():
    loaded = Policy([Withhold(when="result.private && args.n == 1")])
    session = loaded.session()
    for private, expected in [("true", "block"), ("false", "allow")]:
        session.check(call(n=1))
        assert session.record_result(returned(f'{{"private": {private}}}')).action == expected


def test_threads_do_not_see_each_others_values():
    loaded = cel("args.items.all(item, item == args.n)")
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda n: loaded.session().check(call(n=n, items=[n] * 50)), range(100))
    assert {(verdict.action, verdict.error) for verdict in found} == {("block", False)}


def test_a_policy_without_conditions_does_not_load_them(tmp_path):
    (tmp_path / "p.toml").write_text(policy_text({"type": "forbidden_tool", "tools": "x"}))
    code = "import sys, gatekeeper; gatekeeper.Policy.load(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code, tmp_path / "p.toml"], capture_output=True, text=True).stdout
    assert "conditions.scope" in loaded
    assert "conditions.condition" not in loaded
