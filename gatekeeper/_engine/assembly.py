"""From gates as their author wrote them, in a file or in code, to a compiled policy."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from gatekeeper._engine.compiled import CompiledPolicy
from gatekeeper._engine.compiled_gate import CompiledGate
from gatekeeper._model.settings import SettingError, settings_of, validate_settings
from gatekeeper._policy.examples import parse_examples
from gatekeeper._policy.loading import WrittenGate
from gatekeeper._policy.spec import PolicySpec


def assemble(spec: PolicySpec, written: Sequence[WrittenGate]) -> CompiledPolicy:
    """Validate the gates, give them their ids, and compile them."""
    scope = spec.scope()
    counts: Counter[str] = Counter()
    gates: dict[str, CompiledGate] = {}
    for each in sorted(written, key=lambda each: each.spec.kind.stage):
        kind = each.spec.kind
        counts[kind.type] += 1
        with each.blamed():
            validate_settings(kind, each.spec.settings)
            settings = _complete(kind, each.spec.settings, f"{kind.type}-{counts[kind.type]}")
            if settings["id"] in gates:
                first = gates[settings["id"]].spec.source or "another gate"
                raise SettingError("id", f"the id '{settings['id']}' is also used by {first}", "rename one of them")
            parse_examples(settings["examples"])
            gates[settings["id"]] = CompiledGate(replace(each.spec, settings=settings), scope)
    compiled = list(gates.values())
    return CompiledPolicy(replace(spec, gates=[gate.spec for gate in compiled]), compiled)


def _complete(kind: type, given: dict[str, Any], default_id: str) -> dict[str, Any]:
    """With defaults filled in and one way of writing each list, so that equal gates have equal settings."""
    settings = {name: setting.default for name, setting in settings_of(kind).items()} | given
    for name in ("tools", "when"):
        settings[name] = [settings[name]] if isinstance(settings[name], str) else settings[name]
    return settings | {"id": settings["id"] or default_id, "when": settings["when"] or None}
