"""A copy of a JSON Schema whose failures are cheap to explain.

To explain, the validator collects every error of every branch of an `anyOf` or `oneOf`, and follows a reference anew
each time. Under a recursive schema that is exponential in the depth. Under `if` or `not` it asks only whether a schema
holds, and remembers the answer.
"""

import re
from typing import Any

from gatekeeper_gates._keywords import HOLD_NAMED_SCHEMAS

_BRANCH = r"/(?:anyOf|oneOf)/[0-9]+"
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_HOLD_DATA = ("const", "enum", "default", "examples", "dependentRequired")


class OpaqueBranches:
    """`schema` takes the same values as the original."""

    def __init__(self, original: dict[str, Any]) -> None:
        # Only `if` keeps what `unevaluatedProperties` needs to know. These drafts have neither.
        self._lacks_if = re.search("draft-0[46]", str(original.get("$schema"))) is not None
        self._detour = "/not/not" if self._lacks_if else "/if"
        self.schema: dict[str, Any] = self._copy(original)

    def original_place(self, pointer: str) -> str:
        return re.sub(f"({_BRANCH}){self._detour}", r"\1", pointer)

    def _copy(self, schema: Any) -> Any:
        if not isinstance(schema, dict):
            return list(map(self._copy, schema)) if isinstance(schema, list) else schema
        copy = {word: self._keyword(word, value) for word, value in schema.items()}
        word = next((word for word in _REFERENCES if isinstance(copy.get(word), str)), None)
        if word is not None and not self._lacks_if and not copy.keys() & {"if", "then", "else"}:
            copy["if"] = copy["else"] = {word: copy.pop(word)}
        return copy

    def _keyword(self, word: str, value: Any) -> Any:
        if word in ("anyOf", "oneOf") and isinstance(value, list):
            branches = map(self._copy, value)
            return [{"not": {"not": each}} if self._lacks_if else {"if": each, "else": False} for each in branches]
        if word in _REFERENCES and isinstance(value, str):
            return re.sub(_BRANCH, rf"\g<0>{self._detour}", value)
        if word in HOLD_NAMED_SCHEMAS and isinstance(value, dict):
            return {name: self._copy(each) for name, each in value.items()}
        return value if word in _HOLD_DATA else self._copy(value)
