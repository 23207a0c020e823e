import json
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gatekeeper import Policy, ToolCall, lint
from gatekeeper.plugin import Gap, ToolPatterns
from tests.helpers import call, load, policy, policy_text, verdicts

DEAD = ("unreachable", "outside-allow-list", "duplicate", "covered")


def forbid(*tools, **more):
    return {"type": "forbidden_tool", "tools": list(tools), **more}


def limit(most, *tools, **more):
    return {"type": "argument_limit", "tools": list(tools or "*"), "arg": "n", "max": most, **more}


def clamp(most, *tools, **more):
    return limit(most, *tools, **more) | {"type": "clamp"}


def fix(value, *tools, **more):
    return {"type": "set_argument", "tools": list(tools or "*"), "arg": "n", "value": value, **more}


def budget(most, *tools, **more):
    return {"type": "budget", "tools": list(tools or "*"), "max_calls": most, **more}


def allow(*tools, **more):
    return {"type": "allowed_tools", "allow": list(tools), **more}


def codes(report):
    return [each.code for each in report.findings] + [f"note:{each.code}" for each in report.notes]


@pytest.mark.parametrize(
    ("gates", "expected"),
    [
        ([forbid("delete_*"), limit(5, "Delete_user")], ["unreachable"]),
        ([forbid("delete_*"), limit(5, "delete_u*", mode="observe")], ["unreachable"]),
        ([forbid("a"), allow("a", "c"), limit(5, "a", "b")], ["unreachable"]),
        ([forbid("delete_?"), limit(5, "delete_*")], []),
        ([forbid("a"), limit(5, "a", "b")], []),
        ([forbid("a", action="ask"), limit(5, "a")], []),
        ([forbid("a", mode="observe"), limit(5, "a")], []),
        ([forbid("a", when="args.n > 1"), limit(5, "a")], []),
        ([limit(5, "a"), forbid("a")], []),
        ([allow("get_*"), limit(5, "pay", "send_*")], ["outside-allow-list"]),
        ([allow("get_*"), limit(5, "*_user")], []),
        ([allow("get_*", tools="mcp*"), limit(5, "pay")], []),
        ([limit(5), limit(5, "a", message="other")], ["duplicate"]),
        ([limit(5, when="true"), limit(5, when="true")], ["duplicate"]),
        ([limit(5), limit(9)], ["covered"]),
        ([limit(5), limit(9, action="ask")], ["covered"]),
        ([clamp(5), limit(9)], ["covered"]),
        ([limit(9), limit(5)], []),
        ([limit(5, action="ask"), limit(9)], []),
        ([limit(5), limit(9, min=0)], []),
        ([limit(5), limit(9, required=True)], []),
        ([limit(5), limit(9, arg="m")], []),
        ([budget(2, "a"), budget(3, "a")], ["covered"]),
        ([budget(2, "a", per="n"), budget(3, "a")], []),
        ([budget(2, "a"), budget(3, "a", "b")], []),
        ([clamp(5, "a"), limit(5, "a*", arg="m")], ["rewrite-hides-gate"]),
        ([clamp(5, "a"), limit(5, "b", arg="m")], []),
        ([clamp(5, action="block"), limit(5, arg="m")], []),
        ([clamp(5, when="tool == 'a'"), limit(5, arg="m", when="tool == 'b'")], ["note:rewrite-hides-gate"]),
    ],
)
def test_order(gates, expected):
    assert codes(lint(policy(*gates))) == expected


@pytest.mark.parametrize(
    ("gates", "expected"),
    [
        ([clamp(5), limit(5, arg="m")], []),
        ([fix(1), fix(2)], ["rewrites-fight"]),
        ([fix(9, arg="a[*].n"), clamp(5, arg="a[*].n")], ["rewrites-fight"]),
        ([clamp(5), clamp(9, min=7)], ["rewrites-fight"]),
        ([clamp(5), clamp(9, min=3)], []),
        ([clamp(5), fix(3)], []),
        ([fix(1, "a"), fix(2, "b")], []),
        ([fix(1, when="tool == 'a'"), fix(2, when="tool == 'b'")], ["note:rewrites-fight"]),
    ],
)
def test_recheck(gates, expected):
    assert codes(lint(policy(*gates, after_mutate="recheck"))) == expected


def test_a_gate_on_calls_is_no_wall_for_results():
    assert codes(lint(load(policy_text(forbid("a")) + '[[result_gate]]\ntype = "size"\nmax = 5'))) == []


GLOBS = st.lists(st.sampled_from(["a", "B", "*", "?", "[ab]", "[!a]", "["]), min_size=1, max_size=3).map("".join)
NAMES = ["".join(letters) for size in range(1, 5) for letters in product("ab[*", repeat=size)]


@settings(max_examples=300)
@given(st.lists(GLOBS, min_size=1, max_size=2), GLOBS)
def test_no_name_disproves_what_is_said_of_globs(wide, narrow):
    wide, only = ToolPatterns(wide), ToolPatterns(narrow)
    in_both = [name in wide for name in (*NAMES, narrow, *wide.written) if name in only]
    assert all(in_both) or not wide.covers(only)
    assert not any(in_both) or wide.may_overlap(only)


