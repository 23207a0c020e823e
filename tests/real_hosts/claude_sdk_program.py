"""An application of the Claude Agent SDK. It is a program so that its CLI inherits only the sandbox's environment."""

import asyncio
import sys

from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient, PermissionResultAllow, PermissionResultDeny

from gatekeeper import Guard
from gatekeeper.adapters.claude_agent_sdk import guard_options

EDITS = {"mkdir asked-1": "mkdir fine", "mkdir asked-2": "mkdir forbidden"}


async def ask_the_user(tool, arguments, context):
    command = arguments.get("command", "")
    if command in EDITS:
        return PermissionResultAllow(updated_input={"command": EDITS[command]})
    return PermissionResultDeny(message="not now") if command.endswith("asked-no") else PermissionResultAllow()


async def main(program, policy, recording, *prompts):
    """Each prompt after the first resumes the session in a new CLI."""
    guard = Guard(policy, record=recording)
    for number, prompt in enumerate(prompts):
        options = ClaudeAgentOptions(cli_path=program, can_use_tool=ask_the_user, continue_conversation=number > 0)
        async with ClaudeSDKClient(guard_options(options, guard)) as client:
            await client.query(prompt)
            async for _ in client.receive_response():
                pass


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
