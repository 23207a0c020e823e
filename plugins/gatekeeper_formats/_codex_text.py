"""What Codex says only in text: how a tool ended, where it ran, and the patch within a command."""

import re
from dataclasses import replace
from typing import Any

from gatekeeper.plugin import HOSTS, ToolResult, parse_container
from gatekeeper_formats._steps import mapping

HOST = HOSTS["codex"]
# Only the lines before `Output:` are Codex's. The rest is the command's, which could print anything.
_HEADER = re.compile(r"(?:Chunk ID:.*\n)?Wall time:.*\n(?:Process .*\n)?(?:Original token count:.*\n)?Output:\n")
_EXIT_CODE = r"(?:(?:Chunk ID|Wall time):.*\n)*(?:Exit code:|Process exited with code) (-?\d+)"
_FAILED = (
    r"(?:apply_patch verification failed|failed to parse function arguments|failed in sandbox|execution error"
    r"|unsupported call|(?:exec_command|write_stdin) failed|aborted|unable to (?:process|locate) image)"
)
_PATCH_COMMAND = re.compile(
    r"\s*(?:cd [^\n&]+&& *)?apply_?patch *<<.*\n(\*\*\* Begin Patch\n(?s:.*)\*\*\* End Patch)\s"
)


def cwd_in(text: str) -> str | None:
    """The oldest rollouts give the folder nowhere else."""
    if not text.lstrip().startswith("<environment_context>"):
        return None
    found = re.search(r"(?:<cwd>|Current working directory: )([^<\n]+)", text)
    return found[1] if found else None


def patch_in(arguments: Any) -> str | None:
    """Codex applies such a command itself, and shows the hook its patch as a second call."""
    command = mapping(arguments).get("cmd")
    found = _PATCH_COMMAND.match(command) if isinstance(command, str) else None
    return found[1] if found else None


def printed_by(text: Any) -> str | None:
    """A command's own output, which is all that the hook is given. None unless the text has Codex's header."""
    header = _HEADER.match(text) if isinstance(text, str) else None
    return text[header.end() :] if header else None


def running_process(text: Any) -> str | None:
    header = _HEADER.match(text) if isinstance(text, str) else None
    found = header and re.search(r"Process running with session ID (\d+)", header[0])
    return found[1] if found else None


def is_truncated(text: str) -> bool:
    return text.startswith(("Warning: truncated output", "Total output lines:"))


def with_outcome(result: ToolResult) -> ToolResult:
    """The result with its `error` and `status`, where its text shows them."""
    text = result.result
    if isinstance(text, dict) and isinstance(text.get("content"), str):
        worked = text.get("success")
        text = text["content"]
        result = replace(result, result=text, error=not worked if isinstance(worked, bool) else None, status=None)
    if not isinstance(text, str):
        return result
    if HOST.refused(text):
        return replace(result, error=True, status="denied")
    if header := re.match(_EXIT_CODE, text):
        return replace(result, error=header[1] != "0", status=None)
    if type(code := mapping(mapping(parse_container(text)).get("metadata")).get("exit_code")) is int:
        return replace(result, error=code != 0, status=None)
    return replace(result, error=True, status=None) if re.match(_FAILED, text) else result
