from gatekeeper._model.hosts.table import PATIENCE_SECONDS, Host

CODEX = Host(
    title="Codex",
    events={"PreToolUse": "before", "PostToolUse": "after", "UserPromptSubmit": "prompt"},
    settings_files=(".codex/hooks.json",),
    home_variable="CODEX_HOME",
    every_tool=".*",
    hook_limits={"timeout": PATIENCE_SECONDS},
    after_install="Codex skips the hook until you trust it: open /hooks there.",
    arguments={"Bash": "command", "apply_patch": "command"},
    other_tools="update_plan view_image request_user_input spawn_agent send_input wait_agent close_agent resume_agent "
    "list_mcp_resources list_mcp_resource_templates read_mcp_resource",
    writing_tools={"apply_patch": "patch", "Bash": "shell"},
    own_openings=(
        "# AGENTS.md instructions", "Warning: apply_patch was requested via", "Another language model started to solve",
    ),
    own_tags=(
        "<environment_context", "<user_instructions", "<user_shell_command", "<user_action", "<turn_aborted",
        "<skill>", "<skill ", "<goal_context", "<subagent_notification", "<hook_prompt", "<recommended_plugins",
        "<codex_internal_context", "<permissions instructions",
    ),
    refusal=r"exec command rejected|patch rejected|rejected by user|user rejected MCP tool call"
    r"|exec_command failed.*rejected by user",
    reports_failed_commands=False,
    spellings=(
        {"Bash": {}, "exec_command": {"command": "cmd"}, "shell_command": {}, "shell": {}},
        {"collaborationspawn_agent": {}, "spawn_agent": {}},
    ),
)  # fmt: skip
