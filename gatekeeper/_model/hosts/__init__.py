"""What is known of each coding agent: one table, which the hook, install, lint and the log readers all use."""

from collections.abc import Mapping
from typing import Literal, TypeAlias

from gatekeeper._model.hosts.claude_code import CLAUDE_CODE
from gatekeeper._model.hosts.codex import CODEX
from gatekeeper._model.hosts.gemini import GEMINI
from gatekeeper._model.hosts.table import Host

HostName: TypeAlias = Literal["claude-code", "codex", "gemini"]
HOSTS: Mapping[str, Host] = {"claude-code": CLAUDE_CODE, "codex": CODEX, "gemini": GEMINI}
