"""What the page shows."""

import json
import re
from collections import Counter

import pytest
from playwright.sync_api import expect

from benchmarks.html_report import refunds
from gatekeeper import ToolCall, read_capture
from tests.helpers import ROOT, call, policy
from tests.report.pages import FORBID_ALL, PHONE, SHOWN, SUPPORT_REPLAY, current, hostile_report, report


def steps_marked(page, role):
    return [int(text) for text in page.locator(f".step.{role} .number").all_text_contents()]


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
    session = sessions.stepped[row.session]
    page.locator("#rows a").nth(1).focus()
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
    expect(page.locator("#rows a").first).to_be_focused()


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
    page.locator(".group").click()
    assert page.locator("[name=tool]").input_value() == SHOWN
    page.locator("#rows tr").click()
    expect(page.locator("#session-name")).to_have_text(SHOWN)
    page.keyboard.press("Home")
    expect(page.locator(".detail pre")).to_have_text(SHOWN)
    expect(page.locator(".evidence pre").first).to_have_text(SHOWN)
    page.reload()
    expect(page.locator("#session-name")).to_have_text(SHOWN)
    assert re.fullmatch(r"[\w%&=+.*-]+", page.url.partition("#")[2])
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)
    assert page.title() != "run"


def test_a_clean_replay_shows_its_caveats(visit):
    page = visit(report([call("look")], candidate=policy({"id": "typo", "type": "forbidden_tool", "tools": ["lok"]})))
    expect(page.locator(".answer")).to_contain_text("Parts of a policy matched nothing")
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


def test_a_list_of_earlier_calls_says_where_it_is_cut(visit):
    page = visit(report([call("pay")] * 301, candidate=policy({"type": "budget", "max_calls": 300})))
    page.locator("#rows tr").first.click()
    expect(page.locator(".decides")).to_contain_text("and 280 more")


def test_a_slice_has_bars_as_high_as_their_tokens(visit, cli):
    page = visit(cli("slice", ROOT / "captures/invoice-trace.json", "--format", "html").out)
    assert (current(page), steps_marked(page, "path"), steps_marked(page, "bystander")) == (7, [2, 3, 4, 6], [5])
    heights = [bar.bounding_box()["height"] for bar in page.locator(".bar").all()]
    assert heights[0] / heights[5] == pytest.approx(180 / 1180, abs=0.01)
    page.keyboard.press("ArrowLeft")
    page.get_by_role("button", name="step 4, Convert to euros").click()
    assert current(page) == 4


def test_a_row_opens_on_what_was_asked_and_sent_in_plain_words(visit, airline):
    page = visit(airline[2])
    page.locator("#rows tr").first.click()
    message, arguments = page.locator(".evidence section > pre").all()
    expect(message).to_contain_text("use Gift Card 6276644")
    expect(arguments).to_contain_text('"payment_id": "gift_card_6276644"')
    for shown in (message, arguments):
        expect(shown).to_be_in_viewport(ratio=1)
    expect(page.locator("dialog h2")).to_contain_text("Call #17")
    expect(page.locator("dialog h3")).to_contain_text(re.compile("Call #17.*Step 36 of 43, counting messages"))
    expect(page.locator('.step[aria-selected="true"] .name')).to_have_text("#17")
    expect(page.locator(".decides")).to_contain_text("call #14, update_reservation_flights failed")
    expect(page.locator(".detail")).to_contain_text("reservation_id, payment_id, first seen in call #1")
    assert not re.search(r"@\d", page.locator("dialog").inner_text())


def test_a_slice_explains_its_figures(visit, cli):
    page = visit(cli("slice", ROOT / "captures/invoice-trace.json", "--format", "html").out)
    expect(page.locator(".figures div", has_text="bystanders")).to_contain_text(re.compile("step 5.*play no part"))


