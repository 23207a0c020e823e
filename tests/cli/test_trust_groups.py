import json
from pathlib import Path

import pytest

from tests.helpers import policy_text, write_lines


def calls(session, team, *tools):
    labels = [{"type": "session", "session": session, "labels": {"team": team} if team else {}}]
    return labels + [{"type": "call", "session": session, "tool": tool, "arguments": {}} for tool in tools]


@pytest.fixture
def report(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("p.toml").write_text(policy_text({"type": "forbidden_tool", "tools": "cancel"}))
    records = [*calls("good", "red", "get"), *calls("bad", "blue", *["get"] * 19, "cancel"), *calls("odd", None, "get")]
    write_lines(Path("c.jsonl"), *records)

    def write(command="check", *options, edit=lambda _: None):
        flag = "--policy" if command == "check" else "--candidate"
        data = cli(command, "c.jsonl", flag, "p.toml", "--format", "json", *options).json
        edit(data)
        Path(f"{command}.json").write_text(json.dumps(data))
        return f"{command}.json"

    return write


def groups(cli, *arguments):
    ran = cli("trust", *arguments, "--format", "json")
    return ran.code, [(each["name"], each["score"]) for each in ran.json["groups"]]


@pytest.mark.parametrize("written", [["check"], ["replay", "--by", "session"]])
def test_a_block_is_no_longer_hidden_by_look_ups(cli, report, written):
    file, fine = report(*written), [("good", 100), ("odd", 100)]
    assert cli("trust", file, "--strategy", "min", "--min-low", 90).code == 0
    assert groups(cli, file, "--by", "session", "--min-low", 90) == (0, [("bad", 95), *fine])
    assert groups(cli, file, "--by", "session", "--strategy", "min", "--min-low", 90) == (1, [("bad", 0), *fine])
    assert "bad#20 cancel" in cli("trust", file, "--by", "session").out


def test_labels_come_from_reports_and_reach_signal_files(cli, report):
    write_lines(Path("s.jsonl"), {"score": 0, "session": "good"}, {"score": 0.2})
    assert groups(cli, "s.jsonl", report("check", "--by", "team"), "--by", "team") == (
        0,
        [("(no session)", 20), ("red", 50), ("blue", 95), ("(no label)", 100)],
    )
    ran = cli("trust", report(), "--by", "team")
    assert (ran.code, "--by team --format json" in ran.err) == (2, True)


@pytest.mark.parametrize(
    ("command", "edit", "words"),
    [
        ("check", lambda data: data["verdicts"].pop(20), "verdicts are not listed"),
        ("check", lambda data: data["summary"].update(unreadable=1), "unreadable records"),
        ("replay", lambda _: None, "write the report with --by session"),
    ],
)
def test_what_a_report_left_out_fails_any_minimum(cli, report, command, edit, words):
    write_lines(Path("s.jsonl"), {"score": 1, "weight": 1000})
    ran = cli("trust", report(command, edit=edit), "s.jsonl", "--by", "session", "--min-score", 0)
    assert (ran.code, words in " ".join(ran.out.split())) == (1, True)


def test_a_session_with_no_score_or_no_known_label_fails(cli, report):
    write_lines(Path("s.jsonl"), {"label": "skipped", "session": "new"})
    file = report("check", "--by", "team")
    code, found = groups(cli, file, "s.jsonl", "--by", "session", "--min-score", 0)
    assert (code, found[0]) == (1, ("new", None))
    assert groups(cli, file, "s.jsonl", "--by", "team", "--min-score", 0)[0] == 1
    assert groups(cli, "s.jsonl", "--by", "session") == (3, [("new", None)])


def test_check_counts_sessions_by_label(cli, report):
    command = ["check", "c.jsonl", "--policy", "p.toml", "--by"]
    values = cli(*command, "team", "--format", "json").json["by"]["values"]
    assert [tuple(each.values()) for each in values] == [("blue", 1, 20, 1), ("red", 1, 1, 0), (None, 1, 1, 0)]
    assert "blue 1 20 1 (100.0%)" in " ".join(cli(*command, "team").out.split())
    assert cli(*command, "tema").code == 2


def append(*records):
    Path("c.jsonl").write_text(Path("c.jsonl").read_text() + write_lines(Path("more"), *records).read_text())


@pytest.mark.parametrize("command", ["check", "replay"])
def test_a_gap_lowers_the_coverage_and_counts_against_its_session(cli, report, command):
    before = cli("trust", report(command), "--format", "json").json
    append({"type": "gap", "session": "good"}, {"type": "gap", "session": "lost", "calls": 5})
    file = report(command, "--by", "team")
    after = cli("trust", file, "--min-coverage", 1, "--format", "json")
    assert (before["coverage"], after.json["coverage"]) == (1, pytest.approx(22 / 24))
    assert (after.code, after.json["score"]) == (1, before["score"])
    for by, failing in (("session", ["lost", "good"]), ("team", ["(no label)", "red"])):
        ran = cli("trust", file, "--by", by, "--min-score", 0, "--format", "json")
        assert [each["name"] for each in ran.json["groups"] if not each["gates"]["passed"]] == failing
        assert (ran.json["notes"], "is required" in ran.out, "add one" in ran.out) == ([], False, False)


def test_gaps_of_an_older_report_still_fail(cli, report):
    append({"type": "gap", "session": "good"})
    code, found = groups(cli, report(edit=lambda data: data.pop("gaps")), "--by", "session", "--min-score", 0)
    assert (code, found[0]) == (1, ("(no session)", None))


def test_only_a_signal_file_is_told_to_name_its_sessions(cli, report):
    append('{"session": "good", "tool": "get", "argum')
    write_lines(Path("s.jsonl"), {"score": 1})
    told = ['Give them a "session"' in " ".join(cli("trust", report(), *more, "--by", "session").out.split())
            for more in ([], ["s.jsonl"])]  # fmt: skip
    assert told == [False, True]


@pytest.mark.parametrize("by", [[], ["--by", "session"]])
def test_what_a_report_did_not_examine_is_passed_on(cli, report, by):
    Path("p.toml").write_text(policy_text({"id": "no", "type": "forbidden_tool", "tools": "Cancl"}))
    command = ["trust", report(), report("replay", "--by", "session", "--tool", "get"), *by, "--min-low", 100]
    ran, text = cli(*command, "--format", "json"), " ".join(cli(*command).out.split())
    found = [(each["report"], each["kind"]) for each in ran.json["unexamined"]]
    assert found == [("check.json", "unmatched"), ("replay.json", "filter"), ("replay.json", "unmatched")]
    assert (ran.code, "the gate no matched nothing" in text, "narrowed to tool get" in text) == (0, True, True)
