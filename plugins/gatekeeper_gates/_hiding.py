"""What the gates that can block or redact share."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from gatekeeper.plugin import Answer, ArgumentPaths, Gate, ToolCall, rewritten
from gatekeeper_gates._masking import Finder, Hit, Masking


@dataclass(kw_only=True)
class HidingGate(Gate):
    """A gate that objects to stretches of text, or with `action = "redact"` masks them."""

    actions = ("block", "ask", "redact")
    direct = True

    @property
    def can_rewrite(self) -> bool:
        return self.action == "redact"

    def search(self, call: ToolCall, paths: ArgumentPaths, find: Finder, reason: Callable[[Hit], str]) -> Answer | None:
        masking = Masking(find)
        values = paths.values(replace(call, masked=()) if call.masked else call)
        changes = [(place, hidden) for place, value in values if (hidden := masking.hide(place, value)) is not value]
        if call.masked and not (changes and self.action in (None, "block")):
            # This raises if a mask is in the way. Only a block is sure whatever stood behind it.
            list(paths.values(call))
        if not changes:
            return None
        hit = masking.hits[0]
        if self.can_rewrite:
            return Answer("mutate", hit.span.kind, reason(hit), hit.evidence, arguments=rewritten(call, changes))
        return Answer("object", hit.span.kind, reason(hit), hit.evidence)
