"""Checking a comparison's witnesses by way of a capture file and a replay."""

import json

from gatekeeper import ToolCall, replay
from gatekeeper._capture.writing import read_back


def assert_replay_confirms(compared, baseline, candidate):
    for change, possibility in (("loosened", compared.loosens), ("tightened", compared.tightens)):
        for witness in possibility.witnesses:
            events = read_back(json.dumps(record) + "\n" for record in witness.records)
            last = sum(isinstance(each, ToolCall) and each.session == events[-1].session for each in events)
            rows = replay(events, baseline=baseline, candidate=candidate).divergences
            found = [
                (row.change, row.baseline.action, row.candidate.action) for row in rows if row.ref.endswith(f"#{last}")
            ]
            assert (change, witness.baseline.action, witness.candidate.action) in found, witness.records
