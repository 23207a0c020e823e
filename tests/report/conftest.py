import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.html_report import OFFLINE_FLAGS
from gatekeeper import Policy, read_capture, replay
from gatekeeper._evidence.slice.session_steps import session_steps
from tests.helpers import shared
from tests.report.pages import report

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no chromium on PATH to open the report in")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE_FLAGS)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page, which must request nothing else and log no error."""
    page, file, requests, errors = browser.new_context().new_page(), tmp_path / "report.html", [], []
    page.on("request", lambda request: requests.append(request.url.partition("#")[0]))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))

    def open_page(text, place=""):
        file.write_text(text)
        page.goto("about:blank")
        page.goto(file.as_uri() + place)
        return page

    yield open_page
    page.context.close()
    assert (set(requests), errors) == ({file.as_uri()}, [])


@pytest.fixture(scope="session")
def airline():
    sides = {side: Policy.load(shared(f"cases/airline/{side}.toml")) for side in ("baseline", "candidate")}
    events = list(read_capture(shared("corpus/tau-bench/gpt-4o-airline.json")))
    comparison = replay(events, **sides, by="reward")
    sessions = session_steps(events, comparison)
    return comparison, sessions, report(events, **sides, by="reward", show_values=True)