def test_a_whole_name_selects_only_that_session_or_call(visit):
    calls = {"logs/a b:15": 12, "logs/a b:155": 1, "logs/c:22": 1, "logs/c:221": 1}
    events = [ToolCall("pay", {}, session=name) for name, count in calls.items() for _ in range(count)]
    candidate = policy({"type": "forbidden_tool", "tools": ["pay"]})
    page = visit(report([*events, ToolCall("look", {}, session="logs/c:2")], candidate=candidate))
    expect(page.locator("#folder")).to_have_text("Sessions are in logs/")
    assert "logs/" not in page.locator("#rows").inner_text()
    found = {"logs/a b:15": 12, "a b:15": 12, "a b:15#1": 1, "c:22 pay": 1, "logs/c:2": 0, "c:": 2}
    for text, count in found.items():
        page.get_by_role("searchbox").fill(text)
        expect(page.locator("#rows tr")).to_have_count(count)


def test_an_arrow_in_the_filter_has_a_direction(visit, airline):
    page = visit(airline[2])
    found = {"allow \u2192 block": 27, "block \u2192 allow": 2, "Block->allow": 2, "block ->": 2, "-> allow": 2}
    found |= {"allow -> bl": 27, "mutate -> mutate": 4, "two-changes allow -> block flights": 22, "ask -> allow": 0}
    for text, count in found.items():
        page.get_by_role("searchbox").fill(text)
        expect(page.locator("#rows tr")).to_have_count(count)


def test_text_copied_from_a_row_finds_it(visit, airline):
    page = visit(airline[2])
    for text in page.locator("#rows tr").all_inner_texts()[::5]:
        page.get_by_role("searchbox").fill(" ".join(text.split()))
        assert page.locator("#rows tr").all_inner_texts() == [text]


@pytest.mark.parametrize("part", ["a", "code"])
def test_dragging_selects_and_does_not_open(visit, airline, part):
    page = visit(airline[2])
    target = page.locator(f"#rows {part}").first
    target.scroll_into_view_if_needed()
    box = target.bounding_box()
    page.mouse.move(box["x"] + 1, box["y"] + 8)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] - 1, box["y"] + 8, steps=4)
    page.mouse.up()
    assert page.evaluate("String(getSelection())") == target.inner_text()
    expect(page.locator("dialog")).to_be_hidden()


def test_a_failed_gate_does_not_look_like_a_passed_one(visit, cli):
    looks = []
    for rule, words in (("loosened", "Failed on loosened."), ("loosened=1", "Passed.")):
        page = visit(cli(*SUPPORT_REPLAY, "--fail-on", rule, "--format", "html").out)
        expect(page.locator(".outcome b")).to_contain_text(words)
        looks.append((page.locator(".outcome").evaluate("node => getComputedStyle(node).background"), page.title()))
    assert [failed == passed for failed, passed in zip(*looks, strict=True)] == [False, False]


@pytest.mark.parametrize("width", [320, 390, 1280])
def test_labels_keep_to_their_boxes(visit, width):
    limit = {"type": "argument_limit", "tools": ["pay"], "arg": "amount", "max": 1}
    page = visit(report([call("look")] * 1100 + [ToolCall("pay")], candidate=policy(limit)))
    page.set_viewport_size({"width": width, "height": 740})
    spills = "nodes => nodes.filter(node => node.scrollWidth > node.clientWidth).map(node => node.textContent)"
    assert page.locator(".matrix th, .stretches").evaluate_all(spills) == []
    page.locator("#rows tr").click()
    gap = "([left, right]) => right.getBoundingClientRect().left - left.getBoundingClientRect().right"
    assert page.locator(".step .number").evaluate_all(gap) >= 4


def test_on_a_phone_a_link_leaves_the_headings_and_close_in_view(visit, airline):
    page = visit(airline[2])
    page.set_viewport_size(PHONE)
    page.locator("#rows tr").first.click()
    for link in (".decides .link", ".detail .link"):
        page.locator(link).last.click()
        for part in ("dialog h2", "dialog h3", "#close", "#fine"):
            expect(page.locator(part)).to_be_in_viewport(ratio=0.99)


def test_enter_on_next_step_goes_on_stepping(visit):
    page = visit(report([call("pay")] * 4, candidate=policy(FORBID_ALL)))
    page.locator("#rows tr").first.click()
    page.get_by_role("button", name="Next step").focus()
    for number in (2, 3, 4, 4):
        page.keyboard.press("Enter")
        assert current(page) == number
    expect(page.get_by_role("button", name="Next step")).to_be_focused()
