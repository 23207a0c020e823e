import json
import os
import re
import shutil
from collections import Counter

import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.html_report import OFFLINE_FLAGS, refunds
from gatekeeper import Message, Policy, ToolCall, ToolResult, read_capture, replay
from gatekeeper._evidence.slice.session_steps import session_steps
from gatekeeper._report.review.replay_html import replay_html
from gatekeeper.plugin import SessionInfo
from tests.helpers import ROOT, call, policy, shared

HOSTILE = (
    "</script><!--<script>document.title='run'</script><img src=x onerror=\"document.title='run'\">{{7*7}}\u202e\ud800"
)
SHOWN = HOSTILE.replace("\u202e\ud800", "\\u202e\\ud800")
SUPPORT = {"baseline": "support", "candidate": "support-proposed"}


def report(events, *, show_values=False, second_pass=None, **sides):
    sides = sides or {side: Policy.load(ROOT / f"policies/{name}.toml") for side, name in SUPPORT.items()}
    comparison = replay(events, **sides)
    sessions = session_steps(events if second_pass is None else second_pass, comparison)
    causes = dict.fromkeys(comparison.groups, "an edit")
    return "".join(
        replay_html(comparison, sessions, show_values=show_values, notes=["The gate failed."], causes=causes)
    )


def hostile_report():
    events = [
        SessionInfo(labels={"team": HOSTILE}, session=HOSTILE),
        Message("user", HOSTILE, session=HOSTILE),
        ToolCall(HOSTILE, {HOSTILE: HOSTILE}, session=HOSTILE),
        ToolResult(HOSTILE, session=HOSTILE),
    ]
    return report(events, show_values=True, candidate=policy({"type": "forbidden_tool", "tools": ["*"]}), by="team")


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no chromium on PATH to open the report in")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE_FLAGS)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page, which must request nothing else and log no error."""
    page, file, requests, errors = browser.new_page(), tmp_path / "report.html", [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))

    def open_page(text):
        file.write_text(text)
        page.goto(file.as_uri())
        return page

    yield open_page
    page.close()
    assert (requests, errors) == ([file.as_uri()], [])


@pytest.fixture(scope="module")
def airline():
    sides = {side: Policy.load(shared(f"cases/airline/{side}.toml")) for side in ("baseline", "candidate")}
    events = list(read_capture(shared("corpus/tau-bench/gpt-4o-airline.json")))
    comparison = replay(events, **sides, by="reward")
    sessions = session_steps(events, comparison)
    return comparison, sessions, "".join(replay_html(comparison, sessions, show_values=True))


def steps_marked(page, role):
    return [int(text) for text in page.locator(f".step.{role} .number").all_text_contents()]


def current(page):
    return int(page.locator('.step[aria-selected="true"] .number').text_content())


def test_values_appear_only_when_asked_for():
    capture = read_capture(ROOT / "captures/support.jsonl")
    plain, with_values = report(capture), report(capture, show_values=True)
    for value in ("tom@example.com", "4111 1111", "A-1043", "arrived cracked"):
        assert (value in plain, value in with_values) == (False, True)
    assert "mara@example.com" not in with_values, "her session does not diverge"
    assert report(capture) == plain


def test_embedded_json_has_no_angle_bracket():
    text = hostile_report()
    (embedded,) = re.findall(r'id="data">(.*)</script>\n', text)
    assert "<" not in embedded
    assert json.loads(embedded)["sessions"][0]["id"] == SHOWN
    assert text.isascii()


def test_filtering(visit, airline):
    comparison, _, text = airline
    page = visit(text)
    expect(page.locator("h1")).to_have_text("62 of 1,164 calls change, in 34 of 200 sessions.")
    expect(page.locator("#labels tbody tr")).to_have_count(2)
    page.get_by_role("button", name="Next", exact=True).click()
    expect(page.locator("#shown")).to_have_text("51 to 62 of 62")
    page.get_by_role("searchbox").press_sequentially("CANCEL_res")
    expect(page.locator("#rows tr")).to_have_count(
        sum(row.tool == "cancel_reservation" for row in comparison.divergences)
    )
    page.select_option("[name=change]", "loosened")
    expect(page.locator("#shown")).to_have_text("No call matches these filters.")
    for (was, now), calls in Counter(
        (row.baseline.action, row.candidate.action) for row in comparison.divergences
    ).items():
        page.get_by_role("button", name=f"{was} to {now}: {calls} call").click()
        expect(page.locator("#rows tr")).to_have_count(calls)
    page.get_by_role("button", name="Clear").click()
    page.get_by_label("First divergences only").check()
    expect(page.locator("#rows tr")).to_have_count(34)


