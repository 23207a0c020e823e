import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING, Annotated, Any

from gatekeeper.plugin import (
    Answer,
    ArgumentGate,
    Context,
    Gate,
    Probe,
    SettingError,
    ToolCall,
    parse_container,
    parse_json,
    write_path,
)
from gatekeeper_gates._strictness import by_argument, each_value, sees_as_much

if TYPE_CHECKING:
    from gatekeeper_gates._branches import OpaqueBranches


@dataclass(kw_only=True)
class Schema(ArgumentGate):
    """Objects when the arguments do not fit a JSON Schema."""

    type = "schema"
    direct = True
    arg_is_optional = True

    schema: Annotated[dict[str, Any] | str, "a JSON Schema: a table, JSON text, or the name of a JSON file"]
    coerce: Annotated[bool, 'take "900" for a number, and JSON text for a list, where the schema has one'] = True

    @classmethod
    def inline_files(cls, settings: dict[str, Any], read: Callable[[str], str]) -> dict[str, Any]:
        written = settings.get("schema")
        if not isinstance(written, str):
            return settings
        return settings | {"schema": _parsed(written if written.lstrip().startswith("{") else read(written))}

    def prepare(self) -> None:
        from gatekeeper_gates._coercion import ExpectedType
        from gatekeeper_gates._keywords import refuse_unknown_keywords

        super().prepare()
        schema = _parsed(self.schema) if isinstance(self.schema, str) else self.schema
        try:
            self._validator = _validator_for(schema)
        except ValueError as failure:
            where = "/".join(map(str, getattr(failure, "instance_path", ())))
            problem = f"the schema cannot be used{where and f' at {where}'}: {getattr(failure, 'message', failure)}"
            hint = "a $ref must stay inside the schema, and a pattern has no look-around and no back-references"
            is_ours = where.endswith("pattern") or "patternProperties" in where or not where
            raise SettingError("schema", problem, hint if is_ours else None) from None
        refuse_unknown_keywords(schema)
        self._schema = schema
        self._words = set(_words(schema))
        self._characters = "".join(set(json.dumps(schema, ensure_ascii=False, default=str)))
        self._expected = ExpectedType([schema], schema, _matches, {})

    def check(self, call: ToolCall, context: Context) -> Answer | None:
        from gatekeeper_gates._coercion import NotANumber
        from gatekeeper_gates._stand_ins import with_stand_ins

        answer = None
        for place, sent in self.paths.values(call):
            if sent is None:
                continue
            try:
                value = with_stand_ins(self._expected.coerce(sent, decode=self.coerce), self._characters)
            except NotANumber as failure:
                label = self._label(place.label, sent, failure.keys)
                return Answer("block", "unusable", f"{label} is not a usable number", (label,))
            if answer is None and not self._validator.is_valid(value):
                answer = self._explain(place.label, value)
        return answer

    def at_least_as_strict(self, other: Gate) -> bool:
        from gatekeeper_gates._narrowing import narrows

        return (
            isinstance(other, Schema) and sees_as_much(self, other, "schema") and narrows(self._schema, other._schema)
        )

    def parts(self) -> Iterable[Mapping[str, Any]]:
        return by_argument(self)

    def probes(self) -> Iterable[Probe]:
        from gatekeeper_gates._instances import instances_of

        instances = list(instances_of(self._schema))
        if self.arg is not None:
            return each_value(self, instances)
        objects = [each for each in instances if isinstance(each, dict)]
        keys = dict.fromkeys(key for each in objects for key in each)
        return [Probe({write_path([key]): each.get(key) for key in keys}) for each in objects]

    @cached_property
    def _explainer(self) -> tuple["OpaqueBranches", Any]:
        from gatekeeper_gates._branches import OpaqueBranches

        opaque = OpaqueBranches(self._schema)
        return opaque, self._validator if opaque.schema == self._schema else _validator_for(opaque.schema)

    def _explain(self, label: str, value: Any) -> Answer:
        from jsonschema_rs import ValidationError

        # That the value does not fit is settled, even if the copy of the schema cannot say where.
        with suppress(ValueError):
            opaque, validator = self._explainer
            try:
                validator.validate(value)
            except ValidationError as failure:
                at = opaque.original_place("/".join(["#", *map(str, failure.schema_path)]))
                return self._objection(self._label(label, value, failure.instance_path), at, failure)
        label = self._label(label, value, ())
        return Answer("object", "schema", f"the schema is not met by {label}", (label,))

    def _objection(self, label: str, at: str, failure: Any) -> Answer:
        """The library's own message quotes the value, so it is not used."""
        keyword, details = failure.kind.name, failure.kind.as_dict()
        limit = details.get("limit") if isinstance(details.get("limit"), (int, float)) else None
        value = failure.instance
        actual = len(value) if isinstance(value, (str, list, dict)) else value
        if keyword == "required":
            reason = f"{details['property']} is missing from {label}"
        else:
            reason = f"the schema's {keyword}{'' if limit is None else f' of {limit}'} is not met by {label}"
        compared = limit is not None and isinstance(actual, (int, float)) and "Contains" not in keyword
        return Answer("object", keyword, reason, (label, at), limit, actual if compared else None)

    def _label(self, label: str, value: Any, keys: Sequence[str | int]) -> str:
        for key in keys:
            value = parse_container(value) if isinstance(value, str) else value
            if isinstance(value, dict):
                # The library gives a key of digits as a number.
                name = str(key)
                position = next((at for at, each in enumerate(value, 1) if each == name), "?")
                label, value = f"{label}.{name if name in self._words else f'#{position}'}", value.get(name)
            elif isinstance(value, (list, tuple)):
                label, value = f"{label}[{key}]", value[int(key)]
        return label.removeprefix(".") or "the arguments"


def _parsed(text: str) -> dict[str, Any]:
    try:
        schema = parse_json(text)
    except ValueError as failure:
        raise SettingError("schema", f"the schema is not valid JSON: {failure}") from None
    if not isinstance(schema, dict):
        raise SettingError("schema", "the schema is not a JSON object")
    return schema


def _validator_for(schema: dict[str, Any]) -> Any:
    from jsonschema_rs import RegexOptions, validator_for

    # The mask keeps the library from printing a large value into a message that nobody reads.
    options: dict[str, Any] = {"retriever": _refuse, "pattern_options": RegexOptions(), "validate_formats": True}
    return validator_for(schema, mask="a value", **options)


def _refuse(uri: str) -> Any:
    raise ValueError("Gatekeeper fetches no reference")


@cache
def _pattern(pattern: str) -> Any:
    return _validator_for({"pattern": pattern})


def _matches(pattern: str, key: str) -> bool:
    from gatekeeper_gates._stand_ins import with_stand_ins

    return bool(_pattern(pattern).is_valid(with_stand_ins(key, pattern)))


def _words(schema: Any) -> Iterator[str]:
    if isinstance(schema, dict):
        yield from schema
    for child in schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ():
        yield from _words(child)
