"""Telling what a person typed from what the host put into the prompt. The log readers know the same marks."""

from typing import NamedTuple

from gatekeeper._model.events import Message


class Marks(NamedTuple):
    """What gives the host's text away: at the start of a prompt, or anywhere in it."""

    opening: tuple[str, ...]
    anywhere: tuple[str, ...]

    def messages(self, prompt: str, *, from_agent: bool) -> list[Message]:
        """All after the first mark is the host's, since the text that it quotes could hold a closing tag."""
        if prompt.lstrip().startswith(self.opening + self.anywhere):
            return [Message("user", prompt, source="agent" if prompt.lstrip().startswith(_TEAMMATE) else "host")]
        start = min((at for mark in self.anywhere if (at := prompt.find(mark)) >= 0), default=len(prompt))
        typed = Message("user", prompt[:start], source="agent" if from_agent else "human")
        return [typed, Message("user", prompt[start:], source="host")] if start < len(prompt) else [typed]


_TEAMMATE = "<teammate-message"
CLAUDE_CODE = Marks(
    (
        "[Request interrupted", "Caveat: The messages below", "Stop hook feedback",
        "This session is being continued from",
    ),
    (
        "<local-command-", "<bash-stdout", "<bash-stderr", "<system-reminder", "<task-notification", "<ide_",
        "<user-prompt-submit-hook", _TEAMMATE,
    ),
)  # fmt: skip
CODEX = Marks(
    ("# AGENTS.md instructions", "Warning: apply_patch was requested via", "Another language model started to solve"),
    (
        "<environment_context", "<user_instructions", "<user_shell_command", "<user_action", "<turn_aborted",
        "<skill>", "<skill ", "<goal_context", "<subagent_notification", "<hook_prompt", "<recommended_plugins",
        "<codex_internal_context", "<permissions instructions",
    ),
)  # fmt: skip
GEMINI = Marks(
    ("This is the Gemini CLI. We are setting up", "System: "),
    ("<session_context>", "<state_snapshot>", "<hook_context>", "--- Content from referenced files ---"),
)
