import json
import shutil
import sys
from xml.etree import ElementTree

import pytest

from tests.helpers import ROOT, write_lines
from tests.plugins.test_installation import gatekeeper

CAPTURES = 'captures = "refund-run.jsonl"'
NON_EMPTY = '[[check]]\ntype = "non_empty"'

PLUGIN = """
from dataclasses import dataclass
from gatekeeper.plugin import CheckResult, SuiteCheck, SuiteStage

@dataclass(kw_only=True)
class Short(SuiteCheck):
    type = "short"
    most: int
    def check(self, item):
        return len(item.answer) <= self.most, "too long"

@dataclass(kw_only=True)
class Counted(SuiteStage):
    type = "counted"
    def run(self, items):
        return [CheckResult("pass", score=len(item.calls) / 4) for item in items]

def gatekeeper_checks(): return [Short]
def gatekeeper_stages(): return [Counted]
"""


@pytest.fixture
def suite(cli, tmp_path, monkeypatch):
    """Runs a suite file of these lines."""
    shutil.copy(ROOT / "captures/refund-run.jsonl", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return lambda *lines, options=(): cli("suite", write_lines(tmp_path / "s.toml", *lines).name, *options)


def test_the_samples_and_trust_over_their_json(suite, cli, tmp_path):
    passing = cli("suite", ROOT / "captures/refund-suite.toml")
    assert (passing.code, passing.out.splitlines()[0]) == (0, "refund passes: 1 of 1 item passed.")
    ran = cli("suite", ROOT / "captures/shop-suite.toml", "--format", "json")
    assert (ran.code, ran.json["summary"]) == (1, {"items": 4, "pass": 2, "fail": 1, "error": 1})
    assert "I have refunded" not in ran.out
    trust = cli("trust", write_lines(tmp_path / "r.json", ran.out), "--format", "json").json
    assert (trust["score"], trust["coverage"]) == (ran.json["trust"]["score"], 0.75)


def test_a_stage_that_cannot_run_leaves_the_others_to_print(suite):
    ran = suite(CAPTURES, NON_EMPTY, '[[stage]]\ntype = "policy"\nfile = "absent.toml"')
    assert ran.code == 1
    assert "checks  pass" in ran.out and "policy could not run\n  absent.toml: no such file" in ran.out


def test_no_items_and_no_stages_are_no_pass(suite, tmp_path):
    write_lines(tmp_path / "empty.jsonl")
    assert (suite('captures = "empty.jsonl"', NON_EMPTY).code, suite(CAPTURES).code) == (3, 3)
    ran = suite('captures = "empty.jsonl"', NON_EMPTY, options=["--format", "junit"])
    assert ElementTree.fromstring(ran.out).get("errors") == "1"


def test_junit_keeps_captured_text_as_text(suite, tmp_path):
    answers = {"<a>\x1b\ud800\uffff": "", "good": "yes", "unrecorded": None}
    messages = ({"type": "message", "role": "assistant", "session": id, "text": text} for id, text in answers.items())
    write_lines(tmp_path / "run.jsonl", *messages)
    lines = 'captures = "run.jsonl"', "tolerance.not_evaluable = 1", NON_EMPTY
    root = ElementTree.fromstring(suite(*lines, options=["--format", "junit"]).out)
    assert [root.get(key) for key in ("tests", "failures", "errors", "skipped")] == ["3", "1", "0", "1"]
    assert root.find(".//testcase").get("name").startswith("<a>\\x1b")
    assert "\x1b" not in suite(*lines).out


def test_a_saved_report_is_refused_before_the_agent_runs(suite, tmp_path):
    write_lines(tmp_path / "chatty_agent.py", "def answer(query):\n    print('thinking')\n    return query")
    lines = 'agent.callable = "chatty_agent:answer"', 'case = [{query = "a", expected = "a"}]'
    first = suite(*lines, options=["--output", "r.json", "--junit", "xml/", "--format", "json"])
    assert (first.code, first.err, len(list(tmp_path.glob("xml/*.xml")))) == (0, "thinking\n", 1)
    for option in ("--output", "--junit"):
        again = suite(*lines, options=[option, "r.json"])
        assert (again.code, "never overwritten" in again.err, "thinking" in again.err) == (2, True, False)
    assert json.loads((tmp_path / "r.json").read_text()) == first.json


QUALITY = '[[stage]]\ntype = "quality"\nrubric = "relevance"\nmodel = "m"'


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([CAPTURES, "nmae = 'a'"], "2: unknown key 'nmae'\nhint: did you mean 'name'?"),
        ([CAPTURES, "[[stage]]", "type = 'polcy'"], "3: unknown stage type 'polcy'\nhint: did you mean 'policy'?"),
        ([CAPTURES, "[[stage]]", "type = 'policy'"], "2: the key 'file' is missing"),
        ([CAPTURES, "[stage]", "type = 'policy'"], "2: 'stage' is not a list of tables\nhint: start each one with"),
        ([CAPTURES, "[[check]]", "type = 'expected_tools'", "tools = []"], "4: 'tools' is empty"),
        ([CAPTURES, "[[case]]", "id = 'a'", "expect = 'a'"], "4: unknown key 'expect'\nhint: did you mean 'expected'?"),
        ([CAPTURES, "[[case]]", "query = 'a'"], "2: the key 'id' is missing"),
        ([CAPTURES, "[[case]]", "id = 'a'", "[[case]]", "id = 'a'"], "5: two cases have the id 'a'"),
        ([CAPTURES, "[tolerance]", "not_evaluable = 1.0"], "3: 'not_evaluable' cannot be 1.0"),
        ([CAPTURES, QUALITY, "min_score = 0.5"], "2: the key 'endpoint' is missing"),
        ([CAPTURES, QUALITY, "endpoint = 'http://127.0.0.1'", "min_score = 80"], "7: 'min_score' cannot be 80"),
        ([CAPTURES, "[agent]", "callable = 'a:b'"], "1: a suite has an agent or captures, not both"),
        (["", "captures = 'absent'"], "2: absent: no such file or directory\nhint: a path starts from"),
        (["[agent]", "callable = 'absent_module:f'"], "2: 'absent_module:f' cannot be imported: ModuleNotFoundError"),
        (["[agent]", "callable = 'json:dumps'", "timeout = 0"], "3: 'timeout' cannot be 0"),
        ([], "1: the suite has nothing to run"),
    ],
)
def test_a_mistake_has_its_file_and_line(suite, lines, message):
    ran = suite(*lines)
    assert (ran.code, ran.out) == (2, "")
    assert ran.err.startswith(f"error: s.toml:{message}")


