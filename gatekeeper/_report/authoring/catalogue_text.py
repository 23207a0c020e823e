"""The installed gates and formats, for the terminal."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from rich.console import RenderableType

from gatekeeper._report.text import indented, line, table

_BUILT_IN = "gatekeeper-policy"


def gates_text(gates: Sequence[dict[str, Any]], common: Sequence[dict[str, Any]]) -> Iterator[RenderableType]:
    for gate in gates:
        yield line((gate["type"], "bold"), ("  [[result_gate]]" * (gate["table"] != "gate"), "dim"), _plugin(gate))
        yield indented(line(gate["about"]))
        if gate["settings"]:
            yield _settings(gate["settings"])
        yield line()
    yield line(("Every gate also takes", "bold"))
    yield _settings(common)


def formats_text(formats: Sequence[dict[str, Any]], maps: Sequence[dict[str, Any]]) -> Iterator[RenderableType]:
    yield table(["", ""], [((each["name"], "bold"), line(each["about"], _plugin(each))) for each in formats])
    yield line()
    yield line(("Packaged maps, for --map", "bold"))
    yield table(["", ""], [((each["name"], "bold"), line(each["about"])) for each in maps])


def _plugin(installed: dict[str, Any]) -> tuple[str, str]:
    return "" if installed["plugin"] == _BUILT_IN else f"  (from {installed['plugin']} {installed['version']})", "dim"


def _settings(settings: Sequence[dict[str, Any]]) -> RenderableType:
    return indented(
        table(["", ""], [((each["name"], "cyan"), line(each["about"], _detail(each))) for each in settings]), 4
    )


def _detail(setting: dict[str, Any]) -> tuple[str, str]:
    default = f"; default {json.dumps(setting['default'])}" if setting["default"] else ""
    return f" ({setting['kind']}{'; required' if setting['required'] else default})", "dim"
