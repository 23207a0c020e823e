"""Whether a policy would let the agent change a file. The calls are only judged, and never run."""

import shlex
from pathlib import Path

from gatekeeper._engine.policy import Policy
from gatekeeper._hosts.hook.dialects import DIALECTS
from gatekeeper._hosts.hook.handling import PROBE
from gatekeeper._live.live_session import LiveSession
from gatekeeper._model.caller import Caller
from gatekeeper._model.events import ToolCall
from gatekeeper._model.hosts import HOSTS


def tools_that_can_write(host: str, policy: Policy, file: Path, caller: Caller | None) -> list[str]:
    """Those of the host's editing and shell tools whose call would go ahead with no question."""
    arguments = {
        "write": {"file_path": str(file), "content": "x"},
        "edit": {"file_path": str(file), "old_string": "x", "new_string": "y"},
        "shell": {"command": f"echo x > {shlex.quote(str(file))}"},
        "patch": {"command": f"*** Begin Patch\n*** Update File: {file}\n@@\n-x\n+y\n*** End Patch"},
    }
    tools, agent = HOSTS[host].writing_tools.items(), DIALECTS[host].coding_agent
    calls = [
        ToolCall(tool, arguments[how], cwd=str(Path.cwd()), coding_agent=agent, caller=caller) for tool, how in tools
    ]
    return [call.tool for call in calls if LiveSession(policy, PROBE).check(call).proceeds]
