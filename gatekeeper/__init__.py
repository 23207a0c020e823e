"""A policy engine for AI agents' tool calls. Plugins are written against `gatekeeper.plugin`."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gatekeeper._authoring.catalogue import list_formats as list_formats
    from gatekeeper._authoring.catalogue import list_gates as list_gates
    from gatekeeper._authoring.coverage import coverage as coverage
    from gatekeeper._authoring.example_runs import run_examples as run_examples
    from gatekeeper._authoring.lint.linting import lint as lint
    from gatekeeper._authoring.policy_schema import policy_schema as policy_schema
    from gatekeeper._authoring.suggest.suggestion import suggest_policy as suggest_policy
    from gatekeeper._authoring.sweep import sweep as sweep
    from gatekeeper._capture.capture import read_capture as read_capture
    from gatekeeper._capture.redaction import redact as redact
    from gatekeeper._capture.stats import stats as stats
    from gatekeeper._capture.writing import convert as convert
    from gatekeeper._engine.policy import Policy as Policy
    from gatekeeper._engine.session import Session as Session
    from gatekeeper._evidence.contract.checking import check_contract as check_contract
    from gatekeeper._evidence.contract.mutation_testing import mutate_contract as mutate_contract
    from gatekeeper._evidence.contract.terms import Contract as Contract
    from gatekeeper._evidence.fidelity.comparing import fidelity as fidelity
    from gatekeeper._evidence.slice.slicing import failure_slice as failure_slice
    from gatekeeper._evidence.trust.report_signals import signals_from as signals_from
    from gatekeeper._evidence.trust.score import TrustSignal as TrustSignal
    from gatekeeper._evidence.trust.score import trust_score as trust_score
    from gatekeeper._evidence.trust.signal_files import read_signals as read_signals
    from gatekeeper._live.approving import Approvals as Approvals
    from gatekeeper._live.asking import ApprovalRequest as ApprovalRequest
    from gatekeeper._live.guard import Blocked as Blocked
    from gatekeeper._live.guard import Guard as Guard
    from gatekeeper._live.observers import VerdictNotice as VerdictNotice
    from gatekeeper._model.errors import CaptureError as CaptureError
    from gatekeeper._model.errors import GatekeeperError as GatekeeperError
    from gatekeeper._model.errors import PluginError as PluginError
    from gatekeeper._model.errors import PolicyError as PolicyError
    from gatekeeper._model.events import Approval as Approval
    from gatekeeper._model.events import Message as Message
    from gatekeeper._model.events import ToolCall as ToolCall
    from gatekeeper._model.events import ToolResult as ToolResult
    from gatekeeper._model.verdict import Provenance as Provenance
    from gatekeeper._model.verdict import Verdict as Verdict
    from gatekeeper._replay.checking import check as check
    from gatekeeper._replay.comparison import Comparison as Comparison
    from gatekeeper._replay.comparison import Divergence as Divergence
    from gatekeeper._replay.explaining import explain as explain
    from gatekeeper._replay.replaying import replay as replay
    from gatekeeper._replay.selection import Selection as Selection
    from gatekeeper._report.authoring.suggestion_toml import suggestion_toml as suggestion_toml
    from gatekeeper._review.compare.comparing import compare as compare
    from gatekeeper._review.reviewing import review as review
    from gatekeeper._suite.judge.scoring import Judge as Judge
    from gatekeeper._suite.suite import Suite as Suite

# Each name is imported on first use, so that a hook pays only for what it needs.
_PUBLIC = {
    "_capture.capture": ["read_capture"],
    "_capture.writing": ["convert"],
    "_evidence.contract.terms": ["Contract"],
    "_evidence.contract.checking": ["check_contract"],
    "_evidence.fidelity.comparing": ["fidelity"],
    "_suite.judge.scoring": ["Judge"],
    "_evidence.contract.mutation_testing": ["mutate_contract"],
    "_evidence.trust.report_signals": ["signals_from"],
    "_evidence.trust.signal_files": ["read_signals"],
    "_evidence.slice.slicing": ["failure_slice"],
    "_authoring.suggest.suggestion": ["suggest_policy"],
    "_suite.suite": ["Suite"],
    "_evidence.trust.score": ["TrustSignal", "trust_score"],
    "_live.asking": ["ApprovalRequest"],
    "_live.guard": ["Blocked", "Guard"],
    "_live.observers": ["VerdictNotice"],
    "_model.errors": ["CaptureError", "GatekeeperError", "PluginError", "PolicyError"],
    "_model.events": ["Approval", "Message", "ToolCall", "ToolResult"],
    "_model.verdict": ["Provenance", "Verdict"],
    "_engine.policy": ["Policy"],
    "_engine.session": ["Session"],
    "_authoring.catalogue": ["list_formats", "list_gates"],
    "_replay.checking": ["check"],
    "_replay.comparison": ["Comparison", "Divergence"],
    "_authoring.coverage": ["coverage"],
    "_authoring.example_runs": ["run_examples"],
    "_replay.explaining": ["explain"],
    "_authoring.lint.linting": ["lint"],
    "_authoring.policy_schema": ["policy_schema"],
    "_capture.redaction": ["redact"],
    "_live.approving": ["Approvals"],
    "_replay.replaying": ["replay"],
    "_review.compare.comparing": ["compare"],
    "_review.reviewing": ["review"],
    "_replay.selection": ["Selection"],
    "_capture.stats": ["stats"],
    "_authoring.sweep": ["sweep"],
    "_report.authoring.suggestion_toml": ["suggestion_toml"],
}
__all__ = sorted(name for names in _PUBLIC.values() for name in names)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        from importlib import import_module

        for module, names in _PUBLIC.items():
            if name in names:
                return globals().setdefault(name, getattr(import_module(f"{__name__}.{module}"), name))
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