@st.composite
def alike_gates(draw):
    """Each gate differs little from the one before, which is where a claim could go wrong."""
    number = st.integers(0, 3)
    shapes = st.one_of(
        st.just(forbid("*")),
        st.builds(allow, st.sampled_from(["a", "a*", "?", "b"])),
        *(st.builds(shape, number) for shape in (limit, clamp, fix, budget)),
        *(
            st.fixed_dictionaries({"type": st.just(kind), "max": st.integers(1, 3)})
            for kind in ("repeat", "block_storm")
        ),
    )
    common = [{"action": "ask"}, {"action": "block"}, {"mode": "observe"}, {"mode": "enforce"}, {"when": "args.m > 1"}]
    common += [{"tools": tools} for tools in (["a"], ["a*"], ["?"], ["A", "b"], ["*"])]
    ranges = [{"max": 1}, {"max": 3}, {"min": 0}, {"required": True}, {"arg": ["n", "m"]}, {"arg": "n"}]
    ranges += [{"type": "clamp"}, {"type": "argument_limit"}]
    own = {"argument_limit": ranges, "clamp": ranges, "budget": [{"max_calls": 1}, {"max_calls": 3}, {"per": "n"}]}
    gates = [draw(shapes)]
    for _ in range(draw(st.integers(2, 4))):
        gate = dict(draw(st.one_of(st.just(gates[-1]), st.just(gates[-1]), shapes)))
        for change in draw(st.lists(st.sampled_from(common + own.get(gate["type"], []) * 2), max_size=2)):
            gate |= change
        gates.append(gate)
    # A wall that may have a hole in it.
    walls = st.lists(
        st.builds(dict.__or__, st.sampled_from([forbid("*"), allow("b")]), st.sampled_from(common)), max_size=1
    )
    return [*draw(walls), *gates[1:]]


ARGUMENTS = [None, "{", {}, {"m": 9}, *({"n": n, "m": m} for n in (-1, 2, 9, "x", [2, "x"], [0, 9]) for m in (0, 2))]
CALLS = [
    ToolCall(tool, each, session=f"{tool}{at % 3}") for tool in ("a", "ab", "b") for at, each in enumerate(ARGUMENTS)
]
CALLS += [ToolCall("a", {"n": [9, 0], "m": 2}, masked=(mask,), session=mask) for mask in ("m", "n[1]")]


@settings(max_examples=400)
@given(alike_gates(), st.sampled_from(["stop", "recheck"]), st.sampled_from(["approved", "denied"]))
def test_no_call_disproves_a_dead_gate(gates, after_mutate, assume_ask):
    loaded = policy(*gates, after_mutate=after_mutate)
    dead = {each.gate: each.code for each in lint(loaded).findings if each.code in DEAD}
    traffic = [*CALLS, Gap(calls=1, session="a1"), *CALLS, *[call("a", n=0, m=2)] * 5] if dead else []
    # Some forty thousand calls in all, which would take too long by every route.
    for enforced in verdicts(loaded, *traffic, assume_ask=assume_ask, every_route=False):
        for verdict in filter(None, (enforced, enforced.with_observers)):
            assert verdict.gate not in dead
            for gate, answer in verdict.trail:
                assert dead.get(gate.id) not in ("unreachable", "outside-allow-list")
                assert gate.id not in dead or answer is None or answer.arguments is None


TRAFFIC = [
    call("issue_refund", n=1, order={"total": 2}),
    call("mcp__shop__send_coupon", percent=5),
    ToolCall("unrecorded"),
    ToolCall("hidden", {"n": "***"}, masked=("n",)),
]


@pytest.mark.parametrize(
    ("gate", "expected", "hint"),
    [
        (limit(5, "ISSUE_*"), [], None),
        (limit(5, "hidden"), [], None),
        (limit(5, "isue_refund"), ["unknown-tool"], "did you mean 'issue_refund'?"),
        (forbid("send_coupon"), ["unknown-tool"], "did you mean 'mcp__shop__send_coupon'?"),
        (forbid("hidden", "isue_refund"), ["note:unknown-tool"], "did you mean 'issue_refund'?"),
        (allow("isue_refund"), ["unknown-tool"], "did you mean 'issue_refund'?"),
        ({"type": "sequence", "requires": "hiden"}, ["unknown-tool"], "did you mean 'hidden'?"),
        (limit(5, "issue_refund", arg="total"), ["unknown-argument"], "did you mean 'order.total'?"),
        (limit(5, "issue_refund", arg="percent"), ["unknown-argument"], None),
        (limit(5, "issue_refund", arg=["n", "m"]), ["note:unknown-argument"], None),
        (budget(5, arg="n", max_total=5, per="ordr"), ["unknown-argument"], "did you mean 'order'?"),
        (fix(True, arg="dry_run"), ["note:unknown-argument"], None),
        (limit(5, "unrecorded"), ["note:unchecked-argument"], None),
    ],
)
def test_names_against_captures(gate, expected, hint):
    report = lint(policy(gate), events=iter(TRAFFIC))
    assert codes(report) == expected
    assert hint is None or [each.hint for each in report.findings + report.notes] == [hint]


