"""What a report was made from, so that it can be made again. It holds no time, so equal runs give equal bytes."""

from typing import Any

from gatekeeper._capture.capture import Capture
from gatekeeper._capture.recognition import installed_formats
from gatekeeper._engine.policy import Policy, compiled_of
from gatekeeper._model.version import VERSION


def envelope(events: object = None, **policies: Policy | None) -> dict[str, Any]:
    """Call it after the events have been read, when their formats are known."""
    inputs = events.inputs if isinstance(events, Capture) else []
    formats = sorted({source.format for source in inputs if source.format})
    gates = [gate.spec for policy in policies.values() if policy for gate in compiled_of(policy).gates]
    return {
        "product": {"name": "gatekeeper", "version": VERSION},
        "plugins": dict(sorted((gate.kind.type, gate.version) for gate in gates)),
        "readers": {name: installed_formats()[name].version for name in formats},
        "policies": {role: _describe(policy) for role, policy in policies.items()},
        "inputs": [
            {"name": each.name, "size": each.size, "format": each.format} for each in inputs if not each.skipped
        ],
        "skipped_files": sum(source.skipped for source in inputs),
    }


def _describe(policy: Policy | None) -> dict[str, Any]:
    if policy is None:
        return {"name": "recorded", "file": None, "fingerprint": None}
    return {"name": policy.name, "file": compiled_of(policy).spec.file, "fingerprint": policy.fingerprint}
