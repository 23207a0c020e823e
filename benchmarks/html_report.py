"""The HTML report and the slice at two sizes. Ten times the input should cost about ten times as much."""

import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time
from typing import Any

from playwright.sync_api import sync_playwright

from gatekeeper import Message, Policy, ToolCall, ToolResult
from gatekeeper._evidence.slice.slicing import failure_slice
from gatekeeper._report.review.replay_html import replay_html
from gatekeeper._review.reviewing import Reviewing
from gatekeeper.plugin import Event

POLICIES = Path(__file__).resolve().parent.parent / "policies"
SIZES = (5_000, 50_000)
OFFLINE_FLAGS = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
OFFLINE_FLAGS += ["--disable-component-update", "--disable-sync"]

# Each action is timed in the page, up to the layout that it causes.
TIMED = "() => { const start = performance.now(); %s; document.body.offsetHeight; return performance.now() - start; }"
ACTIONS = {
    "filter": "address.visit({text: 'refund 17'})",
    "open a row": "document.querySelector('#rows tr').click()",
    "step": "document.dispatchEvent(new KeyboardEvent('keydown', {key: 'ArrowLeft'}))",
    "mark a row": "byId('fine').click()",
}


def refunds(divergences: int) -> Iterator[Event]:
    """Sessions of a message and ten calls, five of which the proposed policy blocks."""
    for number in range(divergences):
        session, order, total = f"ticket-{number // 5}", f"A-{number}", 501 + number % 499
        if number % 5 == 0:
            yield Message("user", "Refund my orders.", session=session)
        yield ToolCall("get_order", {"order": order}, session=session)
        yield ToolResult({"order": order, "total": total}, session=session)
        yield ToolCall("issue_refund", {"order": order, "amount": total}, session=session)
        yield ToolResult("refunded", session=session)


def chain(calls: int) -> Iterator[Event]:
    """One session in which each call uses the result before it, and the last fails."""
    for number in range(calls):
        yield ToolCall("next_page", {"cursor": f"page-{number}"})
        yield ToolResult({"next": f"page-{number + 1}"}, error=number == calls - 1)


def timed(work: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    start = process_time()
    result = work(*arguments)
    return process_time() - start, result


def measure(size: int, page: Any, file: Path) -> dict[str, float]:
    events = list(refunds(size))
    today, proposed = (Policy.load(POLICIES / f"{name}.toml") for name in ("support", "support-proposed"))
    reviewing = Reviewing(events, today, proposed)
    replaying, comparison = timed(reviewing.collect)
    writing, text = timed(lambda: "".join(replay_html(reviewing.review, events, reviewing.question, show_values=False)))
    file.write_text(text)
    page.goto(file.as_uri())
    return {
        "divergences": comparison.summary.diverged,
        "replay, CPU s": replaying,
        "write the page, CPU s": writing,
        "page, MB": len(text) / 1e6,
        "load, ms": page.evaluate("performance.getEntriesByType('navigation')[0].domComplete"),
        **{f"{name}, ms": page.evaluate(TIMED % action) for name, action in ACTIONS.items()},
        "slice one session of that many calls, CPU s": timed(failure_slice, list(chain(size)))[0],
    }


def main() -> None:
    with sync_playwright() as playwright, TemporaryDirectory() as folder:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE_FLAGS)
        small, large = (measure(size, browser.new_page(), Path(folder) / f"{size}.html") for size in SIZES)
    for name in small:
        print(f"{name:<45}{small[name]:>12,.2f}{large[name]:>12,.2f}{large[name] / small[name]:>8.1f} x")


if __name__ == "__main__":
    main()
