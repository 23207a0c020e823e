from collections.abc import Iterator
from typing import Any

from gatekeeper.plugin import Event, Reader, RecordError, ToolCall, ToolResult, parse_arguments


class AuditLog(Reader):
    """A made-up audit log, with lines like {"ticket": 7, "operation": "refund", "params": {}, "ok": true}."""

    format = "example-audit"
    calls_per_record = 1

    @classmethod
    def recognises(cls, record: Any) -> bool:
        return "ticket" in record and "operation" in record

    def read(self, record: Any) -> Iterator[Event]:
        if not isinstance(record.get("operation"), str):
            raise RecordError("'operation' is missing")
        session = f"ticket-{record['ticket']}"
        yield ToolCall(record["operation"], parse_arguments(record.get("params")), session=session)
        if "ok" in record:
            yield ToolResult(error=not record["ok"], session=session)
