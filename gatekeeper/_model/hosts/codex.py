from gatekeeper._model.hosts.table import PATIENCE_SECONDS, BlindSpot, Host


def _names(names: str) -> dict[str, dict[str, str]]:
    return {name: {} for name in names.split()}


CODEX = Host(
    title="Codex",
    events={"PreToolUse": "before", "PostToolUse": "after", "UserPromptSubmit": "prompt"},
    settings_files=(".codex/hooks.json",),
    home_variable="CODEX_HOME",
    every_tool=".*",
    hook_limits={"timeout": PATIENCE_SECONDS},
    after_install="Codex skips the hook until you trust it: open /hooks there. If `codex exec` says only "
    "'UserPromptSubmit Blocked', the hook has failed: run this command again to see why.",
    arguments={"Bash": "command", "apply_patch": "command"},
    other_tools="update_plan view_image request_user_input spawn_agent send_input wait_agent close_agent resume_agent "
    "list_mcp_resources list_mcp_resource_templates read_mcp_resource list_agent_models request_user_input_async "
    "send_message_to_user_async",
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
    r"|exec_command failed.*rejected by user|(?:Command|Tool call) blocked by PreToolUse hook:",
    reports_failed_commands=False,
    spellings=(
        {"Bash": {}, "exec_command": {"command": "cmd"}, "shell_command": {}, "shell": {}, "local_shell_call": {}},
        {"apply_patch": {"command": "input"}},
        # The hook joins a namespace to a name with nothing, a script with two underscores, and a log keeps it apart.
        _names("collaborationspawn_agent spawn_agent multi_agent_v1__spawn_agent"),
        _names("collaborationwait_agent multi_agent_v1wait_agent wait_agent multi_agent_v1__wait_agent"),
        *(_names(f"collaboration{name} {name}")
          for name in ("followup_task", "interrupt_agent", "list_agents", "send_message")),
        *(_names(f"multi_agent_v1{name} {name} multi_agent_v1__{name}")
          for name in ("send_input", "close_agent", "resume_agent")),
        *(_names(f"clock{name} {name} clock__{name}") for name in ("sleep", "curr_time")),
        *(_names(f"{name} goals__{name}") for name in ("create_goal", "get_goal", "update_goal")),
        _names("request_user_input message_user__request_user_input"),
    ),
    blind_spots=(
        BlindSpot(
            "host-omits-argument", "call", ("Bash",),
            "reads an argument that Codex writes in its log, but does not give the hook",
            "live, a command has only its text, and is taken to run in the session's folder",
            ("workdir", "working_directory", "justification", "login", "max_output_tokens", "prefix_rule",
             "sandbox_permissions", "with_escalated_permissions", "shell", "timeout_ms", "tty", "yield_time_ms"),
        ),
        BlindSpot(
            "host-omits-call", "call", ("web_search_call", "image_generation_call", "exec", "wait", "write_stdin"),
            "is not shown Codex's web searches and generated images, nor exec, wait and write_stdin themselves",
            'gate the calls that a script makes, and set web_search = "disabled" in config.toml',
        ),
        BlindSpot(
            "host-omits-input", "call", ("Bash",),
            "cannot see what Codex types into a running command with write_stdin",
            "block shells and interpreters that are started with no command",
            ("command", "cmd"),
        ),
        BlindSpot(
            "host-omits-output", "result", ("Bash",),
            "is shown only the last piece of a command's output if Codex left it running, and may be shown none",
            "block the call where its output must never be seen",
        ),
        BlindSpot(
            "host-omits-error", "result", ("mcp__*",),
            "is not shown an MCP result that Codex takes for an error",
            "put the server behind `gatekeeper mcp`",
        ),
    ),
)  # fmt: skip
