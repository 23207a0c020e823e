"""A whole policy made ready to run."""

# The hook imports this module, and pathlib is slow to import.
# ruff: noqa: PTH119

import os
from collections.abc import Sequence

from gatekeeper._engine.compiled_gate import CompiledGate
from gatekeeper._engine.plan import Plans
from gatekeeper._policy.spec import PolicySpec


class CompiledPolicy:
    """`enforced` has the gates that count. If any only observe, `observed` has them all, as though enforced."""

    def __init__(self, spec: PolicySpec, gates: Sequence[CompiledGate] | None = None, *, polls: bool = False) -> None:
        self.spec = spec
        if gates is None:
            scope = spec.scope()
            gates = [CompiledGate(gate, scope) for gate in spec.gates]
        self.gates = gates
        enforced = [gate for gate in gates if "observe" not in (spec.mode, gate.gate.mode)]
        recheck, source = spec.after_mutate == "recheck", spec.file and os.path.basename(spec.file)
        self.enforced = Plans(enforced, recheck=recheck, source=source, polls=polls)
        self.observed = (
            Plans(gates, recheck=recheck, source=source, polls=polls) if len(enforced) < len(gates) else None
        )
        self.every_gate = self.enforced if self.observed is None else self.observed
        self.reads_caller = any(gate.reads_caller for gate in gates)
        self.shares = self.every_gate.shares
        """Whether a verdict can depend on other sessions."""
        self.keeps_history = bool(
            self.observed is not None or self.reads_caller or self.enforced.listeners or self.enforced.has_result_gates
        )
        """Whether a verdict can depend on anything but its own call, or a result can get one."""
        self.annotators = [gate for gate in gates if gate.annotates]
        self.needs_live_detail = bool(self.annotators) or any(gate.may_read_time for gate in gates)
