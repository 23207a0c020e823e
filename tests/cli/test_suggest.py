import tomllib

import pytest

from tests.helpers import ROOT, write_lines

SUPPORT = ROOT / "captures" / "support.jsonl"
PAY = {"tool": "pay", "arguments": {"amount": 5}, "session": "a"}


def test_the_policy_passes_its_examples_and_its_traffic(cli, tmp_path):
    path = tmp_path / "policy.toml"
    ran = cli("suggest", SUPPORT, "--output", path)
    assert (ran.code, ran.out) == (0, "")
    assert f"gatekeeper check CAPTURE --policy {path}" in ran.err
    assert path.read_text() == cli("suggest", SUPPORT).out
    assert '"support.jsonl"' in path.read_text()
    assert "whatever was bad" in path.read_text()
    assert cli("test", path).code == cli("check", SUPPORT, "--policy", path).code == 0


def test_json_has_the_same_gates_with_their_evidence(cli):
    report = cli("suggest", SUPPORT, "--format", "json").json
    assert [each["gate"] for each in report["gates"]] == tomllib.loads(cli("suggest", SUPPORT).out)["gate"]
    assert report["gates"][0]["calls"] == report["summary"]["calls"] > 0


def test_a_file_is_never_overwritten(cli, tmp_path):
    path = write_lines(tmp_path / "policy.toml", "mine")
    ran = cli("suggest", SUPPORT, "--output", path)
    assert (ran.code, path.read_text()) == (2, "mine\n")
    assert "the file exists" in ran.err


def test_a_missing_folder_is_named(cli, tmp_path):
    ran = cli("suggest", SUPPORT, "--output", tmp_path / "none" / "policy.toml")
    assert ran.code == 2
    assert "no such file or directory" in ran.err


@pytest.mark.parametrize("share", ["2", "-0.1", "nan"])
def test_an_allowance_is_a_share(cli, share):
    ran = cli("suggest", SUPPORT, "--allowance", share)
    assert (ran.code, ran.out) == (2, "")
    assert "from 0 to 1" in ran.err


def test_no_calls_write_nothing(cli, tmp_path):
    capture = write_lines(tmp_path / "empty.jsonl", {"type": "message", "role": "user", "text": "hi", "session": "a"})
    assert cli("suggest", capture, "--output", tmp_path / "policy.toml").code == 3
    assert not (tmp_path / "policy.toml").exists()


def test_unreadable_records_and_unenforced_limits_are_warned_of(cli, tmp_path):
    ran = cli("suggest", write_lines(tmp_path / "log.jsonl", PAY, '{"tool": ', PAY, PAY | {"arguments": "{"}))
    assert ran.code == 0
    assert "log.jsonl:2: unreadable record" in ran.err
    assert "'pay-amount-range' only observes" in ran.err
    assert "Not learnt from: 1 unreadable record" in ran.out
