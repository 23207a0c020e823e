"""Whether a policy would let the agent change a file. The calls are only judged, and never run."""

import shlex
from pathlib import Path

from gatekeeper._engine.policy import Policy
from gatekeeper._hosts.hook.handling import PROBE
from gatekeeper._live.live_session import LiveSession
from gatekeeper._model.events import ToolCall


def tools_that_can_write(host: str, policy: Policy, file: Path) -> list[str]:
    """Those of the host's editing and shell tools whose call would go ahead with no question."""
    written = {"file_path": str(file), "content": "x"}
    edited = {"file_path": str(file), "old_string": "x", "new_string": "y"}
    redirected = {"command": f"echo x > {shlex.quote(str(file))}"}
    patched = {"command": f"*** Begin Patch\n*** Update File: {file}\n@@\n-x\n+y\n*** End Patch"}
    calls = {
        "claude-code": {"Write": written, "Edit": edited, "Bash": redirected},
        "codex": {"apply_patch": patched, "Bash": redirected},
        "gemini": {"write_file": written, "replace": edited, "run_shell_command": redirected},
    }[host]
    return [
        tool
        for tool, arguments in calls.items()
        if LiveSession(policy, PROBE).check(ToolCall(tool, arguments, cwd=str(Path.cwd()))).proceeds
    ]
