from gatekeeper._model.hosts.table import PATIENCE_SECONDS, BlindSpot, Host

GEMINI = Host(
    title="Gemini CLI",
    events={"BeforeTool": "before", "AfterTool": "after", "BeforeAgent": "prompt"},
    settings_files=(".gemini/settings.json",),
    home_variable="GEMINI_CLI_HOME",
    variable_names_folder=False,
    every_tool=".*",
    hook_limits={"timeout": PATIENCE_SECONDS * 1000},
    after_install="Start Gemini CLI again to use it.",
    arguments={
        "run_shell_command": "command description dir_path is_background delay_ms additional_permissions",
        "read_file": "file_path start_line end_line",
        "write_file": "file_path content",
        "replace": "file_path instruction old_string new_string allow_multiple",
        "list_directory": "dir_path ignore file_filtering_options",
        "google_web_search": "query",
        "save_memory": "fact",
    },
    other_tools="glob grep_search search_file_content read_many_files web_fetch write_todos get_internal_docs "
    "activate_skill ask_user enter_plan_mode exit_plan_mode update_topic invoke_agent complete_task "
    "list_background_processes read_background_output list_mcp_resources read_mcp_resource",
    writing_tools={"write_file": "write", "replace": "edit", "run_shell_command": "shell"},
    own_openings=("This is the Gemini CLI. We are setting up", "System: "),
    own_tags=("<session_context>", "<state_snapshot>", "<hook_context>", "--- Content from referenced files ---"),
    refusal=r"\[Operation Cancelled\] Reason: User (?:did not allow|denied|cancelled operation)"
    r"|Tool execution blocked: |Unauthorized tool call: '"
    r"|Tool execution (?:for .{1,200} )?(?:denied by policy|requires user confirmation)",
    exit_code=r"(?:\A|\n)Exit Code: (-?\d+)(?:\n(?:Signal|Background PIDs|Process Group PGID): .*)*\s*(?:</\w+>\s*)?\Z",
    mcp_separator="_",
    # Its "ask" would override its own deny rules, and with no terminal it ends the run with exit code 0.
    can_ask=False,
    blind_spots=tuple(
        BlindSpot(
            "host-omits-agent",
            stage,
            ("*",),
            "reads 'agent', but Gemini CLI does not tell its hook which calls are a sub-agent's",
            "live, 'agent' is always empty, so judge invoke_agent instead",
            of_agent=True,
        )
        for stage in ("call", "result")
    ),
)
