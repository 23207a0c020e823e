"""The calls that wait for approval, for the terminal."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from rich.console import RenderableType

from gatekeeper._report.json_text import to_json
from gatekeeper._report.text import count, indented, line


def approvals_text(waiting: Sequence[dict[str, Any]]) -> Iterator[RenderableType]:
    yield line((f"Waiting for approval: {count(len(waiting), 'call')}.", "bold"))
    for each in waiting:
        yield line()
        yield line((each["id"], "bold"), f"  {each['tool']}  ", (f"session {each['session']}", "dim"))
        yield indented(line(f"{each['gate']}: {each['reason']}"))
        # In full, since a value that is cut could hide what is being approved.
        for name in ("arguments", "caller"):
            if each[name] is not None:
                yield indented(line((f"{name}: ", "dim"), to_json(each[name])))
        expiry = "" if each["expires"] is None else f", expires {_time(each['expires'])}"
        yield indented(line((f"asked {_time(each['asked'])}{expiry}", "dim")))


def answer_text(answer: dict[str, Any]) -> Iterator[RenderableType]:
    yield line(f"{'Approved' if answer['approved'] else 'Denied'} {answer['id']}, as {answer['by']}.")


def _time(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S} UTC"