def test_opening_a_row_and_stepping_by_keyboard(visit, airline):
    comparison, sessions, text = airline
    row, page = comparison.divergences[0], visit(text)
    session = sessions[row.session]
    page.locator("#rows button").nth(1).focus()
    page.keyboard.press("ArrowUp")
    page.keyboard.press("Enter")
    assert steps_marked(page, "divergence") == [current(page)] == [session.step_of_call[row.index]]
    assert (steps_marked(page, "path"), steps_marked(page, "bystander")) == (session.cut.path, session.cut.bystanders)
    baseline, candidate = page.locator(".side").all()
    expect(candidate.locator(".decides")).to_contain_text(row.candidate.gate)
    assert baseline.bounding_box()["y"] == candidate.bounding_box()["y"]
    walk = {
        "ArrowLeft": session.cut.divergence - 1,
        "Home": 1,
        "ArrowRight": 2,
        "Shift+ArrowRight": session.cut.path[0],
        "End": len(session.steps),
    }
    for key, number in walk.items():
        page.keyboard.press(key)
        expect(page.locator("dialog h3")).to_contain_text(f"Step {number} of")
    page.keyboard.press("Escape")
    expect(page.locator("#rows button").first).to_be_focused()


def test_themes_and_phone_width(visit, airline):
    page = visit(airline[2])
    page.set_viewport_size({"width": 360, "height": 740})
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 17, 22)")
    page.get_by_role("button", name="Light theme").click()
    expect(page.locator("body")).to_have_css("background-color", "rgb(246, 246, 243)")
    page.locator("#rows tr").first.click()
    for part in ("html", "dialog"):
        assert page.locator(part).evaluate("node => node.scrollWidth") <= 360


def test_captured_text_stays_text(visit):
    page = visit(hostile_report())
    expect(page.locator("#labels tbody th")).to_have_text(SHOWN)
    page.locator(".groups button").click()
    assert page.locator("[name=tool]").input_value() == SHOWN
    page.locator("#rows tr").click()
    expect(page.locator("#session-name")).to_have_text(SHOWN)
    page.keyboard.press("Home")
    expect(page.locator("dialog pre")).to_have_text(SHOWN)
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)
    assert page.title() != "run"


def test_a_clean_replay_shows_its_caveats(visit):
    page = visit(report([call("look")], candidate=policy({"id": "typo", "type": "forbidden_tool", "tools": ["lok"]})))
    expect(page.locator(".answer")).to_contain_text("Parts of a policy matched nothing")
    expect(page.locator(".answer")).to_contain_text("The gate failed.")
    expect(page.locator("#unmatched")).to_contain_text("no call of lok")
    expect(page.locator("#calls")).to_be_hidden()


def test_unknown_and_observed_rows_are_not_called_divergences(visit):
    limit = {"type": "argument_limit", "tools": ["pay"], "arg": "amount", "max": 1}
    watching = {"type": "forbidden_tool", "tools": ["look"], "mode": "observe"}
    page = visit(report([call("look"), ToolCall("pay")], candidate=policy(limit, watching)))
    expect(page.locator("#rows tr")).to_contain_text(["unknown", "observed only"])
    page.locator("#rows tr").first.click()
    expect(page.locator("dialog h3")).to_contain_text("first listed call")


def test_a_capture_that_cannot_be_read_twice(visit):
    page = visit(report(list(refunds(5)), second_pass=[]))
    page.locator("#rows tr").last.click()
    expect(page.locator("dialog")).to_contain_text("could not be read a second time")
    assert current(page) == 5


def test_a_long_session_is_drawn_in_stretches(visit):
    page = visit(report([call("pay")] * 1000, candidate=policy({"type": "forbidden_tool", "tools": ["pay"]})))
    page.locator("#rows tr").first.click()
    page.keyboard.press("End")
    assert (current(page), page.locator(".step").count(), page.locator("#rows tr").count()) == (1000, 200, 50)


def test_a_slice_has_bars_as_high_as_their_tokens(visit, cli):
    page = visit(cli("slice", ROOT / "captures/invoice-trace.json", "--format", "html").out)
    assert (current(page), steps_marked(page, "path"), steps_marked(page, "bystander")) == (7, [2, 3, 4, 6], [5])
    heights = [bar.bounding_box()["height"] for bar in page.locator(".bar").all()]
    assert heights[0] / heights[5] == pytest.approx(180 / 1180, abs=0.01)
    page.keyboard.press("ArrowLeft")
    page.get_by_role("button", name="step 4, Convert to euros").click()
    assert current(page) == 4
