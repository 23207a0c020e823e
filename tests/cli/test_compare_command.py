"""`gatekeeper compare`, and what a replay says of the edits that its calls did not test."""

import html
import shlex
import subprocess
import sys
import tomllib

import pytest

from tests.helpers import policy_text, write_lines

CAP = {"id": "cap", "type": "argument_limit", "tools": ["pay"], "arg": "amount", "max": 300}
WALL = {"id": "wall", "type": "forbidden_tool", "tools": ["drop"]}
SIDES = ["--baseline", "old.toml", "--candidate", "new.toml"]
FORMATS = ["text", "markdown", "junit", "html"]


@pytest.fixture
def propose(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "old.toml").write_text(policy_text(CAP, WALL))
    write_lines(tmp_path / "calls.jsonl", {"tool": "pay", "arguments": {"amount": 20}})

    def write(*gates):
        (tmp_path / "new.toml").write_text(policy_text(*gates))

    write(CAP | {"max": 30000}, WALL)
    return write


def words(ran):
    return " ".join(html.unescape(ran.out).replace("`", "").split())


def test_json(cli, propose):
    report = cli("compare", *SIDES, "--format", "json").json
    assert (report["schema"], report["tightens"]["answer"]) == ("gatekeeper.compare/1", "no")
    assert report["assumptions"]
    (witness,) = report["loosens"]["witnesses"]
    assert (witness["tool"], witness["baseline"]["action"], witness["candidate"]["action"]) == ("pay", "block", "allow")
    assert 300 < witness["records"][-1]["arguments"]["amount"] <= 30000


@pytest.mark.parametrize(
    ("cap", "codes"),
    [
        (CAP, [0, 0, 0]),
        (CAP | {"max": 30000}, [1, 0, 1]),
        (CAP | {"max": 30}, [0, 1, 1]),
        (CAP | {"when": "tool.size() * 2 == 6"}, [1, 1, 1]),
    ],
    ids=["same", "looser", "tighter", "unknown"],
)
def test_only_a_proof_passes(cli, propose, cap, codes):
    propose(cap, WALL)
    assert [cli("compare", *SIDES, "--fail-on", kind).code for kind in ("loosened", "tightened", "any")] == codes
    assert cli("replay", "calls.jsonl", *SIDES, "--fail-on", "could_loosen").code == codes[0]
    assert cli("compare", *SIDES).code == 0


def test_a_witness_can_be_saved_or_pasted(cli, propose, tmp_path):
    shown = cli("compare", *SIDES, "--write-witnesses", "found.jsonl").out
    assert cli("replay", "found.jsonl", *SIDES, "--format", "json").json["summary"]["loosened"] == 1
    example = tomllib.loads(f"examples = [{next(line for line in shown.splitlines() if 'expect' in line)}]")
    for cap, code in ((CAP, 0), (CAP | {"max": 30000}, 1)):
        propose(cap | example)
        assert cli("test", "new.toml").code == code


def test_the_same_inputs_give_the_same_bytes(propose, monkeypatch):
    propose({"type": "shell", "arg": "line", "deny": ["rm", "dd"], "ask_reads": ["**/.env"]}, {"type": "secrets"})
    reports = set()
    for seed in "123":
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        command = [sys.executable, "-m", "gatekeeper", "compare", "calls.jsonl", *SIDES, "--format", "json"]
        reports.add(subprocess.run(command, capture_output=True, check=True).stdout)
    assert len(reports) == 1


@pytest.mark.parametrize("format", FORMATS)
def test_a_replay_lists_the_edits_that_no_call_tested(cli, propose, format):
    propose(CAP | {"max": 10, "message": "Too much."})
    said = words(cli("replay", "calls.jsonl", *SIDES, "--format", format))
    assert "No recorded call tested 1 edit." in said
    assert "gate wall was removed" in said
    assert "gatekeeper compare --baseline old.toml --candidate new.toml" in said


def test_the_command_in_a_replay_runs(cli, propose):
    report = cli("replay", "calls.jsonl", *SIDES, "--format", "json").json
    assert [report["edits"][position]["setting"] for position in report["untested"]["edits"]] == ["max"]
    assert "Can it loosen? Yes." in cli(*shlex.split(report["untested"]["command"])[1:]).out


