"""Public Python names, their signatures and their members."""

import ast
import dataclasses
import enum
import inspect
import pkgutil
import textwrap
import typing
from importlib import import_module

import gatekeeper.adapters
import gatekeeper_gates
from gatekeeper.plugin import Gate

# Programs are handed these, and the docs give no way to make one.
_NEVER_CONSTRUCTED = {"Session", "Context"}
_SPECIAL = {"__call__", "__contains__", "__iter__", "__len__", "__getitem__", "__enter__", "__exit__"}


def core():
    seen = {}
    for module in map(import_module, ["gatekeeper", "gatekeeper.plugin"]):
        for name in module.__all__:
            seen[f"{module.__name__}.{name}"] = getattr(module, name)
    first_names = {id(value): name for name, value in reversed(seen.items())}
    for name, value in seen.items():
        if first_names[id(value)] != name:
            yield from [name, f"{name} is {first_names[id(value)]}"]
            continue
        yield from _describe(name, value)
        if inspect.isclass(value):
            yield from _members(name, value)
            for base in value.__mro__[1:]:
                if id(base) in first_names or base in (Exception, tuple):
                    yield f"{name} extends {first_names.get(id(base), base.__name__)}"


def adapters():
    """Their methods are the frameworks' own hooks, which no program calls."""
    for module in _public_modules(gatekeeper.adapters):
        for name in module.__all__:
            yield from _describe(f"{module.__name__}.{name}", getattr(module, name))


def gate_classes():
    for module in _public_modules(gatekeeper_gates):
        for name, value in vars(module).items():
            is_gate = inspect.isclass(value) and issubclass(value, Gate) and value.__module__ == module.__name__
            if is_gate and not name.startswith("_") and hasattr(value, "type"):
                yield from _describe(f"{module.__name__}.{name}", value)
                yield f"{module.__name__}.{name} is the {value.stage} gate {value.type}"


def signature(name, function):
    """One line for each promise, so that a new optional parameter only adds lines."""
    yield f"{name}()"
    if inspect.iscoroutinefunction(function):
        yield f"{name}() is async"
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name not in ("self", "cls")]
    for position, each in enumerate(parameters):
        if each.kind is each.VAR_POSITIONAL:
            yield f"{name}(*) from position {position}"
        elif each.kind is each.VAR_KEYWORD:
            yield f"{name}(**)"
            yield from (f"{name}({key}) by keyword" for key in _unpacked_keys(each.annotation))
        elif not each.name.startswith("_"):
            if each.kind is not each.KEYWORD_ONLY:
                yield f"{name}({each.name}) at position {position}"
            if each.kind is not each.POSITIONAL_ONLY:
                yield f"{name}({each.name}) by keyword"
            if each.default is each.empty:
                yield f"{name}() requires {each.name}"
            else:
                yield f"{name}({each.name}) defaults to {_written(_default(function, each))}"


def _public_modules(package):
    names = [each.name for each in pkgutil.iter_modules(package.__path__) if not each.name.startswith("_")]
    return [import_module(f"{package.__name__}.{name}") for name in names]


def _describe(name, value):
    yield name
    has_own_constructor = inspect.isclass(value) and any(
        {"__init__", "__new__"} & set(vars(base)) for base in _own_classes(value)
    )
    if (has_own_constructor or inspect.isfunction(value)) and name.rpartition(".")[2] not in _NEVER_CONSTRUCTED:
        yield from signature(name, value)


def _own_classes(cls):
    return [base for base in cls.__mro__ if base.__module__.startswith("gatekeeper")]


def _members(name, cls):
    found = {key for base in _own_classes(cls) for key in [*vars(base), *inspect.get_annotations(base), *_set_by(base)]}
    for key in found:
        if not key.startswith("_") or key in _SPECIAL:
            yield f"{name}.{key}"
            if inspect.isfunction(member := getattr(cls, key, None)) or inspect.ismethod(member):
                yield from signature(f"{name}.{key}", member)


def _set_by(cls):
    """Attributes that the constructor sets, which the class itself does not show."""
    constructor = vars(cls).get("__init__")
    if not inspect.isfunction(constructor) or constructor.__code__.co_filename != inspect.getfile(cls):
        return []
    nodes = ast.walk(ast.parse(textwrap.dedent(inspect.getsource(constructor))))
    stored = [node for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)]
    return [node.attr for node in stored if getattr(node.value, "id", None) == "self"]


def _unpacked_keys(annotation):
    return [key for table in typing.get_args(annotation) for key in getattr(table, "__optional_keys__", ())]


def _default(owner, parameter):
    for field in dataclasses.fields(owner) if dataclasses.is_dataclass(owner) else ():
        if field.name == parameter.name and field.default_factory is not dataclasses.MISSING:
            return field.default_factory()
    return parameter.default


def _written(value):
    """The repr of anything but plain data could name a private class."""
    if isinstance(value, enum.Enum):
        return value.name
    return repr(value) if type(value) in (type(None), bool, int, float, str, tuple, list, dict) else "an object"
