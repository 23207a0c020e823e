"""The answers that each coding agent understands."""

from gatekeeper._hosts.hook.dialects.claude_code import ClaudeCodeDialect
from gatekeeper._hosts.hook.dialects.codex import CodexDialect
from gatekeeper._hosts.hook.dialects.gemini import GeminiDialect

_KINDS = {"claude-code": ClaudeCodeDialect, "codex": CodexDialect, "gemini": GeminiDialect}
DIALECTS = {name: kind(name) for name, kind in _KINDS.items()}
