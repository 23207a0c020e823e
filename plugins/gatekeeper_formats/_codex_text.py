"""What Codex says only in text: how a tool ended, and which of the user's messages are its own."""

import re
from dataclasses import replace

from gatekeeper.plugin import HOSTS, ToolResult, parse_container
from gatekeeper_formats._steps import mapping

_HOST = HOSTS["codex"]
# Only the lines before `Output:` are Codex's. The rest is the command's, which could print anything.
_EXIT_CODE = r"(?:(?:Chunk ID|Wall time):.*\n)*(?:Exit code:|Process exited with code) (-?\d+)"
_FAILED = (
    r"(?:apply_patch verification failed|failed to parse function arguments|failed in sandbox|execution error"
    r"|unsupported call|(?:exec_command|write_stdin) failed|aborted|Script failed)"
)


def cwd_in(text: str) -> str | None:
    """The oldest rollouts give the folder nowhere else."""
    if not text.lstrip().startswith("<environment_context>"):
        return None
    found = re.search(r"(?:<cwd>|Current working directory: )([^<\n]+)", text)
    return found[1] if found else None


def with_outcome(result: ToolResult) -> ToolResult:
    """The result with its `error` and `status`, where its text shows them."""
    text = result.result
    if isinstance(text, dict) and isinstance(text.get("content"), str):
        worked = text.get("success")
        text = text["content"]
        result = replace(result, result=text, error=not worked if isinstance(worked, bool) else None, status=None)
    if not isinstance(text, str):
        return result
    if _HOST.refused(text):
        return replace(result, error=True, status="denied")
    if header := re.match(_EXIT_CODE, text):
        return replace(result, error=header[1] != "0", status=None)
    if type(code := mapping(mapping(parse_container(text)).get("metadata")).get("exit_code")) is int:
        return replace(result, error=code != 0, status=None)
    return replace(result, error=True, status=None) if re.match(_FAILED, text) else result
