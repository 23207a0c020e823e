"""What `compare` answers, above all for changes that look stricter and are not."""

import re
from dataclasses import dataclass

import pytest

from gatekeeper import GatekeeperError, Policy, ToolCall, ToolResult, compare
from gatekeeper._engine.policy import compiled_of
from gatekeeper.plugin import Answer, Gate, Probe
from gatekeeper_gates._secrets.finder import SecretFinder
from gatekeeper_gates._secrets.samples import samples_of_kinds
from gatekeeper_gates._secrets.shapes import SHAPES
from gatekeeper_gates.argument_limit import ArgumentLimit
from tests.helpers import ROOT, load, policy
from tests.review.witnesses import assert_replay_confirms

LIMIT = {"type": "argument_limit", "arg": "n", "max": 300}
CLAMP = LIMIT | {"type": "clamp"}
BUDGET = {"type": "budget", "tools": ["a", "b"], "max_calls": 2}
TOTAL = {"type": "budget", "arg": "n", "max_total": 600}
SHELL = {"type": "shell", "arg": "command"}
PATH = {"type": "path", "arg": "file"}
VALUES = {"type": "argument_values", "arg": "unit", "allow": ["EUR"]}
FORBID = {"type": "forbidden_tool", "tools": ["drop"]}
STORM = {"type": "block_storm", "max": 2}
MAIL = {"type": "origin", "tools": ["send"], "arg": "to", "trusted": ["contacts"]}


def cel(expression, **more):
    return {"type": "cel", "expression": expression, **more}


def answers(baseline, candidate):
    compared = compare(baseline=baseline, candidate=candidate)
    assert_replay_confirms(compared, baseline, candidate)
    return compared.loosens.answer, compared.tightens.answer


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ([LIMIT], [LIMIT | {"id": "renamed", "message": "No."}], "no no"),
        ([LIMIT], [LIMIT | {"max": 30000}], "yes no"),
        ([LIMIT], [LIMIT | {"max": 300.5}], "yes no"),
        ([LIMIT], [LIMIT | {"action": "ask"}], "yes no"),
        ([LIMIT], [LIMIT | {"required": True}], "no yes"),
        ([LIMIT], [CLAMP], "yes no"),
        ([LIMIT | {"tools": ["pay_*"]}], [LIMIT | {"tools": ["pay_?*"]}], "yes no"),
        ([LIMIT], [LIMIT | {"when": "agent == 'billing'"}], "yes no"),
        ([BUDGET], [BUDGET | {"tools": ["a"]}, BUDGET | {"tools": ["b"]}], "yes no"),
        ([BUDGET], [BUDGET | {"window": "1h"}], "yes no"),
        ([BUDGET], [BUDGET | {"count": "succeeded"}], "yes no"),
        ([LIMIT, TOTAL], [LIMIT, TOTAL | {"max_total": 700}], "yes no"),
        ([TOTAL], [CLAMP, TOTAL], "yes yes"),
        ([VALUES], [VALUES | {"ignore_case": True}], "yes no"),
        ([PATH | {"allow": ["src/**"]}], [PATH | {"allow": ["src/**"], "ignore_case": True}], "yes unknown"),
        ([PATH | {"deny": ["**/.env*"]}], [PATH | {"deny": ["**/.env*", "!**/.env.example"]}], "yes no"),
        ([SHELL | {"deny": ["rm"]}], [SHELL | {"deny": ["rm"], "ask": ["git push"]}], "no yes"),
        ([SHELL | {"ask": ["rm"]}], [SHELL | {"deny": ["rm"]}], "no yes"),
        ([FORBID, STORM], [FORBID, STORM | {"max": 3}], "yes no"),
        ([MAIL], [MAIL | {"trusted": ["contacts", "search"]}], "yes no"),
        ([{"type": "secrets"}], [{"type": "secrets", "kinds": ["credentials"]}], "yes no"),
        ([cel("args.n > 5")], [cel("args.n > 5 || args.m > 5")], "no yes"),
        # With no `m`, the first errs and blocks.
        ([cel("args.n > 5 || args.m != args.m")], [cel("args.n > 5")], "yes no"),
    ],
)
def test_answers(old, new, expected):
    assert answers(policy(*old), policy(*new)) == tuple(expected.split())


def test_an_edited_definition_counts_under_an_unchanged_gate():
    old, new = (policy(cel("large"), define={"large": f"args.n > {most}"}) for most in (5, 50))
    (witness,) = compare(baseline=old, candidate=new).loosens.witnesses
    assert [(edit.subject, edit.name) for edit in witness.edits] == [("definition", "large")]


def test_a_path_that_cannot_be_placed_is_no_proof():
    asking = PATH | {"action": "ask", "deny": ["/etc/**"]}
    old, new = policy(asking), policy(asking | {"deny": ["/etc/**", "**/*.key"]})
    unplaced = ToolCall("read", {"file": "a.key"})
    assert [each.session().check(unplaced).action for each in (old, new)] == ["block", "ask"]
    assert compare(baseline=old, candidate=new).loosens.answer != "no"


def test_a_failed_search_is_unknown_and_names_the_gate_and_the_edit():
    old, new = (policy(cel(f"args.n * args.n == {square}", id="square")) for square in (1522756, 1522757))
    loosens = compare(baseline=old, candidate=new).loosens
    assert loosens.answer == "unknown"
    assert [(each.gate, [edit.setting for edit in each.edits]) for each in loosens.undecided] == [
        ("square", ["expression"])
    ]


