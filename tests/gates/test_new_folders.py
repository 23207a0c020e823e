"""The shell gate's `spare_new_folders`, on captured results. tests/hosts has it live."""

import pytest

from gatekeeper import PolicyError, ToolCall, ToolResult, replay
from gatekeeper.plugin import Gap
from tests.helpers import actions, policy

SHELL = {"type": "shell", "tools": ["Bash", "Remote"], "arg": "command", "ask_deletes": ["**"]}
SPARING = policy(SHELL | {"spare_new_folders": True})


def bash(command, tool="Bash", **fields):
    return ToolCall(tool, {"command": command}, cwd="/no/such/app", **fields)


def ran(command, result="", **fields):
    return [bash(command), ToolResult(result, **{"error": False} | fields)]


def removal(*events, command="rm -rf x"):
    return actions(SPARING, *events, bash(command))[-1]


@pytest.mark.parametrize("made", ["mkdir x", "mkdir w x && touch x/a", "cd /no/such/app && mkdir ./x/", "mkdir x\n"])
def test_a_plain_mkdir_that_succeeded_is_proof(made):
    assert removal(*ran(made), *ran("echo a > x/a; cp b x; mv c d; git status")) == "allow"


@pytest.mark.parametrize(
    "made",
    [
        *("mkdir -p x", "mkdir x || true", "mkdir x; ls", "mkdir x | cat", "mkdir x &", "! mkdir x", "true || mkdir x"),
        *("echo $(mkdir x)", "sh -c 'mkdir x; true'", "ssh host mkdir x", "./mkdir x", "mkdir x 2>/dev/null"),
        *("cd a && mkdir x", "mkdir a/../x", "mkdir x && mv src x", "mkdir x --help", "f() { mkdir x; }", "mkdir xy"),
    ],
)
def test_these_prove_nothing(made):
    assert removal(*ran(made)) == "ask"


@pytest.mark.parametrize(
    "outcome",
    [
        [],
        [ToolResult("", error=True)],
        [ToolResult("", status="denied")],
        [ToolResult("mkdir: cannot create directory 'x': File exists")],
        [ToolResult()],
        [ToolResult("", error=False), Gap()],
    ],
)
def test_only_a_clear_success_is_proof(outcome):
    assert removal(bash("mkdir x"), *outcome) == "ask"


@pytest.mark.parametrize(
    "between",
    [
        *("mv src x", "mv -t x src", "git mv src x/", "ln -s /data x/a", "mount --bind /data x", "cp -l a x"),
        *("cd x && ln -s ../src", "mv src $d", "ls | xargs mv -t y", "eval ls", "python tidy.py", "rm -r x", "rmdir x"),
        *("rsync -a --remove-source-files src x", "mv src X", "mv /old/x ."),
    ],
)
def test_what_may_have_brought_something_in_ends_the_proof_even_if_it_failed(between):
    assert removal(*ran("mkdir x"), *ran(between, error=True)) == "ask"


@pytest.mark.parametrize(
    ("tool", "arguments", "action"),
    [
        ("Write", {"file_path": "x/a"}, "allow"),
        ("apply_patch", {"command": "*** Add File: x/a"}, "allow"),
        ("apply_patch", {"command": "*** Update File: a\n*** Move to: x/a"}, "ask"),
        ("mcp__files__move", {"from": "a", "to": "b"}, "ask"),
    ],
)
def test_other_tools(tool, arguments, action):
    assert removal(*ran("mkdir x"), ToolCall(tool, arguments), ToolResult("")) == action


@pytest.mark.parametrize(
    ("command", "action"),
    [(each, "allow") for each in ("rm -r x/", "rm x/*.py", "rm -r /no/such/app/x/a", "rm -r x && make")]
    + [(each, "ask") for each in ("rm -r x src", "rm -r x*", "rm -r x/../src", "rm -r x/a/../b", "mv a x; rm -r x")]
    + [(each, "ask") for each in ("make && rm -r x", "cd a; rm -r x", "ssh host rm -r x", "rm -r x/$a", "rm -r x/*/")]
    + [("for a in 1 2; do rm -r x/*; mv src x; done", "ask")],
)
def test_only_what_is_surely_inside_is_spared(command, action):
    assert removal(*ran("mkdir x"), command=command) == action


def test_calls_that_overlap():
    assert removal(bash("mv src x", id="slow"), *ran("mkdir x"), ToolResult("", id="slow")) == "ask"
    assert removal(*ran("(sleep 9; mv src x) &"), *ran("mkdir x")) == "ask"
    together = [bash("mkdir x", turn=1), ToolResult("", error=False), bash("rm -r x", turn=1)]
    assert actions(SPARING, *together, every_route=False)[-1] == "ask"


def test_a_proof_holds_for_its_own_tool():
    assert removal(bash("mkdir x", "Remote"), ToolResult("", error=False)) == "ask"


@pytest.mark.parametrize(
    ("made", "action"), [("mktemp -d -p /srv", "allow"), ("mktemp -du", "ask"), ("mktemp -d >a; ls -d /srv/*", "ask")]
)
def test_mktemp_names_its_folder(made, action):
    assert removal(*ran(made, "/srv/tmp.a1\n"), command="rm -r /srv/tmp.a1") == action


def test_a_replay_keeps_one_memory_for_two_sets_of_rules():
    stricter = policy(SHELL | {"spare_new_folders": True, "ask": ["dropdb"]})
    events = [*ran("mkdir x"), *ran("ls"), *ran("rm -r x"), *ran("wrap dropdb"), *ran("rm -r x")]
    rows = replay(events, baseline=SPARING, candidate=stricter).divergences
    assert [(row.index, row.change) for row in rows] == [(4, "tightened")]


def test_it_is_off_by_default_and_needs_something_to_spare():
    assert actions(policy(SHELL), *ran("mkdir x"), bash("rm -r x"))[-1] == "ask"
    with pytest.raises(PolicyError, match="no effect without 'ask_deletes'"):
        policy(SHELL | {"ask_deletes": [], "spare_new_folders": True})
