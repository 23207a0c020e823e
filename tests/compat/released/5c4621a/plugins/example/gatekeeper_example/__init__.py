"""An example plugin. Gatekeeper finds these two functions through the entry point in pyproject.toml."""

from gatekeeper.plugin import Gate, Reader
from gatekeeper_example.audit_log import AuditLog
from gatekeeper_example.max_length import MaxLength


def gatekeeper_gates() -> list[type[Gate]]:
    return [MaxLength]


def gatekeeper_formats() -> list[type[Reader]]:
    return [AuditLog]
