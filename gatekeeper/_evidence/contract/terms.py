"""A contract: what every session of an agent must and must not do."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Literal, NamedTuple, NotRequired

from typing_extensions import TypedDict

from gatekeeper._gate.paths import ArgumentPaths
from gatekeeper._gate.patterns import ToolPatterns, refuse_joined_names
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.files import read_text
from gatekeeper._model.settings import KeyPath, SettingError, settings_of, validate_settings
from gatekeeper._model.toml import TomlDocument


class _ExpectationKeys(TypedDict):
    tool: str
    arguments: dict[str, Any]
    calls: NotRequired[Literal["any", "every"]]


class _ContractKeys(TypedDict, total=False):
    name: str
    version: str | int | float
    required_tools: list[str]
    forbidden_tools: list[str]
    required_order: list[str]
    allowed_tools: list[str]
    max_calls: int
    max_tokens: int
    expected_arguments: list[_ExpectationKeys]
    ordered_times: bool
    required_parent: list[str]


_RULE_KEYS = [key for key in settings_of(_ContractKeys) if key not in ("name", "version")]


class ArgumentExpectation(NamedTuple):
    """One table of `expected_arguments`."""

    tool: ToolPatterns
    values: list[tuple[ArgumentPaths, Any]]
    every: bool


@dataclass(init=False)
class Contract:
    """Built from the keys of a contract file, as in `Contract(required_tools=["get_order"], max_calls=5)`."""

    name: str
    version: str | int | float | None
    rules: dict[str, Any]
    """The rule keys that are present, with their values."""
    file: str | None

    def __init__(self, /, **keys: Any) -> None:
        validate_settings(_ContractKeys, keys)
        self.name, self.version, self.file = keys.get("name", "contract"), keys.get("version"), None
        self.rules = {key: value for key, value in keys.items() if key in _RULE_KEYS}
        if not self.rules:
            raise SettingError((), "the contract has no rules", f"give at least one of {', '.join(_RULE_KEYS)}")
        # An empty `allowed_tools` does say something: that no tool may be called.
        if all(value == [] and key != "allowed_tools" for key, value in self.rules.items()):
            problem = "the contract has only empty lists, so it checks nothing"
            raise SettingError(next(iter(self.rules)), problem, "name at least one tool")
        for key, value in self.rules.items():
            _check_rule(key, value)
        tables = enumerate(self.rules.get("expected_arguments", ()))
        self.expectations = [_expectation(table, ("expected_arguments", position)) for position, table in tables]

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Contract":
        """Read a TOML file. Raises `GatekeeperError` with file, line and hint."""
        file = fspath(path)
        document = TomlDocument.parse(file, read_text(file))
        try:
            contract = cls(**{"name": Path(file).stem} | document.data)
        except SettingError as failure:
            hint = failure.hint
            if len(failure.path) > 1 and failure.path[-1] in settings_of(_ContractKeys):
                hint = "move it above the first [[expected_arguments]]: a key belongs to the table before it"
            elif failure.path == ("expected_arguments",):
                hint = "start each one with [[expected_arguments]], and give it a tool and arguments"
            raise GatekeeperError(failure.problem, file, document.line(failure.path), hint) from None
        contract.file = file
        return contract


@lru_cache(maxsize=1024)
def tools(*patterns: str) -> ToolPatterns:
    """These globs, compiled once for all sessions."""
    return ToolPatterns(patterns)


def _check_rule(key: str, value: Any) -> None:
    if value is False:
        raise SettingError(key, f"'{key}' cannot be false", "leave the key out")
    if isinstance(value, int) and value < 0:
        raise SettingError(key, f"'{key}' cannot be negative")
    for position, item in enumerate(value if isinstance(value, list) else ()):
        if isinstance(item, str):
            refuse_joined_names(item, (key, position))


def _expectation(table: _ExpectationKeys, place: KeyPath) -> ArgumentExpectation:
    refuse_joined_names(table["tool"], (*place, "tool"))
    if not table["arguments"]:
        raise SettingError(
            (*place, "arguments"), "'arguments' is empty", "to require only the call, use required_tools"
        )
    try:
        values = [(ArgumentPaths(path), value) for path, value in _leaves(table["arguments"], "")]
    except SettingError as failure:
        raise SettingError((*place, "arguments"), failure.problem, failure.hint) from None
    return ArgumentExpectation(tools(table["tool"]), values, table.get("calls") == "every")


def _leaves(table: Mapping[str, Any], above: str) -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        path = f"{above}.{key}" if above and not key.startswith("[") else above + key
        if isinstance(value, dict) and value:
            yield from _leaves(value, path)
        else:
            yield path, value
