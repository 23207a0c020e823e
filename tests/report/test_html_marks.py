"""Marking rows, and the accepted file that comes of it."""

import tomllib

from playwright.sync_api import expect

from gatekeeper import Message, ToolCall
from tests.helpers import call, policy, policy_text, write_lines
from tests.report.pages import FORBID_ALL, HOSTILE, SUPPORT_REPLAY, download, report

EARLIER = """
[[accepted_edit]]
edit = "an edit"
digest = "abc"
note = "Seen."
[[accepted]]
ref = "ticket-82#2"
tool = "change_address"
baseline = "block"
candidate = "ask"
note = "Agreed."
[[accepted]]
ref = "elsewhere#1"
tool = "look"
baseline = "allow"
candidate = "block"
stage = "result"
"""


def judge(page, position, judgement, note=""):
    page.locator("#rows tr").nth(position).click()
    page.get_by_role("button", name=judgement, exact=True).click()
    if note:
        page.get_by_label("Note", exact=True).fill(note)
    page.get_by_role("button", name="Close").click()


def test_the_download_is_what_accept_reads_and_keeps_earlier_entries(visit, cli, tmp_path):
    (earlier := tmp_path / "earlier.toml").write_text(EARLIER)
    page = visit(cli(*SUPPORT_REPLAY, "--accept", earlier, "--format", "html").out)
    expect(page.locator("#rows tr", has_text="ticket-82#2")).to_contain_text("acceptedAgreed.")
    page.select_option("[name=mark]", "unmarked")
    page.locator("#rows tr").first.click()
    for key in "fnfnfnw":
        page.keyboard.press(key)
    page.get_by_role("button", name="Close").click()
    expect(page.locator("#progress")).to_have_text("3 fine, 1 wrong, 1 accepted.")
    file = download(page, "accepted.toml", tmp_path)
    before, after = tomllib.loads(EARLIER), tomllib.loads(file.read_text())
    assert (after["accepted"][:2], after["accepted_edit"]) == (before["accepted"], before["accepted_edit"])
    ran = cli(*SUPPORT_REPLAY, "--accept", file, "--fail-on", "any", "--format", "json")
    assert (ran.code, [row.get("accepted") for row in ran.json["divergences"]]) == (1, [True] * 4 + [None])
    page.select_option("[name=mark]", "accepted")
    judge(page, 0, "Wrong")
    assert "ticket-82" not in download(page, "accepted.toml", tmp_path).read_text()


def test_captured_text_and_notes_stay_text_in_both_files(visit, cli, tmp_path):
    name = HOSTILE + '"\\\n[[gate]]\x7f ::error:: \U0001f600'
    capture = write_lines(tmp_path / "calls.jsonl", *[{"session": name, "tool": name, "arguments": {name: name}}] * 2)
    (candidate := tmp_path / "policy.toml").write_text(policy_text(FORBID_ALL))
    replay, note = ["replay", capture, "--candidate", candidate], 'say "no" \\ \u202e fw'
    page = visit(cli(*replay, "--show-values", "--format", "html").out)
    judge(page, 0, "Fine", note)
    judge(page, 1, "Wrong", note)
    accepted = download(page, "accepted.toml", tmp_path)
    assert tomllib.loads(accepted.read_text())["accepted"][0]["note"] == note
    assert cli(*replay, "--accept", accepted, "--format", "json").json["review"]["accepted"] == 1
    candidate.write_text(candidate.read_text() + download(page, "examples.toml", tmp_path).read_text())
    assert [len(gate["examples"]) for gate in tomllib.loads(candidate.read_text())["gate"]] == [1]
    assert "expected allow, got block" in " ".join(cli("test", candidate).out.split())


def test_a_group_is_marked_but_for_rows_judged_alone(visit, tmp_path):
    limit = {"type": "argument_limit", "tools": ["pay"], "arg": "amount", "max": 1}
    page = visit(report([call("pay", amount=2)] * 3 + [ToolCall("pay")], candidate=policy(limit)))
    judge(page, 0, "Wrong")
    page.get_by_role("button", name="All fine").first.click()
    expect(page.locator("#progress")).to_have_text("2 fine, 1 wrong, 1 unmarked.")
    page.get_by_label("Note for all that match").fill("As planned.")
    page.get_by_role("button", name="Mark these fine").click()
    expect(page.locator("#unlisted")).to_contain_text("leaves out 1 unknown")
    entries = tomllib.loads(download(page, "accepted.toml", tmp_path).read_text())["accepted"]
    assert [(entry["ref"], entry["note"]) for entry in entries] == [("#2", "As planned."), ("#3", "As planned.")]
    page.get_by_role("button", name="Mark these fine").click()
    expect(page.locator("#progress")).to_have_text("1 wrong, 3 unmarked.")


def test_marks_survive_a_reload_and_belong_to_one_call_and_verdict(visit):
    text = report([call("pay", amount=1)], candidate=policy(FORBID_ALL))
    page = visit(text)
    judge(page, 0, "Fine", "Kept.")
    page.reload()
    expect(page.locator("#rows tr")).to_contain_text("fineKept.")
    other_policy = report([call("pay", amount=1)], candidate=policy(FORBID_ALL | {"message": "No."}))
    other_call = report([call("pay", amount=2)], candidate=policy(FORBID_ALL))
    for shown, progress in ((other_policy, "1 unmarked."), (other_call, "1 unmarked."), (text, "1 fine.")):
        expect(visit(shown).locator("#progress")).to_have_text(progress)


def test_marks_outlive_an_edit_only_where_the_row_is_the_same(visit):
    def written(*earlier, most=5, said="Go on."):
        events = [Message("user", said), call("look"), call("tip", amount=9), call("pay")]
        gates = [*earlier, {"type": "clamp", "tools": ["tip"], "arg": "amount", "max": most}]
        return report(events, candidate=policy(*gates, {"type": "forbidden_tool", "tools": ["pay"]}))

    page = visit(written())
    judge(page, 0, "Fine")
    judge(page, 1, "Wrong", "Kept.")
    for text, marks in (
        (written({"type": "forbidden_tool", "tools": ["look"]}), ["", "fine", "wrongKept."]),
        (written(most=4), ["", "wrongKept."]),
        (written({"type": "forbidden_tool", "tools": ["pay"], "id": "another"}), ["fine", ""]),
        (written(said="Stop."), ["", ""]),
    ):
        expect(visit(text).locator("#rows td:last-child")).to_have_text(marks)


def test_two_tabs_keep_each_others_marks(visit):
    page = visit(report([call("pay")] * 2, candidate=policy(FORBID_ALL)))
    other = page.context.new_page()
    other.goto(page.url)
    judge(other, 0, "Fine")
    expect(page.locator("#progress")).to_have_text("1 fine, 1 unmarked.")
    judge(page, 1, "Wrong")
    expect(other.locator("#progress")).to_have_text("1 fine, 1 wrong.")


def test_the_page_works_where_storage_is_refused(visit, tmp_path):
    page = visit(report([call("pay")], candidate=policy(FORBID_ALL)))
    page.add_init_script(
        "Object.defineProperty(window, 'localStorage', {get() { throw new DOMException('', 'SecurityError'); }})"
    )
    page.reload()
    expect(page.locator("#not-stored")).to_be_visible()
    judge(page, 0, "Fine")
    assert len(tomllib.loads(download(page, "accepted.toml", tmp_path).read_text())["accepted"]) == 1
