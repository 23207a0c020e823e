"""What the page needs to keep a reviewer's marks, and to write the files that come of them."""

import tomllib
from collections import Counter
from collections.abc import Sequence
from hashlib import sha256
from typing import Any

from gatekeeper._evidence.slice.inference import deciding_links
from gatekeeper._evidence.slice.row_examples import RowExample, RowExamples
from gatekeeper._evidence.slice.session_steps import SessionSteps
from gatekeeper._model.files import MAX_FILE_BYTES
from gatekeeper._model.verdict import Verdict
from gatekeeper._replay.comparison import Comparison, Divergence
from gatekeeper._report.escaping import escape
from gatekeeper._report.html_data import RecordPool
from gatekeeper._report.toml_text import toml_value
from gatekeeper._review.accepted import AcceptedFile

_LARGEST_EXAMPLE = 100_000
_REMARKS = {
    "checked": "Checked: the candidate fails this as it did the recorded call.",
    "bare": "Checked, with no values. If a gate then lacks an argument or a message, add it, or use --show-values.",
    "shortened": "SHORTENED to the history that these verdicts need, so it may pass too soon. Replay the correction.",
    "unchecked": "NOT CHECKED, since the report has too many rows: it may lack history. --session narrows a report.",
    "differs": "DOES NOT REPRODUCE the recorded verdicts. Add the calls and messages that `gatekeeper explain` shows"
    " them to rest on, or leave it out.",
}
_TOO_LARGE = "NO EXAMPLE: it would be too large. `gatekeeper slice --call REF --output FILE` saves the call's history."
_NOT_READ = "NO EXAMPLE: the capture could not be read a second time."


def review_data(
    comparison: Comparison,
    rows: Sequence[Divergence],
    sessions: SessionSteps,
    accepted: AcceptedFile | None,
    candidate_text: str,
) -> dict[str, Any]:
    edits, entries = (accepted.edit_notes, accepted.row_notes) if accepted else ({}, {})
    digests = _row_digests(rows, sessions)
    return {
        "id": _digest([each["fingerprint"] for each in comparison.envelope["policies"].values()], digests),
        "digestOfRow": digests,
        "accepted": [key._asdict() | {"note": note} for key, note in entries.items()],
        "acceptedEdits": [key._asdict() | {"note": note} for key, note in edits.items()],
        "mostBytes": MAX_FILE_BYTES,
        "lastGateTakesExamples": _takes_examples(candidate_text),
    }


def example_data(rows: Sequence[Divergence], examples: RowExamples) -> dict[str, Any]:
    """Each row's example, as TOML. Every kind of row has its turn at being checked before any has a second."""
    pool, turns, seen = RecordPool(), [], Counter[tuple[str | None, str]]()
    for row in rows:
        seen[row.cause.gate, row.tool] += 1
        turns.append(seen[row.cause.gate, row.tool])
    lines: dict[str, int] = {}
    of_row = [0] * len(rows)
    for position in sorted(range(len(rows)), key=turns.__getitem__):
        remark, written = _written(rows[position], examples.of(rows[position]))
        of_row[position] = pool.add(remark=remark, lines=[lines.setdefault(line, len(lines)) for line in written])
    return {"examples": pool.records, "exampleLines": list(lines), "exampleOfRow": of_row}


def _written(row: Divergence, example: RowExample | None) -> tuple[str, list[str]]:
    if example is None:
        return _NOT_READ, []
    lines = list(map(toml_value, example.records))
    if sum(map(len, lines)) > _LARGEST_EXAMPLE:
        return _TOO_LARGE, []
    return _REMARKS.get(example.state) or _to_fill_in(row, example), lines


def _to_fill_in(row: Divergence, example: RowExample) -> str:
    records = example.records
    wanted = {
        "each call's `arguments`": True,
        "each message's `text`": any("role" in record for record in records),
        "any `result` that the gate reads": any("status" in record for record in records),
        "`expect_arguments`": "expect_arguments" in records[-1],
        "any `timestamp` or `caller` that it needs": True,
    }
    read = dict.fromkeys(text for link in deciding_links(row.cause) for text in link.evidence)
    evidence = f" The gate's evidence: {escape(', '.join(read))}." if read else ""
    parts = ", ".join(part for part, is_wanted in wanted.items() if is_wanted)
    return f"FILL IN {parts}; or replay with --show-values.{evidence}"


def _row_digests(rows: Sequence[Divergence], sessions: SessionSteps) -> list[str]:
    """Marks are stored under them, so each changes with the row's session, call or verdicts, and with nothing else."""
    histories = {name: _digest(sessions.histories[name].events) for name in sessions.stepped}
    return [
        _digest(
            (histories.get(row.session), row.ref, row.call, row.stage, row.edited, row.observed),
            _substance(row.baseline),
            _substance(row.candidate),
        )
        for row in rows
    ]


def _substance(verdict: Verdict) -> tuple[Any, ...]:
    """Without what other gates' edits shift: lines, the rest of the chain, and the number in a default id."""
    link = verdict.provenance
    kind, _, number = (verdict.gate or "").rpartition("-")
    gate = kind if number.isdigit() and link.rule.startswith(f"{kind}.") else verdict.gate
    rewritten = (verdict.arguments, verdict.result) if verdict.changed else None
    return verdict.action, gate, verdict.reason, link.rule, link.evidence, link.threshold, link.actual, rewritten


def _digest(*content: Any) -> str:
    return sha256(ascii(content).encode()).hexdigest()[:16]


def _takes_examples(policy_text: str) -> bool:
    """TOML cannot add a table to a list that is written as `examples = [...]`, and the file may have no gate."""
    try:
        return isinstance(tomllib.loads(f"{policy_text}\n[[gate.examples]]\n")["gate"], list)
    except tomllib.TOMLDecodeError:
        return False
