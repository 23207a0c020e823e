"""The address holds the reader's place."""

import re

from playwright.sync_api import expect

from tests.helpers import ROOT, call, policy
from tests.report.pages import FORBID_ALL, current, report


def view(page):
    """What the controls say, what the table has, and which row and step are open."""
    is_open = page.locator("dialog").is_visible()
    controls = page.evaluate("[...new FormData(document.forms.filters)].filter(([, value]) => value)")
    opened = is_open and (page.locator("dialog h2").inner_text(), current(page))
    return dict(controls), page.locator("#shown").inner_text(), opened


def test_back_forward_reload_and_a_pasted_link_show_the_same(visit, airline):
    page = visit(airline[2])
    actions = [
        lambda: page.get_by_role("button", name="Next", exact=True).click(),
        lambda: page.select_option("[name=gate]", "two-changes"),
        lambda: page.get_by_role("searchbox").press_sequentially("flights"),
        lambda: page.get_by_label("First divergences only").check(),
        lambda: (page.locator("#rows tr").first.click(), page.keyboard.press("ArrowLeft")),
        lambda: page.locator(".decides .link").first.click(),
        lambda: page.get_by_role("button", name="Next call").click(),
        lambda: (page.keyboard.press("Escape"), expect(page).not_to_have_url(re.compile("row="))),
    ]
    seen = [view(page)]
    links = [page.url]
    for action in actions:
        action()
        seen.append(view(page))
        links.append(page.evaluate("location.href"))
        assert seen[-1] != seen[-2]
    for before in reversed(seen[:-1]):
        page.go_back()
        assert view(page) == before
    for after in seen[1:6]:
        page.go_forward()
        assert view(page) == after
    page.reload()
    assert view(page) == seen[5]
    page.goto(links[7])
    assert view(page) == seen[7]
    page.goto("about:blank")
    page.go_back()
    assert view(page) == seen[7]
    assert view(visit(airline[2], "#" + links[6].partition("#")[2])) == seen[6]
    expect(page.locator("dialog h3")).to_be_in_viewport()


def test_an_address_that_does_not_fit_the_report(visit):
    text = report([call("pay")] * 3, candidate=policy(FORBID_ALL))
    page = visit(text, "#gate=%3Cimg%3E&row=gone%231&page=-4&step=x&%=%")
    assert view(page) == ({"gate": "<img>"}, "No call matches these filters.", False)
    expect(page.locator("#no-such-row")).to_be_visible()
    assert current(visit(text, "#row=%231&step=99&page=99")) == 3


def test_a_held_key_ends_at_the_right_address(visit):
    page = visit(report([call("pay")] * 260, candidate=policy(FORBID_ALL)), "#row=%231")
    press = "document.body.dispatchEvent(new KeyboardEvent('keydown', {key: 'ArrowRight', bubbles: true}))"
    page.evaluate(f"for (let count = 0; count < 250; count++) {press}")
    expect(page).to_have_url(re.compile("step=251$"))


def test_a_slice_keeps_its_step(visit, cli):
    page = visit(cli("slice", ROOT / "captures/invoice-trace.json", "--format", "html").out)
    page.keyboard.press("ArrowLeft")
    page.get_by_role("button", name="step 4, Convert to euros").click()
    page.reload()
    assert current(page) == 4
    page.go_back()
    expect(page.locator("h3")).to_contain_text("Step 6 of")
