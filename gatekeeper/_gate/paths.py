"""Argument paths, such as `passengers[*].name`: finding the values they name, as the tool will see them."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import fields, is_dataclass
from functools import cached_property, lru_cache
from types import EllipsisType
from typing import Any, NamedTuple, TypeAlias

from gatekeeper._gate.answer import BrokenArguments, MissingEvidence
from gatekeeper._model.events import ToolCall
from gatekeeper._model.settings import SettingError
from gatekeeper._model.values import PastLimit, open_container

# A key, a list position, or `...` for every key or item.
PathStep: TypeAlias = str | int | EllipsisType

_STEP = re.compile(r"""(?:^|(?<=.)\.)([^.\[\]\s](?:[^.\[\]]*[^.\[\]\s])?)|\[(\*|[0-9]{1,9}|"(?:[^"\\]|\\.)*")\]""")


class Place(NamedTuple):
    """Where a value is. `label` is safe to report: a key that the policy does not name is a position, like `#2`."""

    label: str
    keys: tuple[str | int, ...]

    def item(self, position: int) -> "Place":
        return Place(f"{self.label}[{position}]", (*self.keys, position))

    def member(self, key: str, label: str) -> "Place":
        return Place(f"{self.label}.{label}" if self.label else label, (*self.keys, key))

    def container(self, text: str) -> dict[str, Any] | list[Any] | None:
        """`parse_container` for the text at this place. JSON past a limit raises `MissingEvidence`, which blocks."""
        try:
            return open_container(text)
        except PastLimit as failure:
            raise BrokenArguments(f"{self.label or 'an argument'} holds {failure}") from None


Found: TypeAlias = tuple[Place, Any]

ROOT = Place("", ())


class ResultAsCall(ToolCall):
    """What a result gate is shown: the call, with its result as the only argument."""

    __slots__ = ()


def arguments_of(call: ToolCall, *, masked_ok: bool = False) -> dict[str, Any]:
    """All of a call's arguments. Raises `MissingEvidence` if they are unrecorded, broken or partly masked."""
    arguments = call.arguments
    if arguments is None:
        raise MissingEvidence(f"the {'result was' if type(call) is ResultAsCall else 'arguments were'} not recorded")
    if not isinstance(arguments, dict):
        raise BrokenArguments("the arguments are not a valid JSON object")
    if call.masked and not masked_ok:
        raise MissingEvidence(_masked(call))
    return arguments


