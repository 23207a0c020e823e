"""The manual's reference pages, made from the commands' and gates' own descriptions: python -m tests.reference_pages"""

import json
from collections import Counter

import typer

from gatekeeper import list_gates
from gatekeeper._authoring.catalogue import common_settings
from gatekeeper._cli.groups import GROUPS
from gatekeeper._cli.main import build_app
from gatekeeper._hosts.hook.options import USAGE
from tests.compat.listing.commands import choices_of
from tests.helpers import ROOT

_MADE = "<!-- Made by `python -m tests.reference_pages`. -->"


def commands_page():
    commands = typer.main.get_command(build_app()).commands
    options = {name: dict(map(_option, filter(_is_option, each.params))) for name, each in commands.items()}
    uses = Counter(pair for own in options.values() for pair in own.items())
    # A flag is described once, as most commands have it, and again only where it means something else.
    common = dict(pair for pair, count in reversed(uses.most_common()) if count > 1)
    lines = ["# Commands", _MADE, "", "`gatekeeper COMMAND --help` says more. Several commands take these options:", ""]
    lines += [f"- `{flag}`: {about}" for flag, about in sorted(common.items())]
    for title, names in GROUPS.items():
        lines += ["", f"## {title}"]
        for name in names:
            command, own = commands[name], options[name]
            arguments = [
                each.metavar or each.name.upper() for each in command.params if each.param_type_name != "option"
            ]
            shared = [f"`{flag.split()[0]}`" for flag, about in own.items() if common.get(flag) == about]
            about = command.get_short_help_str(200) + (f" Takes {', '.join(shared)}." if shared else "")
            lines += ["", f"### `{' '.join([name, *arguments])}`", "", about]
            described = [f"- `{flag}`: {about}" for flag, about in own.items() if common.get(flag) != about]
            lines += ["", *described] if described else []
    return "\n".join([*lines, "", "## The hook", "", "```text", USAGE.rstrip(), "```", ""])


def _is_option(parameter):
    return parameter.param_type_name == "option" and not parameter.hidden


def _option(option):
    choices = list(choices_of(option))
    value = "" if option.is_flag else f" {'|'.join(choices) if choices else option.metavar or option.name.upper()}"
    is_shown = not option.is_flag and not choices and option.default not in (None, "", [])
    about = (option.help or "").replace("<", "\\<") + (f" Default: {option.default}." if is_shown else "")
    return "/".join([max(option.opts, key=len), *option.secondary_opts]) + value, about


def gates_page():
    gates = [each for each in list_gates() if each["plugin"] == "gatekeeper-policy"]
    uses = Counter(_setting(each) for gate in gates for each in gate["settings"])
    common = [line for line, count in uses.items() if count > 2]
    lines = ["# Gate settings", _MADE, "", "[Gates](../write/gates.md) says how each behaves. Every gate takes:", ""]
    lines += [*map(_setting, common_settings()), "", "Where a gate lists them by name alone, these mean:", "", *common]
    for gate in gates:
        title = f"## {gate['type']}" + " (result gate)" * (gate["table"] != "gate")
        shared = [f"`{each['name']}`" for each in gate["settings"] if _setting(each) in common]
        lines += ["", title, "", gate["about"] + (f" Takes {', '.join(shared)}." if shared else "")]
        described = [line for line in map(_setting, gate["settings"]) if line not in common]
        lines += ["", *described] if described else []
    return "\n".join([*lines, ""])


def _setting(setting):
    kind = setting["kind"].replace("text or a list of text", "texts").replace("a list of text", "list")
    kind = kind.replace("true or false", "boolean").replace('" or "', "|").replace('", "', "|").removeprefix("a ")
    need = (
        "; required"
        if setting["required"]
        else f"; {json.dumps(setting['default'])} by default" * bool(setting["default"])
    )
    return f"- `{setting['name']}` ({kind}{need}): {setting['about']}"


PAGES = {"docs/reference/commands.md": commands_page, "docs/reference/gates.md": gates_page}

if __name__ == "__main__":
    for path, make in PAGES.items():
        (ROOT / path).write_text(make())
