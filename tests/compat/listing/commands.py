"""The arguments and flags of both commands."""

import re
import subprocess
import sysconfig
import typing
from contextlib import suppress
from pathlib import Path
from unittest import mock

import typer

from gatekeeper._cli.main import main


def gatekeeper():
    # The parser is asked, and not the help text, whose layout is Typer's to change.
    with mock.patch.object(typer.Typer, "__call__", autospec=True) as started, suppress(SystemExit):
        main([])
    group = typer.main.get_command(started.call_args.args[0])
    yield from _parameters("gatekeeper", group)
    for name, command in group.commands.items():
        yield from _parameters(f"gatekeeper {name}", command)


def hook():
    """Its parser is its own, so this reads its help. The tests of stored files pass each flag for real."""
    program = Path(sysconfig.get_path("scripts"), "gatekeeper-hook")
    usage = subprocess.run([program, "--help"], capture_output=True, text=True, check=True).stdout
    first = usage.splitlines()[0]
    yield "gatekeeper-hook"
    required = re.findall(r"(?<!\[)(--[\w-]+) (\S+)", first)
    yield from (f"gatekeeper-hook requires {flag}" for flag, _ in required)
    optional = re.findall(r"^  (--[\w-]+)(?: (\S+))?(?:.*\(default: (.*)\))?", usage, re.MULTILINE)
    for flag, value, default in [*((*each, "") for each in required), *optional]:
        yield f"gatekeeper-hook {flag} {'takes a value' if value else 'is a switch'}"
        yield from (f"gatekeeper-hook {flag} may be {choice}" for choice in value.split("|") if "|" in value)
        if default:
            yield f"gatekeeper-hook {flag} defaults to {default}"


def _parameters(name, command):
    yield name
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for each in command.params:
        is_argument = each in arguments
        spellings = [f"argument {arguments.index(each) + 1}"] if is_argument else [*each.opts, *each.secondary_opts]
        own = max(spellings[: len(each.opts)], key=len)
        kind = "is a switch" if getattr(each, "is_flag", False) else "takes a value"
        yield from (f"{name} {spelling} {kind}" for spelling in spellings)
        yield from (f"{name} {spelling} is short for {own}" for spelling in each.opts[: len(spellings)]
                    if not is_argument and spelling != own)  # fmt: skip
        yield from (f"{name} {own} may be {choice}" for choice in choices_of(each))
        if each.multiple or each.nargs == -1:
            yield f"{name} {own} may be repeated"
        if each.required:
            yield f"{name} requires {own}"
        elif each.default is not None:
            yield f"{name} {own} defaults to {each.default!r}"


def choices_of(parameter):
    if listed := re.fullmatch(r"[\[<]([\w|-]+\|[\w-]+)[\]>]", parameter.metavar or ""):
        return listed[1].split("|")
    return _literals(parameter.type_descriptor.annotation)


def _literals(annotation):
    if typing.get_origin(annotation) is typing.Literal:
        return typing.get_args(annotation)
    return [choice for inner in typing.get_args(annotation) for choice in _literals(inner)]