@pytest.mark.parametrize("format", FORMATS)
def test_a_replay_can_hold_the_comparison(cli, propose, format):
    ran = cli("replay", "calls.jsonl", *SIDES, "--compare", "--format", format)
    assert (ran.code, "Can it loosen? Yes." in words(ran), "pay: block -> allow" in words(ran)) == (0, True, True)


@pytest.mark.parametrize("command", [["compare"], ["replay", "calls.jsonl"]], ids=lambda words: words[0])
def test_an_accepted_edit_passes_and_no_other(cli, propose, command):
    review = [*command, *SIDES, "--fail-on", "could_loosen"]
    assert cli(*review, "--write-accepted", "accepted.toml").code == 1
    assert cli(*review, "--accept", "accepted.toml").code == 0
    for gates in ([CAP | {"max": 30001}, WALL], [CAP | {"max": 30000}], [CAP | {"max": 30000, "action": "ask"}, WALL]):
        propose(*gates)
        assert cli(*review, "--accept", "accepted.toml").code == 1


def test_a_policy_comes_from_git(cli, propose):
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com"]
    for step in (["init", "-q"], ["add", "old.toml"], ["commit", "-qm", "Add"]):
        subprocess.run([*git, *step], check=True)
    report = cli("compare", "--baseline", "HEAD:old.toml", "--candidate", "new.toml", "--format", "json").json
    assert (report["envelope"]["policies"]["baseline"]["file"], report["loosens"]["answer"]) == ("HEAD:old.toml", "yes")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["compare", "--candidate", "new.toml", "--fail-on", "loosened"], "without a baseline"),
        (["compare", "--baseline", "recorded", "--candidate", "new.toml"], "recorded verdicts are no policy"),
        (["compare", *SIDES, "--fail-on", "losened"], "did you mean 'loosened'?"),
        (["compare", *SIDES, "--write-witnesses", "old.toml"], "old.toml"),
        (["compare", *SIDES, "missing.jsonl"], "no such file"),
        (["replay", "calls.jsonl", *SIDES, "--fail-on", "could_loosen=1"], "takes no budget"),
        (["replay", "calls.jsonl", "--candidate", "new.toml", "--fail-on", "could_loosen"], "without a baseline"),
    ],
)
def test_mistakes_are_named(cli, propose, arguments, said):
    ran = cli(*arguments)
    assert (ran.code, said in ran.err) == (2, True), ran.err


LIMITED = {"id": "cap", "type": "cel", "tools": ["pay"], "expression": "args.amount > most"}
CLAMP = CAP | {"id": "clamp", "type": "clamp", "arg": "tip"}
VERIFIED = LIMITED | {"expression": "args.amount > 300 && !has(facts.verified)"}


@pytest.mark.parametrize(
    ("accepted", "later"),
    [
        [policy_text(LIMITED, WALL, define={"most": most}) for most in ("600", "6000")],
        [policy_text(VERIFIED, WALL, fact=[{"name": "verified", "tools": [tool]}]) for tool in ("verify", "*")],
        [policy_text(CAP | {"max": 400}, CLAMP, WALL), policy_text(CLAMP, CAP | {"max": 400}, WALL)],
        [policy_text(CAP | {"action": "ask"}, CAP | {"id": "most", "max": most}, WALL) for most in (900, 90000)],
        [policy_text(CAP, gate) for gate in (WALL | {"id": "other", "action": "ask"}, WALL | {"tools": ["none"]})],
    ],
    ids=["a new definition", "a new fact", "a new rewrite's place", "a gate beside it", "its replacement"],
)
def test_an_accepted_edit_pins_what_gives_it_its_effect(cli, propose, tmp_path, accepted, later):
    review = ["compare", *SIDES, "--fail-on", "loosened"]
    (tmp_path / "new.toml").write_text(accepted)
    assert cli(*review, "--write-accepted", "accepted.toml").code == 1
    assert cli(*review, "--accept", "accepted.toml").code == 0
    (tmp_path / "new.toml").write_text(later)
    assert cli(*review, "--accept", "accepted.toml").code == 1
