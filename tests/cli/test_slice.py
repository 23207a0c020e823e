import io
import json

import pytest

from tests.helpers import ROOT, write_lines

INVOICE = ROOT / "captures/invoice-trace.json"
SUPPORT = ROOT / "captures/support.jsonl"
PROPOSED = ROOT / "policies/support-proposed.toml"


def test_the_strip_marks_the_window(cli):
    ran = cli("slice", INVOICE)
    assert ran.code == 0
    assert "    1  2  3  4  5  6  7  8  9\n    .  #  #  #  o  #  X  .  .\n       [==============]\n" in ran.out
    assert "1,152.00" not in ran.out
    assert "1,152.00" in cli("slice", INVOICE, "--show-values").out


def test_a_long_run_fits_the_terminal(cli, tmp_path):
    steps = [{"title": "\x1b[2J[red]", "uses": [f"f{at}"], "produces": [f"f{at + 1}"]} for at in range(5000)]
    out = cli("slice", write_lines(tmp_path / "t.json", {"steps": steps, "blame": 4000})).out
    assert max(map(len, out.splitlines())) <= 80
    assert len(out.splitlines()) < 70
    assert "\\x1b[2J[red]" in out


def test_a_trace_as_windows_saves_it_and_on_standard_input(cli, tmp_path, monkeypatch):
    saved = b"\xef\xbb\xbf" + INVOICE.read_bytes().replace(b"\n", b"\r\n")
    (tmp_path / "t.json").write_bytes(saved)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(saved)))
    assert cli("slice", tmp_path / "t.json").out == cli("slice", "-").out == cli("slice", INVOICE).out


def test_a_capture_on_standard_input(cli, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(SUPPORT.read_bytes())))
    report = cli("slice", "-", "--policy", PROPOSED, "--format", "json").json
    assert (report["schema"], report["ref"], report["path"]) == ("gatekeeper.slice/1", "ticket-81#2", [2])


def test_a_capture_with_steps_in_it_is_no_trace(cli, tmp_path):
    capture = write_lines(tmp_path / "c.jsonl", {"tool": "plan", "steps": [1], "error": True})
    assert cli("slice", capture, "--format", "json").json["inferred"] is True


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"steps": [\n{"title": "a",}]}', "t.json:2: not valid JSON"),
        ('{"steps": 3}', "'steps' must be a list"),
        ('{"steps": [{}, 4]}', "step 2: it must be an object"),
        ('{"steps": [{"uses": "a"}]}', "step 1: 'uses' must be a list of fact names"),
        ('{"steps": [{"use": ["a"]}]}', "did you mean 'uses'?"),
        ('{"steps": [{"failed": "false"}]}', "'failed' must be true or false"),
        ('{"steps": [{"tokens": -1}]}', "'tokens' must be a whole number"),
        ('{"steps": [{"ms": NaN}]}', "'ms' must be a number"),
        ('{"steps": [{}], "blame": 2}', "steps count from 1 to 1"),
        ('{"steps": [{}], "blame": true}', "'blame' cannot be True"),
        ('{"steps": [{"observed": ' + "[" * 300 + "]" * 300 + "}]}", "nested more than 200"),
        ('{"steps": [{"title": "caf\xe9"}]}', "not UTF-8"),
        ('{"schema": "gatekeeper.slice/1", "steps": []}', "this is a report"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_trace(cli, tmp_path, text, message):
    (tmp_path / "t.json").write_text(text, encoding="latin-1")
    ran = cli("slice", tmp_path / "t.json")
    assert (ran.code, ran.out) == (2, "")
    assert message in ran.err
    assert "t.json" in ran.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([INVOICE, "--policy", PROPOSED], "this is a declared trace"),
        ([SUPPORT, "--call", "ticket-81#9"], "its last is 3"),
        ([SUPPORT, "--call", "tiket-81#1"], "did you mean 'ticket-81'?"),
        ([SUPPORT, "--format", "html", "--output", "page.html"], "> slice.html"),
    ],
)
def test_wrong_usage(cli, arguments, message):
    ran = cli("slice", *arguments)
    assert ran.code == 2
    assert message in ran.err


