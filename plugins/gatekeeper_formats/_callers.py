"""Who a trace was run for: its user's id and the application's metadata. Nothing that says how it turned out."""

from collections.abc import Mapping
from typing import Any

from gatekeeper_formats._recorded import decoded, first
from gatekeeper_formats._steps import mapping

_USER_IDS = ("user.id", "enduser.id", "gen_ai.user.id", "langfuse.user.id", "ai.telemetry.metadata.userId")
_METADATA = (
    "metadata.", "langsmith.metadata.", "ai.telemetry.metadata.", "traceloop.association.properties.",
    "langfuse.trace.metadata.",
)  # fmt: skip
# Frameworks keep their own bookkeeping there too.
_NOT_THE_CALLERS = ("langgraph_", "ls_", "lc_", "checkpoint_", "__", "langsmith_", "langchain_", "revision_id")
_OUTCOMES = frozenset(("outcome", "reward", "score", "success", "feedback", "usage", "usage_metadata"))


def caller_in_metadata(metadata: Mapping[str, Any]) -> dict[str, Any]:
    own = (name for name in metadata if not name.lower().startswith(_NOT_THE_CALLERS) and name not in _OUTCOMES)
    return {name: metadata[name] for name in own if metadata[name] is not None}


def caller_in_attributes(attributes: dict[str, Any]) -> dict[str, Any]:
    metadata = dict(mapping(decoded(attributes.get("metadata"))))
    for key in (key for key in attributes if key.startswith(_METADATA)):
        name = next(key.removeprefix(start) for start in _METADATA if key.startswith(start))
        metadata.setdefault(name, attributes[key])
    user = first(attributes, *_USER_IDS)
    return caller_in_metadata(metadata) | ({} if user is None else {"user_id": user})