@pytest.mark.parametrize("gate", ["own-order", "refund-destination"])
def test_removing_a_retail_gate_gives_a_witness(gate):
    text = (ROOT / "policies/retail.toml").read_text()
    old, new = load(text), load(re.sub(rf'\[\[gate\]\]\nid = "{gate}".*?(?=\[\[gate\]\]\n|\Z)', "", text, flags=re.S))
    compared = compare(baseline=old, candidate=new)
    assert [witness.baseline.gate for witness in compared.loosens.witnesses] == [gate]
    assert_replay_confirms(compared, old, new)


def test_budgets_over_different_tools_behave_differently():
    gates = compiled_of(policy(BUDGET, BUDGET | {"tools": ["a"]}, BUDGET | {"tools": ["B", "a"]})).gates
    assert gates[2].behaviour == gates[0].behaviour != gates[1].behaviour


@dataclass(kw_only=True)
class Code(Gate):
    """Objects to one code."""

    type = "code"
    code: str

    def check(self, call, context):
        return Answer("object", "code", "that code") if call.arguments.get("code") == self.code else None


@dataclass(kw_only=True)
class ProbedCode(Code):
    def probes(self):
        return [Probe({"code": self.code})]


@dataclass(kw_only=True)
class Subclass(ArgumentLimit):
    def check(self, call, context):
        return Answer("object", "max", "that number") if call.arguments.get("n") == self.max**5 else None


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (Code(code="x7"), Code(code="x7"), "no"),
        (Code(code="x7"), Code(code="y8"), "unknown"),
        (ProbedCode(code="x7"), ProbedCode(code="y8"), "yes"),
        (Subclass(arg="n", max=5), Subclass(arg="n", max=4), "unknown"),
    ],
)
def test_a_plugin_is_as_strict_only_if_identical(old, new, expected):
    assert compare(baseline=Policy([old]), candidate=Policy([new])).loosens.answer == expected


@pytest.mark.parametrize("show_values", [False, True])
def test_a_recorded_session_is_a_seed_whose_values_stay_private(show_values):
    old = policy(cel("args.n * args.n == 1522756"))
    events = [ToolCall("pay", {"n": 1234, "to": "ann@example.com"}, session="s"), ToolResult("paid", session="s")]
    compared = compare(
        events, baseline=old, candidate=policy(cel("args.n * args.n == 1522757")), show_values=show_values
    )
    assert [witness.session for witness in compared.loosens.witnesses] == ["s"]
    assert ("1234" in str(compared.to_dict()), "ann@" in str(compared.to_dict())) == (show_values, False)


@pytest.mark.parametrize("kind", sorted({shape.kind for shape in SHAPES}))
def test_each_kind_of_secret_has_a_sample(kind):
    assert [span.kind for text in samples_of_kinds([kind]) for span in SecretFinder([kind])(text, "")][:1] == [kind]


def test_anything_but_two_policies_is_refused():
    with pytest.raises(GatekeeperError, match="must be policies"):
        compare(baseline="today.toml", candidate=policy())


def test_many_open_globs_on_unchanged_gates_leave_an_edit_decided():
    words = ("delete", "drop", "remove", "destroy", "purge", "wipe", "kill", "reset", "revoke", "erase", "truncate")
    walls, cap = [FORBID | {"tools": [f"*{word}*"]} for word in words], LIMIT | {"tools": ["pay"]}
    assert answers(policy(*walls, cap), policy(*walls, cap | {"max": 4})) == ("no", "yes")
    assert answers(policy(*walls, cap), policy(*walls[1:], cap)) == ("yes", "no")


def blamed(found):
    return [(edit.name, edit.setting or edit.kind) for edit in found.edits]


def test_a_witness_names_only_the_edit_behind_it():
    cap = LIMIT | {"id": "cap", "min": 0}
    compared = compare(baseline=policy(cap), candidate=policy(cap | {"min": -5, "max": 100, "message": "No."}))
    (looser,), (stricter,) = compared.loosens.witnesses, compared.tightens.witnesses
    assert (blamed(looser), blamed(stricter)) == ([("cap", "min")], [("cap", "max")])
    assert (looser.certain, stricter.certain) == (True, True)


def test_a_witness_names_an_edit_to_another_gate_that_it_needs():
    cap, total = LIMIT | {"id": "cap"}, TOTAL | {"id": "total", "max_total": 300}
    candidate = policy(cap | {"max": 900}, total | {"max_total": 900}, FORBID)
    witness = compare(baseline=policy(cap, total), candidate=candidate).loosens.witnesses[0]
    assert (blamed(witness), witness.certain) == ([("cap", "max"), ("total", "max_total")], True)


def test_an_undecided_gate_names_only_the_edits_in_the_way_of_a_proof():
    gate = cel("args.n * 2 > 10", id="twice", tools=["a"])
    candidate = policy(gate | {"expression": "args.n + args.n > 10", "tools": ["a", "b"]})
    (undecided,) = compare(baseline=policy(gate), candidate=candidate).loosens.undecided
    assert blamed(undecided) == [("twice", "expression")]


def test_an_undecided_gate_is_not_given_the_missing_evidence_of_another():
    gate = cel("args.n * 2 > 10", id="twice", action="ask")
    never = cel("caller.a > 1 && caller.a < 1", id="never", action="ask")
    compared = compare(baseline=policy(never, gate), candidate=policy(gate | {"expression": "args.n + args.n > 10"}))
    reasons = {each.gate: each.reason for each in compared.loosens.undecided}
    assert (reasons["twice"], "blocks live" in reasons["never"]) == (
        "no gate of the candidate is known to be as strict",
        True,
    )
