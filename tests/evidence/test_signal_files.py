import json

import pytest

from gatekeeper import (
    Contract,
    GatekeeperError,
    ToolCall,
    TrustSignal,
    check,
    check_contract,
    fidelity,
    read_signals,
    replay,
    signals_from,
    trust_score,
)
from gatekeeper._model.events import Unreadable
from gatekeeper.plugin import Turn
from tests.helpers import call, policy, returned

FORMS = {
    "json": '[\n {"name": "é", "score": 0.5, "weight": 2} ,\n {"name": "b", "score": NaN}\n]\n',
    "jsonl": '{"name": "é", "score": 0.5, "weight": 2}\n\n{"name": "b", "score": null}',
    "toml": '# mine\n[[signal]]\nname = "é"\nscore = 0.5\nweight = 2\n[[signal]]\nname = "b"\nscore = nan\n',
}
LOST = Unreadable("capture.jsonl", 3, "not valid JSON")
CAP = policy({"type": "argument_limit", "arg": "amount", "max": 5})


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_every_form_gives_the_same_signals(tmp_path, form, named, encoding, newline):
    path = tmp_path / f"signals.{form if named else 'txt'}"
    path.write_text(FORMS[form], encoding=encoding, newline=newline)
    assert read_signals(path) == [TrustSignal("é", 0.5, 2), TrustSignal("b", float("nan"))]


@pytest.mark.parametrize(
    ("text", "line", "problem", "hint"),
    [
        ('[{"score": 1},\n{"score": 1,\n"wieght": 2}]', 3, "unknown key 'wieght'", "'weight'"),
        ('{"score": 1}\n{"score": 1, "label": "skiped"}', 2, "unknown label 'skiped'", "'skipped'"),
        ('[\n{"score": 85}]', 2, "'score' cannot be 85", "divide"),
        ('[{"score": "0.5"}]', 1, "it takes a number", "without quotes"),
        ('[{"score": 1, "weight": 1e999}]', 1, "'weight' cannot be inf", "finite"),
        ('[{"score": 1, "required": "no"}]', 1, "true or false", "without quotes"),
        ('[{"name": "a"}]', 1, "'score' is missing", "skipped"),
        ('{"score": 0, "score": 1}', 1, "given twice", "keep one"),
        ('{"score": 1}\n{"score": ', 2, "not valid JSON", "JSON Lines"),
        ("[\n0.5]", 2, "a signal cannot be 0.5", "JSON array"),
        ("[[signals]]\nscore = 1", 1, "unknown key 'signals'", "[[signal]]"),
        ("[signal]\nscore = 1", 1, "not a list", "[[signal]]"),
        ("[[signal]]\nscore = 1\n[[signal]]\nscore = 1\nrequird = true", 5, "unknown key 'requird'", "'required'"),
        ('{"schema": "gatekeeper.slice/1"}', 1, "a slice has no score", "fidelity"),
        ('{"schema": "gatekeeper.check/2"}', 1, "cannot be read as signals", "version 1"),
        ('{"schema": "gatekeeper.contract/1"}', 1, "the key 'summary' is missing", "again"),
    ],
)
def test_a_mistake_is_refused_with_line_and_hint(tmp_path, text, line, problem, hint):
    (path := tmp_path / "signals").write_text(text)
    with pytest.raises(GatekeeperError) as refusal:
        read_signals(path)
    assert (refusal.value.file, refusal.value.line) == (str(path), line)
    assert problem in refusal.value.problem
    assert hint in refusal.value.hint


def test_an_empty_file_among_others_lowers_the_coverage(tmp_path):
    (tmp_path / "good.json").write_text('[{"score": 1}]')
    (tmp_path / "crashed.json").write_text("")
    assert trust_score(read_signals(*tmp_path.iterdir())).coverage == 0.5


def test_only_a_report_may_be_larger_than_ten_mebibytes(tmp_path):
    (path := tmp_path / "big.json").write_text(
        json.dumps({"schema": "gatekeeper.judge/1", "score": 1}) + " " * 11 * 2**20
    )
    assert [signal.score for signal in read_signals(path)] == [1]
    path.write_text("[]" + " " * 11 * 2**20)
    with pytest.raises(GatekeeperError, match="10 MiB"):
        read_signals(path)


def figures(report):
    result = trust_score(signals_from(report))
    return result.score, round(result.coverage, 4)


def test_a_check_scores_its_verdicts_and_misses_the_unknown_and_the_unreadable():
    assert figures(check([call(amount=1), call(amount=9), ToolCall("tool"), LOST], CAP)) == (50, 0.5)
    assert figures(check([], CAP)) == (None, 0)


def test_a_crashed_gate_is_not_scored_as_a_block():
    report = check([call(amount=1), call(amount=9)], CAP).to_dict()
    report["verdicts"][1]["verdict"]["error"] = True
    assert figures(report) == (100, 0.5)


def test_a_replay_scores_the_share_of_calls_unchanged():
    events = [call(amount=1), call(amount=2), call(amount=3), call(amount=9), ToolCall("tool")]
    assert figures(replay(events, candidate=CAP)) == (75, 0.8)
    assert figures(replay(events, baseline=CAP, candidate=CAP)) == (100, 0.8)


def test_a_contract_scores_the_checks_that_were_decided():
    contract = Contract(required_tools=["a"], max_calls=0, max_tokens=9)
    assert figures(check_contract([call("a"), returned("ok"), LOST], contract)) == (50, 0.5)


def test_fidelity_is_covered_as_far_as_it_was_measured():
    run = [Turn(finish_reason="stop"), call("a")]
    assert figures(fidelity(run, run)) == (100, 0.9)
    assert figures(fidelity([*run, LOST], run)) == (100, 0.72)
    assert figures(fidelity(run, [])) == (None, 0)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"score": 0.7, "error": None}, (70, 1)),
        ({"score": 1, "error": "timed out"}, (None, 0)),
        ({"score": None}, (None, 0)),
    ],
)
def test_a_judge_report(keys, expected):
    assert figures({"schema": "gatekeeper.judge/1", "name": "relevance", **keys}) == expected


def test_a_suite_report_gives_its_own_signals():
    signals = [{"name": "checks", "score": 0.8, "weight": 3, "contribution": 80}, {"name": "judge", "label": "error"}]
    assert figures({"schema": "gatekeeper.suite/1", "signals": signals}) == (80, 0.75)