class ArgumentPaths:
    """The values named by a setting like `arg`; with None, all of the arguments.

    JSON text that stands where a list or an object could is looked into, because hosts decode it. The finders raise
    `MissingEvidence` where a value was not recorded, but only after yielding those that were, and where JSON text is
    past a limit.
    """

    def __init__(self, paths: str | Sequence[str] | None, setting: str = "arg") -> None:
        self.written: tuple[str, ...] = (paths,) if isinstance(paths, str) else tuple(paths or ())
        if paths is not None and not self.written:
            raise SettingError(setting, f"'{setting}' names no argument", "name one, or leave the key out")
        try:
            self.steps = [parse_path(path) for path in self.written] or [()]
        except ValueError as failure:
            hint = 'write it like amount, payment.id, passengers[*].name or ["key.with.dots"]'
            raise SettingError(setting, str(failure), hint) from None
        only = self.steps[0][0] if len(self.steps) == 1 and len(self.steps[0]) == 1 else None
        self.key = only if isinstance(only, str) else None
        """Set if the setting is one top-level key, as it mostly is. That needs no walk."""
        self._place = ROOT.member(only, only) if isinstance(only, str) else ROOT
        keys = [steps[0] for steps in self.steps if steps and isinstance(steps[0], str)]
        self._first_keys = frozenset(keys) if len(keys) == len(self.steps) else None

    def items(self, call: ToolCall) -> Iterable[Found]:
        """Each value that is present and not null, with lists taken item by item."""
        arguments = call.arguments
        if self.key is not None and type(arguments) is dict and not call.masked:
            value = arguments.get(self.key)
            if type(value) is int or type(value) is float or (type(value) is str and "[" not in value):
                return ((self._place, value),)
        if self._lacks_every_key(call):
            return ()
        return self._visible(call, (item for found in self._reach(call) for item in _items(*found)))

    def texts(self, call: ToolCall) -> Iterable[tuple[Place, str]]:
        """Each text in the values, however deep. Where a path is named, numbers and booleans count as their JSON."""
        arguments = call.arguments
        if self.key is not None and type(arguments) is dict and not call.masked:
            value = arguments.get(self.key)
            if type(value) is str and "[" not in value and "{" not in value:
                return ((self._place, value),)
        if self._lacks_every_key(call):
            return ()
        scalars = bool(self.written)
        return self._visible(call, (text for found in self._reach(call) for text in _texts(*found, scalars)))

    def values(self, call: ToolCall) -> Iterable[Found]:
        """Each value whole, and None for one that is absent."""
        arguments = call.arguments
        if self._first_keys is None or type(arguments) is not dict or call.masked:
            return self._visible(call, self._reach(call))
        found: list[Found] = []
        for key, place, when_absent in self._top_level:
            if (value := arguments.get(key)) is None:
                found += when_absent
            elif place is None:
                return self._reach(call)
            else:
                found.append((place, value))
        return found

    def absent(self, call: ToolCall) -> str | None:
        """The label of the first value that is absent, null or a list of nothing, if any is."""
        for path, steps in zip(self.written, self.steps, strict=False):
            found = list(
                self._visible(call, _follow(ROOT, arguments_of(call, masked_ok=True), steps, absent_lists=True))
            )
            empty = (place.label for place, value in found if next(_items(place, value), None) is None)
            label = next(empty, None) if found else path
            if label is not None:
                return label
        return None

    def _lacks_every_key(self, call: ToolCall) -> bool:
        keys, arguments = self._first_keys, call.arguments
        return keys is not None and type(arguments) is dict and not call.masked and keys.isdisjoint(arguments)

    @cached_property
    def _when_absent(self) -> list[list[Found]]:
        """What each path finds in a call that lacks its first key."""
        return [list(_follow(ROOT, {}, steps)) for steps in self.steps]

    @cached_property
    def _top_level(self) -> list[tuple[Any, Place | None, list[Found]]]:
        """Each path's first key, its place if the path ends there, and what is found without it."""
        return [
            (key, None if rest else Place(str(key), (str(key),)), absent)
            for (key, *rest), absent in zip(self.steps, self._when_absent, strict=True)
        ]

    def _reach(self, call: ToolCall) -> Iterator[Found]:
        arguments = arguments_of(call, masked_ok=True)
        for position, steps in enumerate(self.steps):
            key = steps[0] if steps else None
            if not isinstance(key, str):
                yield from _follow(ROOT, arguments, steps)
            elif (value := arguments.get(key)) is not None:
                yield from _follow(Place(key, (key,)), value, steps[1:])
            else:
                yield from self._when_absent[position]

    def _visible(self, call: ToolCall, found: Iterator[Found]) -> Iterator[Found]:
        return self._unmasked(call, found) if call.masked else found

    def _unmasked(self, call: ToolCall, found: Iterator[Found]) -> Iterator[Found]:
        masks = [mask for mask in map(_mask_steps, call.masked) if any(_overlap(mask, steps) for steps in self.steps)]
        if not masks:
            yield from found
            return
        yield from (each for each in found if not any(_overlap(mask, each[0].keys) for mask in masks))
        raise MissingEvidence(_masked(call, self.written))


def parse_path(path: str) -> tuple[PathStep, ...]:
    """The steps of a path. Raises `ValueError`."""
    steps: list[PathStep] = []
    position = 0
    while match := _STEP.match(path, position):
        key, bracketed = match.groups()
        steps.append(... if "*" in (key, bracketed) else key or json.loads(bracketed))
        position = match.end()
    if not steps or position < len(path) or steps[0] == "$":
        raise ValueError(f"'{path}' is not an argument path")
    return tuple(steps)


