"""The policy that `init` writes, and what to run next."""

from collections.abc import Iterator

from rich.console import RenderableType

from gatekeeper._report.escaping import shell_words
from gatekeeper._report.text import Unwrapped, line

_CODING = "@coding-agent"
_SHELL_GATE = """\
# [[gate]]
# id = "no-deploys"
# type = "shell"
# tools = ["Bash", "run_shell_command", "exec_command"]
# arg = ["command", "cmd"]
# ask = ["make deploy"]
# otherwise = "allow"
# examples = [{ tool = "Bash", arguments = { command = "make deploy" }, expect = "ask" }]
"""
_LIMIT_GATE = """\
# [[gate]]
# id = "large-payments"
# type = "argument_limit"
# tools = ["pay"]
# arg = "amount"
# max = 500
# action = "ask"
# examples = [{ tool = "pay", arguments = { amount = 900 }, expect = "ask" }]
"""


def starter_policy(base: str) -> str:
    return f"""\
# The packaged policy's gates come first. They change when Gatekeeper is upgraded.
extends = "{base}"

# Add gates below: `gatekeeper gates` lists the types. A gate with the id of a packaged one replaces it.
# `gatekeeper test` runs the examples, and `gatekeeper lint` finds gates that cannot do their job.

{_SHELL_GATE if base == _CODING else _LIMIT_GATE}"""


def next_steps(file: str, base: str) -> Iterator[RenderableType]:
    logs = "~/.claude/projects" if base == _CODING else "LOGS"
    yield line(f"Wrote {file}, which extends {base}. See what it would have stopped in your agent's logs:")
    yield Unwrapped(f"  gatekeeper replay {logs} {shell_words(['--candidate', file])}")
    if base == _CODING:
        yield line("Then enforce it:")
        yield Unwrapped(f"  gatekeeper install claude-code {shell_words(['--policy', file])} --write")
