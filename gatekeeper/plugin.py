"""Everything that a gate, a capture format or a suite stage needs. The built-in ones use nothing else."""

from typing import TYPE_CHECKING, Any

from gatekeeper._capture.call_shapes import calls_in
from gatekeeper._capture.reader import Accounted, Lineage, Reader
from gatekeeper._gate.answer import Answer, MissingEvidence
from gatekeeper._gate.base import ArgumentGate, Gate, Screen
from gatekeeper._gate.context import LASTING, Context, State
from gatekeeper._gate.history import Outcome, PastCall
from gatekeeper._gate.paths import ArgumentPaths, Place, arguments_of, write_path
from gatekeeper._gate.patterns import Pattern, ToolPatterns
from gatekeeper._gate.probe import Probe
from gatekeeper._gate.rewrites import rewritten
from gatekeeper._model.decoding import decode_result
from gatekeeper._model.errors import RecordError, suggest
from gatekeeper._model.events import (
    NOT_RECORDED,
    Approval,
    Event,
    Gap,
    Message,
    SessionEnd,
    SessionInfo,
    ToolCall,
    ToolResult,
    Turn,
    Unsupported,
)
from gatekeeper._model.hosts import HOSTS
from gatekeeper._model.native import native_events
from gatekeeper._model.sameness import value_key
from gatekeeper._model.settings import SettingError
from gatekeeper._model.values import parse_arguments, parse_container, parse_json, to_number, to_seconds
from gatekeeper._model.verdict import Provenance

__all__ = [
    "HOSTS",
    "LASTING",
    "NOT_RECORDED",
    "Accounted",
    "Answer",
    "Approval",
    "ArgumentGate",
    "ArgumentPaths",
    "Context",
    "Event",
    "Gap",
    "Gate",
    "Lineage",
    "Message",
    "MissingEvidence",
    "Outcome",
    "PastCall",
    "Pattern",
    "Place",
    "Probe",
    "Provenance",
    "Reader",
    "RecordError",
    "Screen",
    "SessionEnd",
    "SessionInfo",
    "SettingError",
    "State",
    "ToolCall",
    "ToolPatterns",
    "ToolResult",
    "Turn",
    "Unsupported",
    "arguments_of",
    "calls_in",
    "decode_result",
    "mcp_result",
    "native_events",
    "parse_arguments",
    "parse_container",
    "parse_json",
    "rewritten",
    "suggest",
    "to_number",
    "to_seconds",
    "value_key",
    "write_path",
]  # fmt: skip

_FOR_SUITES = ["CheckResult", "SuiteCheck", "SuiteItem", "SuiteStage"]
__all__ += _FOR_SUITES


def mcp_result(answer: dict[str, Any]) -> Any:
    """The value that gates see behind the MCP proxy, from a JSON-RPC message with a tool's `result` or `error`."""
    # On first use, since every gate imports this module.
    from gatekeeper._hosts.mcp.results import ToolAnswer

    return ToolAnswer(answer).seen


if TYPE_CHECKING:
    from gatekeeper._suite.plugins import CheckResult as CheckResult
    from gatekeeper._suite.plugins import SuiteCheck as SuiteCheck
    from gatekeeper._suite.plugins import SuiteItem as SuiteItem
    from gatekeeper._suite.plugins import SuiteStage as SuiteStage
else:

    def __getattr__(name: str) -> object:
        # On first use, since every gate imports this module and a hook has no time for the plugin scan.
        if name not in _FOR_SUITES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from gatekeeper._suite import plugins as suite_plugins

        return getattr(suite_plugins, name)
