"""A suite as a TOML file. Paths in it start from its own folder."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib.machinery import PathFinder
from os import fspath
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal, NotRequired, TypeVar

from typing_extensions import TypedDict

from gatekeeper._model.errors import GatekeeperError, PluginError, suggest
from gatekeeper._model.files import read_text
from gatekeeper._model.settings import KeyPath, SettingError, settings_of, validate_settings
from gatekeeper._model.toml import TomlDocument
from gatekeeper._policy.packaged import names_packaged
from gatekeeper._registry import Installed
from gatekeeper._suite.builder import CaseKeys, SuiteBuilder
from gatekeeper._suite.checks import ContainsExpected, ExpectedArguments, ExpectedTools, NonEmpty
from gatekeeper._suite.judge.prompt import RUBRICS
from gatekeeper._suite.judge.scoring import Judge
from gatekeeper._suite.plugins import SuiteCheck, SuiteStage, installed_checks, installed_stages
from gatekeeper._suite.stages import File

_Built = TypeVar("_Built", bound=SuiteBuilder)
_Part = TypeVar("_Part", SuiteStage, SuiteCheck)


class _AgentKeys(TypedDict):
    callable: str
    timeout: NotRequired[float]


class _ToleranceKeys(TypedDict, total=False):
    not_evaluable: int | float
    evaluator_error: int | float


class _SuiteKeys(TypedDict, total=False):
    name: str
    agent_version: str | int | float
    agent: _AgentKeys
    captures: str | list[str]
    input_format: str
    map: str
    tolerance: _ToleranceKeys
    case: list[CaseKeys]
    check: list[dict[str, Any]]
    stage: list[dict[str, Any]]


class _FunctionKeys(TypedDict):
    callable: str
    name: NotRequired[str]


class _StageKeys(TypedDict, total=False):
    name: str
    weight: float


class _ContractStageKeys(_StageKeys):
    file: str


class _PolicyStageKeys(_ContractStageKeys):
    assume_ask: NotRequired[Literal["approved", "denied"]]


class _ReplayStageKeys(_StageKeys):
    candidate: str
    baseline: NotRequired[str]
    fail_on: NotRequired[str | list[str]]
    assume_ask: NotRequired[Literal["approved", "denied"]]


class _FidelityStageKeys(_StageKeys, total=False):
    chat_trace: str
    input_format: str


class _QualityStageKeys(_StageKeys):
    rubric: str
    endpoint: str
    model: str
    min_score: float
    key_env: NotRequired[str]
    timeout: NotRequired[float]
    parameters: NotRequired[dict[str, Any]]
    repeats: NotRequired[int]


_STAGES = {
    "policy": _PolicyStageKeys,
    "contract": _ContractStageKeys,
    "replay": _ReplayStageKeys,
    "fidelity": _FidelityStageKeys,
    "quality": _QualityStageKeys,
}
_CHECKS: dict[str, type] = {kind.type: kind for kind in (NonEmpty, ContainsExpected, ExpectedTools, ExpectedArguments)}
_PATH_KEYS = ("file", "candidate", "baseline", "chat_trace")
_JUDGE_KEYS = ("endpoint", "model", "key_env", "timeout", "parameters")


def load_suite(path: File, kind: type[_Built]) -> _Built:
    """Raises `GatekeeperError` with file, line and hint."""
    document = TomlDocument.parse(fspath(path), read_text(fspath(path)))
    keys, folder = document.data, Path(path).parent
    with _at(document):
        _require_shape(keys)
    version = keys.get("agent_version")
    suite = kind(keys.get("name", Path(path).stem), agent_version=None if version is None else str(version))
    with _at(document, "tolerance"):
        suite.tolerate(**keys.get("tolerance", {}))
    for position, case in enumerate(keys.get("case", ())):
        with _at(document, "case", position):
            if (needed := "query" if "agent" in keys else "id") not in case:
                hint = "a case has a query for an agent, or the id of a session in the captures"
                raise SettingError((), f"the key '{needed}' is missing", hint)
            suite.case(**case)
    for table, add in (("stage", _add_stage), ("check", _add_check)):
        for position, settings in enumerate(keys.get(table, ())):
            with _at(document, table, position):
                add(suite, dict(settings), folder)
    if "agent" in keys:
        with _at(document, "agent"):
            settings = dict(keys["agent"])
            suite.agent(_imported(settings.pop("callable"), folder), **settings)
    else:
        names = [keys["captures"]] if isinstance(keys["captures"], str) else keys["captures"]
        field_map = keys.get("map")
        if field_map is not None and not names_packaged(field_map, str(folder / field_map)):
            field_map = str(folder / field_map)
        with _at(document, "captures"):
            paths = (name if name == "-" else folder / name for name in names)
            suite.captures(*paths, format=keys.get("input_format"), map=field_map)
    return suite


@contextmanager
def _at(document: TomlDocument, *place: str | int) -> Iterator[None]:
    try:
        yield
    except PluginError:
        raise
    except GatekeeperError as failure:
        if failure.line is not None:
            raise
        path: KeyPath = (*place, *(failure.path if isinstance(failure, SettingError) else ()))
        problem, hint = ": ".join(filter(None, (failure.file, failure.problem))), failure.hint
        if problem.startswith("unknown key") and len(path) > 1 and path[-1] in settings_of(_SuiteKeys):
            hint = "move it above the first table: a key belongs to the table before it"
        elif failure.file and not hint:
            hint = "a path starts from the suite file's folder"
        raise GatekeeperError(problem, document.name, document.line(path), hint) from None


def _require_shape(keys: Mapping[str, Any]) -> None:
    for table in ("case", "check", "stage"):
        if not isinstance(keys.get(table, []), list):
            raise SettingError(table, f"'{table}' is not a list of tables", f"start each one with [[{table}]]")
    validate_settings(_SuiteKeys, keys)
    if "agent" in keys and "captures" in keys:
        raise SettingError("captures", "a suite has an agent or captures, not both", "remove one of them")
    if "agent" not in keys and "captures" not in keys:
        for table in ("check", "stage"):
            for position in (at for at, settings in enumerate(keys.get(table, ())) if "captures" in settings):
                raise SettingError((table, position, "captures"), "unknown key 'captures'")
        hint = 'give captures = ["FILE"], or an [agent] table with callable = "module:function"'
        raise SettingError((), "the suite has nothing to run", hint)


def _add_stage(suite: SuiteBuilder, settings: dict[str, Any], folder: Path) -> None:
    kind = _kind(settings, "stage", _STAGES, installed_stages())
    if kind not in _STAGES:
        suite.stage(_built(installed_stages()[kind].provides, settings, folder))
        return
    validate_settings(_STAGES[kind], settings)
    paths = {key: folder / settings[key] for key in _PATH_KEYS if key in settings}
    settings |= {key: path for key, path in paths.items() if not names_packaged(settings[key], str(path))}
    if "file" in settings:
        settings[kind] = settings.pop("file")
    if kind == "quality":
        rubric, given = settings.pop("rubric"), {key: settings.pop(key) for key in _JUDGE_KEYS if key in settings}
        is_file = rubric not in RUBRICS and rubric.lower().endswith(".toml")
        settings["judge"] = Judge(folder / rubric if is_file else rubric, **given)
    getattr(suite, kind)(**settings)


def _add_check(suite: SuiteBuilder, settings: dict[str, Any], folder: Path) -> None:
    kind = _kind(settings, "check", _CHECKS | {"python": _FunctionKeys}, installed_checks())
    if kind == "python":
        validate_settings(_FunctionKeys, settings)
        suite.check(_imported(settings["callable"], folder), name=settings.get("name"))
    else:
        provided: type[SuiteCheck] = _CHECKS.get(kind) or installed_checks()[kind].provides
        suite.check(_built(provided, settings, folder))


def _kind(
    settings: dict[str, Any], table: str, built_in: Mapping[str, Any], plugins: Mapping[str, Installed[Any]]
) -> str:
    """Takes `type` out of the settings."""
    kind, known = settings.pop("type", None), [*built_in, *plugins]
    if kind is None:
        raise SettingError((), "the key 'type' is missing", suggest("", known))
    if not isinstance(kind, str) or kind not in known:
        raise SettingError("type", f"unknown {table} type '{kind}'", suggest(str(kind), known))
    if kind in built_in and kind in plugins:
        problem = f"the plugin '{plugins[kind].plugin}' claims the name of the built-in {table} '{kind}'"
        raise PluginError(problem, hint="uninstall it")
    return kind


def _built(kind: type[_Part], settings: dict[str, Any], folder: Path) -> _Part:
    validate_settings(kind, settings)
    part = kind(**settings)
    part.folder = folder
    return part


def _imported(name: str, folder: Path) -> Callable[..., Any]:
    hint = 'write "module:function", for a module that is installed or next to the suite file'
    if ":" not in name:
        raise SettingError("callable", f"'{name:.60}' names no function", hint)
    # The folder stays on the path, as a script's does, since the module may import its neighbours later.
    if (root := str(folder.resolve())) not in sys.path:
        sys.path.insert(0, root)
    module = name.partition(":")[0].partition(".")[0]
    beside, loaded = PathFinder.find_spec(module, [root]), sys.modules.get(module)
    loaded_from = Path(getattr(loaded, "__file__", None) or "").resolve()
    if loaded and beside and beside.origin and loaded_from != Path(beside.origin).resolve():
        # Python would hand over the other one, and the suite would test the wrong code.
        raise SettingError("callable", f"another module named '{module}' is already imported", "rename this one")
    try:
        found: Callable[..., Any] = resolve_name(name)
    except (Exception, SystemExit) as failure:
        problem = f"'{name:.60}' cannot be imported: {type(failure).__name__}: {failure}"
        raise SettingError("callable", problem, hint) from None
    return found
