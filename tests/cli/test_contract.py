import pytest

from tests.helpers import ROOT, write_lines

RUN, SUPPORT = ROOT / "captures/refund-run.jsonl", ROOT / "captures/support.jsonl"
STRICT, LOOSE = ROOT / "captures/refund-contract.toml", ROOT / "captures/support-contract.toml"


@pytest.mark.parametrize(
    ("capture", "contract", "options", "code"),
    [
        (RUN, STRICT, [], 0),
        (SUPPORT, LOOSE, [], 1),
        (RUN, STRICT, ["--mutate"], 0),
        (RUN, LOOSE, ["--mutate"], 1),
        (SUPPORT, LOOSE, ["--mutate"], 1),
        (RUN, "absent.toml", [], 2),
        (RUN, ROOT / "policies/support.toml", [], 2),
    ],
)
@pytest.mark.parametrize("form", ["text", "json"])
def test_exit_codes(cli, capture, contract, options, code, form):
    assert cli("contract", capture, "--contract", contract, "--format", form, *options).code == code


def test_an_empty_capture_is_nothing_to_evaluate(cli, tmp_path):
    assert cli("contract", write_lines(tmp_path / "empty.jsonl"), "--contract", LOOSE).code == 3


def test_a_cut_last_line_leaves_every_check_not_evaluable(cli, tmp_path):
    (cut := tmp_path / "cut.jsonl").write_text(RUN.read_text()[:-10])
    ran = cli("contract", cut, "--contract", LOOSE, "--format", "json")
    assert (ran.code, ran.json["summary"]) == (1, {"pass": 0, "fail": 0, "not_evaluable": 3, "evaluator_error": 0})
    assert len(ran.json["checks"]) == 3


def test_json_lists_the_unnoticed_mutations(cli):
    report = cli("contract", RUN, "--contract", LOOSE, "--mutate", "--format", "json").json
    assert len(report["mutations"]) == 9
    assert {each["name"] for each in report["mutations"]} - set(report["unnoticed"]) == {"truncate_last_line"}