def write_path(keys: Sequence[str | int]) -> str:
    """The path of one value, as `ToolCall.masked` holds it. It has the call's own keys, so it is captured text."""
    steps = (f".{key}" if isinstance(key, str) and key.isidentifier() else f"[{json.dumps(key)}]" for key in keys)
    return "".join(steps).removeprefix(".")


def _masked(call: ToolCall, paths: Sequence[str] = ()) -> str:
    return f"{'the result' if type(call) is ResultAsCall else ' or '.join(paths) or 'an argument'} was masked"


def _as_container(place: Place, value: Any) -> Any:
    if isinstance(value, str):
        parsed = place.container(value)
        return value if parsed is None else parsed
    if value is None or isinstance(value, (dict, list, tuple, int, float)):
        return value
    # A live caller's own object must not hide what it holds.
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Set):
        return list(value)
    if is_dataclass(value):
        return {each.name: getattr(value, each.name) for each in fields(value)}
    return value.model_dump() if hasattr(value, "model_dump") else value


def _children(place: Place, value: Any) -> Iterator[Found]:
    if isinstance(value, dict):
        for position, (key, item) in enumerate(value.items(), 1):
            yield place.member(key, f"#{position}"), item
    else:
        for position, item in enumerate(value):
            yield place.item(position), item


def _follow(place: Place, value: Any, steps: tuple[PathStep, ...], absent_lists: bool = False) -> Iterator[Found]:
    if not steps:
        yield place, value
        return
    step, rest, container = steps[0], steps[1:], _as_container(place, value)
    is_list = isinstance(container, (list, tuple))
    onward: Iterable[Found]
    if isinstance(step, str) and isinstance(container, str) and container.lstrip().startswith(('{"', '[{"')):
        raise BrokenArguments(f"{place.label} is not valid JSON")
    if isinstance(step, str) and is_list:
        onward, rest = _children(place, container), steps
    elif isinstance(step, str):
        onward = [(place.member(step, step), container.get(step) if isinstance(container, dict) else None)]
    elif isinstance(step, int) and is_list:
        onward = [(place.item(step), container[step] if step < len(container) else None)]
    elif isinstance(step, int):
        onward = [(place, value) if step == 0 and value is not None else (place.item(step), None)]
    elif isinstance(container, dict) and rest and rest[0] in container:
        # One object sent where a list of them belongs: a lenient tool takes it as the only item.
        onward = [(place, container), *(child for child in _children(place, container) if isinstance(child[1], dict))]
    elif is_list or isinstance(container, dict):
        onward = _children(place, container)
    else:
        onward = [(place, value)] if value is not None or absent_lists else []
    for inner, item in onward:
        yield from _follow(inner, item, rest, absent_lists)


def _items(place: Place, value: Any) -> Iterator[Found]:
    container = _as_container(place, value)
    if isinstance(container, (list, tuple)):
        for child in _children(place, container):
            yield from _items(*child)
    elif value is not None:
        yield place, value


def _texts(place: Place, value: Any, scalars: bool) -> Iterator[Found]:
    if isinstance(value, str):
        yield place, value
    container = _as_container(place, value)
    if isinstance(container, (dict, list, tuple)):
        for child in _children(place, container):
            yield from _texts(*child, scalars)
    elif isinstance(value, (int, float)):
        if scalars:
            yield place, json.dumps(value)
    elif not isinstance(value, str) and value is not None:
        # A live caller's own object, such as a Path.
        yield place, str(value)


@lru_cache(maxsize=1024)
def _mask_steps(path: str) -> tuple[PathStep, ...]:
    try:
        return parse_path(path)
    except ValueError:
        return ()  # It could mean any value.


def _overlap(left: Sequence[PathStep], right: Sequence[PathStep]) -> bool:
    """Whether one path could lead into the other. A key passes through a list, as it does in `_follow`."""
    if not left or not right:
        return True
    first, second = left[0], right[0]
    if isinstance(first, str) != isinstance(second, str):
        keyed, indexed = (left, right) if isinstance(first, str) else (right, left)
        return _overlap(keyed, indexed[1:]) or (indexed[0] is ... and _overlap(keyed[1:], indexed[1:]))
    return (first is ... or second is ... or first == second) and _overlap(left[1:], right[1:])
