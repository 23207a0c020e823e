"""What the library-backed reference cannot vouch for: its own mistakes, lazy chains, and what is never loaded."""

import ast
import pickle
import subprocess
import sys

import pytest

from gatekeeper import PolicyError, ToolCall
from gatekeeper._conditions.condition import Condition
from gatekeeper._conditions.scope import Scope, Subject
from gatekeeper._model.sameness import value_key
from gatekeeper._model.verdict import Provenance
from tests.helpers import ROOT, call, policy, returned, verdicts


def subject(**arguments):
    return Subject(ToolCall("tool", arguments), None, dict)


def condition(expression, **options):
    return Condition(expression, (), Scope(), "call", **options)


@pytest.mark.parametrize(
    ("expression", "x"),
    [
        ("args.x.substring(0, size(args.x)) == args.x", "ab"),
        (r"args.x != '\ufdd0' && args.x < ' ' && bytes(args.x) == b'\x00'", "\0"),
        (r"!args.x.matches('\\x00')", "\ufdd0"),
        (r"'a\x00' in decoded(args.x) && 'a\x00' in dyn(args.x)", r'["a\u0000"]'),
        ("timestamp(args.x) > timestamp('2024-01-01T00:00:00Z')", "2024-01-01T00:00:00.000000001Z"),
        ("!optional.of(args.x)[3].hasValue()", [1]),
        ("args.x.optional.size() > 1.5", {"optional": "ab"}),
        ("args.x.map(key, key) == ['c', 'a', 'b']", {"c": 1, "a": 2, "b": 3}),
        ("timestamp(args.x).getFullYear('Asia/Tokyo') == 10000", "9999-12-31T23:00:00Z"),
    ],
)
def test_it_is_true_where_the_library_was_wrong(expression, x):
    assert condition(expression).evaluate(subject(x=x)).holds is True


def test_a_key_of_a_fact_keeps_its_nul():
    gate = {
        "type": "cel",
        "tools": "cancel",
        "expression": "facts.order.exists(id, id == args.id && facts.order[id].open)",
    }
    loaded = policy(gate, fact=[{"name": "order", "tools": "get", "key": "id"}])
    events = call("get", id="a\0b"), returned('{"open": true}'), call("cancel", id="a\0b")
    assert verdicts(loaded, *events)[-1].provenance.rule == "cel.expression"


@pytest.mark.parametrize(
    ("formula", "stored"),
    [
        ("args.x", r'["a\ufdd0\ufffd"]'),
        ("[1u, 2.5, {'k': b'a'}]", """[[1, 2.5, {"k": "bytearray(b'a')"}]]"""),
        ("timestamp('2024-05-15T15:00:00+02:00')", '["2024-05-15 13:00:00+00:00"]'),
        ("duration('90m')", '["1:30:00"]'),
    ],
)
def test_a_formula_gives_the_keys_that_are_already_stored(formula, stored):
    value, _ = condition(formula, is_formula=True).value(subject(x="a\0\ud800"))
    assert value_key(value, "name") == stored


def test_a_gate_cannot_change_the_call_or_the_policy_through_a_formula():
    formula, given = condition("[args.x, [1]]", is_formula=True), subject(x=[{"n": 1}])
    (read, literal), _ = formula.value(given)
    read[0].clear()
    literal.clear()
    assert formula.value(given)[0] == [[{"n": 1}], [1]]


def test_links_are_built_only_when_read_and_show_the_values_of_the_check(monkeypatch):
    gate = {"type": "cel", "when": "args.n > 0 || args.m", "expression": "args.n > 1 && size(args.l) > 1"}
    session, arguments, built = policy(gate).session(), {"n": 5, "l": [1, 2]}, []
    initialise = Provenance.__init__
    monkeypatch.setattr(Provenance, "__init__", lambda *given, **named: built.append(1) or initialise(*given, **named))
    verdict = session.check(ToolCall("tool", arguments))
    assert (verdict.action, built) == ("block", [])
    arguments["n"] = 0
    arguments["l"].clear()
    links = verdict.provenance.contributing[0].contributing
    assert [(link.rule, link.actual) for link in links] == [("when", 5), ("part", 5), ("part", 2)]


def test_the_links_of_an_answer_serve_as_a_tuple_and_pickle():
    answer = condition("args.n > 1 && args.n > 9").evaluate(subject(n=5)).answer
    first, second = answer.parts
    assert pickle.loads(pickle.dumps(answer)) == answer
    assert answer.parts + answer.parts[:1] == (first, second, first) == answer.parts[:1] + answer.parts[::-1]


@pytest.mark.parametrize(
    "expression",
    [
        "(" * 5000 + "true" + ")" * 5000,
        "!" * 5000 + "true",
        "args" + ".a" * 5000,
        "1" + " + 1" * 5000 + " > 0",
        "true ? true : " * 5000 + "true",
        "".join(f"cel.bind(v, {'v' if n else 'tool'}{'.trim()' * 30}, " for n in range(30)) + "v == ''" + ")" * 30,
        "d150",
    ],
    ids=lambda expression: expression[:20],
)
def test_what_is_nested_too_deeply_is_refused_at_load(expression):
    define = {"d0": "true"} | {f"d{n + 1}": f"!d{n}" for n in range(150)} if expression == "d150" else {}
    with pytest.raises(PolicyError, match="nested too deeply"):
        policy({"type": "cel", "expression": expression}, define=define)


def test_policy_text_has_no_way_to_pythons_compiler():
    sources = list((ROOT / "gatekeeper/_conditions").rglob("*.py"))
    names = {
        node.id for path in sources for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Name)
    }
    assert "isinstance" in names
    assert names.isdisjoint({"eval", "exec", "compile", "__import__"})


def test_the_shipped_conditions_run_without_the_cel_library():
    code = "import sys; sys.modules['cel_expr_python'] = None; from gatekeeper._cli.main import main; main()"
    policies = [ROOT / "policies" / name for name in ("airline.toml", "retail.toml")]
    done = subprocess.run([sys.executable, "-c", code, "test", *policies], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
