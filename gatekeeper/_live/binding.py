"""Between a Python call and a tool call's named arguments."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from inspect import Parameter
from typing import Any

from gatekeeper._model.errors import GatekeeperError, suggest

_RECEIVERS = ("self", "cls")


class Binding:
    """Names a function's arguments for the gates. `*args` is a list under its name, and `**kwargs` is spread out."""

    def __init__(self, function: Callable[..., Any], ignore: Iterable[str]) -> None:
        self._bound_args: tuple[Any, ...] = ()
        self._bound_kwargs: dict[str, Any] = {}
        # A partial's own signature leaves out what it has bound.
        while isinstance(function, partial) and type(function).__call__ is partial.__call__:
            self._bound_args = function.args + self._bound_args
            self._bound_kwargs = function.keywords | self._bound_kwargs
            function = function.func
        if isinstance(inner := inspect.unwrap(function, stop=lambda f: isinstance(f, partial)), partial) and inner.args:
            hint = "guard the partial itself, or bind by keyword"
            raise GatekeeperError("the gates cannot see what a wrapped partial binds by position", hint=hint)
        self.function = function
        self._signature = inspect.signature(function)
        self._parameters = self._signature.parameters
        self._ignored = {ignore} if isinstance(ignore, str) else set(ignore)
        for name in self._ignored - self._parameters.keys():
            raise GatekeeperError(f"there is no parameter '{name}' to ignore", hint=suggest(name, self._parameters))
        self._ignored.update(name for name in list(self._parameters)[:1] if name in _RECEIVERS)
        kinds = {each.kind: name for name, each in self._parameters.items() if name not in self._ignored}
        self.variadic = kinds.get(Parameter.VAR_POSITIONAL)
        self.only_forwards = kinds.keys() == {Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD}

    def whole(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The call of `function`, with whatever a partial had bound."""
        return self._bound_args + args, self._bound_kwargs | kwargs

    def named(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """The arguments to judge, defaults included, and the ignored ones. Raises `TypeError` as the function would."""
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        judged: dict[str, Any] = {}
        for name, value in bound.arguments.items():
            if name not in self._ignored:
                spread = value if self._parameters[name].kind is Parameter.VAR_KEYWORD else {name: value}
                if name not in spread and (twice := spread.keys() & (judged.keys() | self._ignored)):
                    raise TypeError(f"multiple values for argument '{min(twice)}'")
                judged |= spread
        return judged, {name: bound.arguments[name] for name in self._ignored}

    def with_defaults(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """An edit as the function would see it, so that a value left out is judged as its default."""
        parameters = (each for each in self._parameters.values() if each.name not in self._ignored)
        return {each.name: each.default for each in parameters if each.default is not Parameter.empty} | dict(arguments)

    def call_of(self, judged: Mapping[str, Any], ignored: Mapping[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        """Positional and keyword arguments again. Raises `TypeError` if the function cannot take them."""
        if judged.keys() & ignored.keys():
            raise TypeError("an ignored argument was set")
        rest = self.with_defaults(judged) | dict(ignored)
        args: list[Any] = []
        kwargs: dict[str, Any] = {}
        for name, parameter in self._parameters.items():
            if parameter.kind is Parameter.VAR_POSITIONAL:
                args += rest.pop(name, ())
            elif parameter.kind is Parameter.VAR_KEYWORD:
                kwargs = rest.pop(name) if name in ignored else {}
            elif parameter.kind is not Parameter.KEYWORD_ONLY:
                if name not in rest:
                    raise TypeError("a required argument was removed")
                args.append(rest.pop(name))
        self._signature.bind(*args, **kwargs, **rest)
        return args, kwargs | rest
