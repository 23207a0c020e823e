from typing import Any

from gatekeeper._hosts.hook.dialects.base import HookDialect, Output, before_output, objects_to_nothing
from gatekeeper._hosts.hook.shapes import Objects


class CodexDialect(HookDialect):
    def rewrite(self, arguments: Any) -> Output:
        return before_output(permissionDecision="allow", updatedInput=arguments)

    def withhold(self, event: dict[str, Any], reason: str, objects: Objects = objects_to_nothing) -> Output:
        return {"decision": "block", "reason": reason}
