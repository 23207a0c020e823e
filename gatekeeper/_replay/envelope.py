"""What a report on policies was made from, so that it can be made again."""

from typing import Any

from gatekeeper._capture.reading import envelope
from gatekeeper._engine.policy import Policy, compiled_of


def policy_envelope(events: object, **policies: Policy | None) -> dict[str, Any]:
    gates = [gate.spec for policy in policies.values() if policy for gate in compiled_of(policy).gates]
    return envelope(events) | {
        "plugins": dict(sorted((gate.kind.type, gate.version) for gate in gates)),
        "policies": {role: _describe(policy) for role, policy in policies.items()},
    }


def _describe(policy: Policy | None) -> dict[str, Any]:
    if policy is None:
        return {"name": "recorded", "file": None, "fingerprint": None}
    return {"name": policy.name, "file": compiled_of(policy).spec.file, "fingerprint": policy.fingerprint}
