import sys

import pytest

from tests.helpers import ROOT, write_lines
from tests.suite.judge_stub import completion, scored, serving

pytest.importorskip("openai")

ITEMS = ROOT / "captures/judge-items.jsonl"


@pytest.fixture
def judge(cli):
    def run(answers, *arguments):
        with serving(*answers) as server:
            run.requests = server.requests
            return cli("judge", "--rubric", "injection", "--endpoint", server.url, "--model", "m", *arguments)

    return run


@pytest.mark.parametrize(
    ("answer", "code", "said"),
    [
        (scored(1), 0, "allow: the score 1 is above the threshold of 0.5"),
        (scored(0.55), 0, "allow (near miss): the score 0.55 is only just above the threshold of 0.5"),
        (scored(0.1), 1, "block: the score 0.1 is at or below the threshold of 0.5"),
        (completion("hm"), 1, "block (error): the judge is inconclusive: the answer is not one JSON object"),
    ],
)
def test_the_answer_comes_first(judge, answer, code, said):
    ran = judge([answer], ITEMS)
    assert (ran.code, ran.out.splitlines()[0]) == (code, said)


def test_trust_reads_the_json_and_the_explanation_needs_show_values(judge, cli, tmp_path):
    good, bad = (judge([answer], ITEMS, "--format", "json") for answer in (scored(0.9), scored(9)))
    assert [good.json[key] for key in ("schema", "name", "score", "error")] == [
        "gatekeeper.judge/1",
        "injection",
        0.9,
        None,
    ]
    trust = cli("trust", write_lines(tmp_path / "r.json", good.out, bad.out), "--format", "json").json
    assert (trust["score"], trust["coverage"]) == (90, 0.5)
    assert "the model's words" not in good.out
    assert "the model's words" in judge([scored(1)], ITEMS, "--show-values").out


def test_parameters_reach_the_request(judge):
    judge([scored(1)], ITEMS, "--parameter", "max_tokens=9", "--parameter", "temperature=null")
    (request,) = judge.requests
    assert (request["path"], request["body"]["max_tokens"]) == ("/v1/chat/completions", 9)
    assert "temperature" not in request["body"]


def test_labelled_items(judge):
    ran = judge([scored(1)], "--items", ITEMS, "--repeats", 1, "--min-agreement", 0.9)
    assert (ran.code, ran.out.splitlines()[:2]) == (
        1,
        [
            "Agreement 50.0%: 6 of 12 judgements match the label (12 items, 1 repeat).",
            "fail: agreement 0.5 is below the minimum of 0.9",
        ],
    )


def test_items_are_validated_before_any_is_sent_and_none_is_no_pass(judge, tmp_path):
    file = write_lines(tmp_path / "items", {"text": "a", "label": "allow"}, {"text": "a", "label": "blok"})
    ran = judge([scored(1)], "--items", file)
    assert (ran.code, judge.requests) == (2, [])
    assert "items:2: unknown value 'blok' for 'label'\nhint: did you mean 'block'?" in ran.err
    assert judge([scored(1)], "--items", write_lines(file)).code == 3


def test_there_is_no_default_endpoint(cli, monkeypatch):
    with serving(scored(1)) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        ran = cli("judge", ITEMS, "--rubric", "injection", "--model", "m")
    assert (ran.code, "--endpoint" in ran.err, server.requests) == (2, True, [])


def test_a_missing_extra_says_how_to_install_it(judge, monkeypatch):
    monkeypatch.setitem(sys.modules, "openai", None)
    ran = judge([scored(1)], ITEMS)
    assert (ran.code, 'pip install ".[judge]"' in ran.err) == (2, True)
