"""Reports to open, and what to ask of an open one."""

from gatekeeper import Message, Policy, ToolCall, ToolResult
from gatekeeper._report.review.replay_html import replay_html
from gatekeeper._review.reviewing import Reviewing
from gatekeeper.plugin import SessionInfo
from tests.helpers import ROOT, policy

HOSTILE = (
    "</script><!--<script>document.title='run'</script><img src=x onerror=\"document.title='run'\">{{7*7}}\u202e\ud800"
)
SHOWN = HOSTILE.replace("\u202e\ud800", "\\u202e\\ud800")
PHONE = {"width": 390, "height": 740}
FORBID_ALL = {"type": "forbidden_tool", "tools": ["*"]}
TODAY, PROPOSED = ROOT / "policies/support.toml", ROOT / "policies/support-proposed.toml"
SUPPORT_REPLAY = ["replay", ROOT / "captures/support.jsonl", "--baseline", TODAY, "--candidate", PROPOSED]


def report(events, *, show_values=False, second_pass=None, baseline=None, candidate=None, **options):
    if candidate is None:
        baseline, candidate = Policy.load(TODAY), Policy.load(PROPOSED)
    reviewing = Reviewing(events, baseline, candidate, **options)
    reviewing.collect()
    again = events if second_pass is None else second_pass
    return "".join(replay_html(reviewing.review, again, reviewing.question, show_values=show_values))


def hostile_report():
    events = [
        SessionInfo(labels={"team": HOSTILE}, session=HOSTILE),
        Message("user", HOSTILE, session=HOSTILE),
        ToolCall(HOSTILE, {HOSTILE: HOSTILE}, session=HOSTILE),
        ToolResult(HOSTILE, session=HOSTILE),
    ]
    return report(events, show_values=True, candidate=policy(FORBID_ALL), by="team")


def current(page):
    return int(page.locator('.step[aria-selected="true"] .number').text_content())


def download(page, name, folder):
    with page.expect_download() as started:
        page.get_by_role("button", name=f"Download {name}").click()
    started.value.save_as(folder / name)
    return folder / name