def test_a_key_under_the_wrong_table_says_so(suite):
    assert "move it above the first table" in suite(NON_EMPTY, CAPTURES).err


def test_a_module_that_another_shadows_is_refused(suite, tmp_path):
    write_lines(tmp_path / "json.py", "dumps = str")
    assert "another module named 'json' is already imported" in suite("agent.callable = 'json:dumps'").err


def test_an_installed_plugin_adds_a_stage_and_a_check(tmp_path):
    (tmp_path / "extra.py").write_text(PLUGIN)
    (tmp_path / "extra-2.5.dist-info").mkdir()
    (tmp_path / "extra-2.5.dist-info/METADATA").write_text("Name: extra\nVersion: 2.5\n")
    (tmp_path / "extra-2.5.dist-info/entry_points.txt").write_text("[gatekeeper]\nextra = extra\n")
    shutil.copy(ROOT / "captures/refund-run.jsonl", tmp_path)
    write_lines(tmp_path / "s.toml", CAPTURES, 'check = [{type = "short", most = 5}]', 'stage = [{type = "counted"}]')
    ran = gatekeeper(tmp_path, "suite", "s.toml", "--format", "json")
    report = json.loads(ran.stdout)
    assert (ran.returncode, [(each["name"], each["score"]) for each in report["signals"]]) == (
        1,
        [("checks", 0), ("counted", 0.75)],
    )
    stages = report["envelope"]["stages"]
    assert (stages["checks"]["checks"], stages["counted"]["evaluator"]) == ({"short": "2.5"}, "2.5")


def test_captures_are_read_through_a_map_beside_the_suite(cli, tmp_path):
    write_lines(tmp_path / "calls.csv", "chat,did,sum", "a,pay,5", "b,pay,900")
    write_lines(tmp_path / "map.toml", 'session = "chat"', 'tool = "did"', 'arguments = { amount = "sum" }')
    write_lines(tmp_path / "p.toml", "[[gate]]", 'type = "argument_limit"', 'arg = "amount"', "max = 500")
    stage = '[[stage]]\ntype = "policy"\nfile = "p.toml"'
    file = write_lines(tmp_path / "s.toml", 'captures = "calls.csv"', 'map = "map.toml"', stage)
    assert cli("suite", file, "--format", "json").json["summary"] == {"items": 2, "pass": 1, "fail": 1, "error": 0}