def path(*tools, arg="file_path"):
    return {"type": "path", "tools": list(tools), "arg": arg, "deny": ["**/.env"]}


@pytest.mark.parametrize(
    ("host", "gates", "expected"),
    [
        ("claude-code", [forbid("read", action="ask"), forbid("mcp__github__*"), forbid("*delete*")], []),
        ("claude-code", [forbid("Bash")], ["note:host-cannot-see-skill"]),
        ("claude-code", [forbid("mcp__github")], ["unknown-tool"]),
        ("claude-code", [forbid("mcp_github_push")], ["unknown-tool"]),
        ("gemini", [forbid("mcp_github_push")], []),
        ("gemini", [forbid("mcp__github__push")], ["unknown-tool"]),
        ("gemini", [forbid("Bash", "run_shell_command")], ["note:unknown-tool"]),
        ("codex", [forbid("exec_command"), forbid("spawn_agent"), forbid("collaborationwait_agent")], []),
        ("codex", [forbid("web_search_call")], ["unknown-tool", "note:host-omits-call"]),
        ("codex", [path("apply_patch", arg="input"), path("apply_patch", arg="command")], []),
        ("codex", [path("apply_patch", arg="cmd")], ["unknown-argument"]),
        ("codex", [path("exec_command", arg="cmd")], ["note:host-omits-input"]),
        ("claude-code", [path("Read", arg="path")], ["unknown-argument"]),
        ("claude-code", [path("Read", "mcp__*", arg="path")], []),
        ("claude-code", [path("Write"), path("write_file")], ["note:unknown-tool"]),
        ("claude-code", [path("Read"), path("write_file")], ["unknown-tool"]),
        ("codex", [forbid("Bash", action="ask")], ["host-cannot-ask"]),
        ("codex", [forbid("Bash", action="ask", mode="observe")], ["note:host-cannot-ask"]),
        ("gemini", [{"type": "shell", "arg": "command", "ask": ["git push"]}], ["host-cannot-ask"]),
        ("codex", [budget(1, "Bash", count="succeeded")], ["host-cannot-see-failure"]),
    ],
)
def test_hosts(host, gates, expected):
    assert codes(lint(policy(*gates), host=host)) == expected


@pytest.mark.parametrize(
    ("host", "action", "expected"),
    [
        ("claude-code", "truncate", ["note:host-cannot-see-monitor", "note:host-cannot-hide-failure"]),
        ("codex", "truncate", ["host-cannot-rewrite-result", "note:host-omits-output", "note:host-omits-error"]),
        ("gemini", "block", []),
    ],
)
def test_result_gates_on_hosts(host, action, expected):
    assert codes(lint(load(f'[[result_gate]]\ntype = "size"\nmax = 5\naction = "{action}"'), host=host)) == expected


def test_places_are_found_among_files_of_one_name(tmp_path):
    (tmp_path / "base").mkdir()
    base, own = tmp_path / "base/p.toml", tmp_path / "p.toml"
    base.write_text("\n" + policy_text(limit(5, "x")) + '[[fact]]\nname = "f"\ntools = "y"\n')
    own.write_text(policy_text(forbid("z"), extends="base/p.toml"))
    report = lint(Policy.load(own), Policy.load(base), events=TRAFFIC)
    assert [(each.gate, each.file, each.line) for each in report.findings] == [
        ("facts.f", str(base), 7),
        ("argument_limit-1", str(base), 2),
        ("forbidden_tool-1", str(own), 2),
    ]
    assert json.loads(json.dumps(report.to_dict())) == report.to_dict()


SHELL = {"type": "shell", "arg": "command", "otherwise": "block", "allow": ["git status", "ls"]}


@pytest.mark.parametrize(
    ("gate", "dead"),
    [
        (SHELL | {"ask": ["git *"]}, ["git status"]),
        (SHELL | {"deny": ["git status", "ls"]}, ["git status", "ls"]),
        (SHELL | {"ask": ["git *", "!git log"]}, ["git status"]),
        (SHELL | {"ask": ["git *", "!git status"]}, []),
        (SHELL | {"ask": ["git *", "!git --short"]}, []),
        (SHELL | {"ask": ["git push", "ls -R", "ls | sh"]}, []),
        (SHELL | {"allow": ["git {status,push}"], "ask": ["git push"]}, []),
        ({"type": "domain", "allow": ["a.example.com", "example.com"], "deny": ["*.example.com"]}, ["a.example.com"]),
        (
            {"type": "recipient", "arg": "to", "allow": ["ann@a.org", "b.org"], "deny": ["a.org", "x@b.org"]},
            ["ann@a.org"],
        ),
    ],
)
def test_an_entry_that_another_overrides_is_dead(gate, dead):
    assert [(each.code, *each.names) for each in lint(policy(gate)).findings] == [("dead-entry", each) for each in dead]
