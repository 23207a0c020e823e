"""Finding installed plugins, through the entry-point group `gatekeeper`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from typing import Any, Generic, TypeVar

import pluggy

from gatekeeper._model.errors import PluginError, suggest

_PROJECT = "gatekeeper"
_hookspec = pluggy.HookspecMarker(_PROJECT)
_T = TypeVar("_T")


class _HookSpecs:
    @_hookspec
    def gatekeeper_gates(self) -> None:
        """Return the plugin's `Gate` subclasses."""

    @_hookspec
    def gatekeeper_formats(self) -> None:
        """Return the plugin's `Reader` subclasses."""

    @_hookspec
    def gatekeeper_stages(self) -> None:
        """Return the plugin's suite stages."""

    @_hookspec
    def gatekeeper_checks(self) -> None:
        """Return the plugin's suite checks."""


class _Manager(pluggy.PluginManager):
    def parse_hookimpl_opts(self, plugin: Any, name: str) -> Any:
        # Hooks are known by their prefix, so a plugin need not import pluggy, and a misspelt one is still noticed.
        if name.startswith(f"{_PROJECT}_") and callable(getattr(plugin, name)):
            return {}
        return None


@dataclass(frozen=True)
class Installed(Generic[_T]):
    """A class that a plugin provides, and the distribution it came in."""

    provides: type[_T]
    plugin: str
    version: str


def installed(hook: str, base: type[_T], name_of: Callable[[type[_T]], str]) -> dict[str, Installed[_T]]:
    """What all plugins return from `hook`, by name. Raises `PluginError` if one fails or two claim a name."""
    manager, origins = _load_plugins()
    found: dict[str, Installed[_T]] = {}
    for implementation in getattr(manager.hook, hook).get_hookimpls():
        plugin, version = origins[implementation.plugin_name]
        try:
            named = [(name_of(each), each) for each in _subclasses(implementation.function(), base)]
        except (Exception, SystemExit) as failure:
            raise _failed(plugin, f"in {hook}()", failure) from None
        for name, provided in named:
            if name in found:
                problem = f"the plugins '{found[name].plugin}' and '{plugin}' both claim the name '{name}'"
                raise PluginError(problem, hint="uninstall one of them")
            found[name] = Installed(provided, plugin, version)
    return dict(sorted(found.items()))


def _subclasses(returned: Iterable[Any], base: type[_T]) -> Iterable[type[_T]]:
    for each in returned:
        if not (isinstance(each, type) and issubclass(each, base)):
            raise TypeError(f"{each!r} is not a subclass of {base.__name__}")
        yield each


@cache
def _load_plugins() -> tuple[_Manager, dict[str, tuple[str, str]]]:
    manager = _Manager(_PROJECT)
    manager.add_hookspecs(_HookSpecs)
    hooks = [name for name in vars(_HookSpecs) if name.startswith(_PROJECT)]
    origins = {}
    for entry in sorted(entry_points(group=_PROJECT), key=lambda entry: entry.value):
        plugin, version = (entry.dist.name, entry.dist.version) if entry.dist else (entry.name, "unknown")
        origins[entry.value] = plugin, version
        try:
            module = entry.load()
            manager.register(module, entry.value)
        except (Exception, SystemExit) as failure:
            raise _failed(plugin, f"to load from {entry.value}", failure) from None
        defined = [caller.name for caller in manager.get_hookcallers(module) or ()]
        if not defined:
            raise PluginError(f"the plugin '{plugin}' defines no hook", hint=f"define one of: {', '.join(hooks)}")
        try:
            manager.check_pending()
        except pluggy.PluginValidationError:
            wrong = next(name for name in defined if name not in hooks)
            problem = f"the plugin '{plugin}' defines the unknown hook '{wrong}'"
            raise PluginError(problem, hint=suggest(wrong, hooks)) from None
    return manager, origins


def _failed(plugin: str, where: str, failure: BaseException) -> PluginError:
    problem = f"the plugin '{plugin}' failed {where}: {type(failure).__name__}: {failure}"
    return PluginError(problem, hint=f"repair it, or run: pip uninstall {plugin}")