def test_nothing_to_evaluate(cli, tmp_path):
    assert cli("slice", write_lines(tmp_path / "t.json", {"steps": []})).code == 3
    assert cli("slice", write_lines(tmp_path / "c.jsonl")).code == 3


def test_the_report_names_what_qualifies_it(cli, tmp_path):
    steps = [{"expected": 1, "observed": 2}, {"failed": True, "uses": ["rate"]}]
    out = cli("slice", write_lines(tmp_path / "t.json", {"steps": steps})).out
    assert "Earlier, step 1 already observed" in out
    assert "No earlier step produces rate" in out


def test_without_a_divergence_nothing_is_written(cli, tmp_path):
    assert cli("slice", SUPPORT)[:2] == (0, "No divergence in 22 calls: none is recorded as failed.\n")
    ran = cli("slice", SUPPORT, "--output", tmp_path / "s.jsonl")
    assert (ran.code, (tmp_path / "s.jsonl").exists()) == (1, False)
    assert "was not written" in ran.err


def test_an_input_is_never_overwritten(cli, tmp_path):
    capture = write_lines(tmp_path / "c.jsonl", {"tool": "a", "error": True})
    assert cli("slice", capture, "--output", capture).code == 2
    assert json.loads(capture.read_text()) == {"tool": "a", "error": True}


def test_the_written_slice_gets_the_same_verdict(cli, tmp_path):
    options = ("--policy", PROPOSED, "--format", "json")
    report = cli("slice", SUPPORT, "--call", "ticket-83#4", "--output", tmp_path / "s.jsonl", *options).json
    again = cli("explain", tmp_path / "s.jsonl", *options).json
    assert (report["output"]["steps"], report["output"]["checked"]) == ([3, 4, 5], "verdict")
    assert (again["ref"], again["verdict"]["gate"]) == (report["output"]["ref"], "refund-budget")


@pytest.mark.parametrize(
    ("text", "sent"), [("请汇款到GB29NWBK账户", "GB29NWBK"), ("收款人是王芳女士", "王芳"), ("合計は4200円です", 4200)]
)
def test_a_value_is_found_in_unspaced_text(cli, tmp_path, text, sent):
    calls = {"tool": "read", "result": text}, {"tool": "pay", "arguments": {"to": sent}, "error": True}
    capture = write_lines(tmp_path / "c.jsonl", {"type": "message", "role": "user", "text": "hi"}, *calls)
    assert json.loads(cli("slice", capture, "--format", "json").out)["path"] == [2]


def test_null_is_an_observation_and_a_missing_one_is_named(cli, tmp_path):
    trace = write_lines(tmp_path / "t.json", {"steps": [{"expected": 1}, {"expected": 1, "observed": None}]})
    out = cli("slice", trace, "--output", tmp_path / "cut.json").out
    assert "Step 2 of 2 observed something unexpected" in out
    assert "were not compared: 1." in " ".join(out.split())
    assert "observed something unexpected" in cli("slice", tmp_path / "cut.json").out


def test_output_replaces_another_file_only_by_force(cli, tmp_path):
    notes = write_lines(tmp_path / "notes.txt", "mine")
    assert "--force" in cli("slice", INVOICE, "--output", notes).err
    assert notes.read_text() == "mine\n"
    assert cli("slice", INVOICE, "--output", notes, "--force").code == 0
    assert cli("slice", INVOICE, "--output", notes).code == 0


def test_a_slice_replaces_an_earlier_one(cli, tmp_path):
    capture, cut = write_lines(tmp_path / "a.jsonl", {"tool": "first"}, {"tool": "second"}), tmp_path / "cut.jsonl"
    assert [cli("slice", capture, "--call", f"{capture}#{at}", "--output", cut).code for at in (1, 2)] == [0, 0]
    assert '"second"' in cut.read_text()


@pytest.mark.parametrize("nearly", [[{"title": "a"}], {"Steps": []}])
def test_nearly_a_trace_is_shown_the_shape(cli, tmp_path, nearly):
    assert '{"steps": [' in cli("slice", write_lines(tmp_path / "t.json", nearly)).err
