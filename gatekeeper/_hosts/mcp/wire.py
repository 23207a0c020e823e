"""JSON-RPC lines: reading them so that the other end cannot read them differently, and writing the proxy's own."""

import json
import re
from collections.abc import Collection
from hashlib import sha256
from math import isfinite
from typing import Any, NamedTuple, TypeAlias

from gatekeeper._model.sameness import value_key
from gatekeeper._model.values import MAX_DEPTH, TOO_DEEP, too_deep

Json: TypeAlias = dict[str, Any]
Id: TypeAlias = str | int | float

MOST_LINE_BYTES = 64 * 2**20
EDGE_BYTES = 512
PARSE_ERROR, INVALID_REQUEST, INTERNAL_ERROR = -32700, -32600, -32603
META = "io.modelcontextprotocol/"

_FIRST_STATELESS_REVISION = "2026-07-28"
_ENVELOPE = ("jsonrpc", "id", "method", "params", "result", "error")
_VERSION = rb'\s*"jsonrpc"\s*:\s*"2\.0"\s*'
_ID = rb'\s*"id"\s*:\s*(-?[1-9]\d{0,30}|0|"[ !#-\[\]-~]*")\s*'
_LEADING_ID = rb'\s*\{(?:(?:%s|\s*"method"\s*:\s*"[\w/]*"\s*),)*%s,' % (_VERSION, _ID)
_TRAILING_ID = rb",%s(?:,%s)?\}\s*\Z" % (_ID, _VERSION)


class Refused(Exception):
    """A line that must not be forwarded. The message quotes nothing from it."""

    def __init__(self, why: str, code: int = INVALID_REQUEST) -> None:
        super().__init__(why)
        self.code = code


class WireLine(NamedTuple):
    """A line as it came. Of one that is too long, only the two ends are kept."""

    data: bytes
    whole: bool = True


class Parsed(NamedTuple):
    """A line's value, and what in it another JSON parser might read differently."""

    value: Any
    doubt: str | None


class _Repeating(dict[str, Any]):
    """An object that was written with some key twice."""


def parse(line: WireLine) -> Parsed:
    """Raises `Refused`."""
    if not line.whole:
        raise Refused(f"the line is longer than {MOST_LINE_BYTES // 2**20} MiB")
    # To JSON it is white space, but a reader with universal newlines would find further messages in the line.
    if b"\r" in line.data.strip():
        raise Refused("the line has a carriage return inside it", PARSE_ERROR)
    doubt = None

    def members(pairs: list[tuple[str, Any]]) -> Json:
        nonlocal doubt
        if len(unique := dict(pairs)) == len(pairs):
            return unique
        doubt = "a key appears twice"
        return _Repeating(unique)

    def number(text: str) -> float:
        nonlocal doubt
        if not isfinite(value := float(text)):
            doubt = "a number is not finite"
        return value

    try:
        value = json.loads(line.data.decode(), object_pairs_hook=members, parse_float=number, parse_constant=number)
    except RecursionError:
        raise Refused(f"the line is {TOO_DEEP}") from None
    except ValueError:
        raise Refused("the line is not JSON in UTF-8", PARSE_ERROR) from None
    if line.data.count(b"[") + line.data.count(b"{") > MAX_DEPTH and too_deep(value):
        raise Refused(f"the line is {TOO_DEEP}")
    return Parsed(value, doubt)


def envelope(value: Any) -> Json:
    """The value as one message whose kind and id are beyond doubt. Raises `Refused`."""
    if not isinstance(value, dict):
        raise Refused("batches are not supported" if isinstance(value, list) else "the line is not a JSON object")
    require_exact_keys(value, _ENVELOPE)
    if not isinstance(value.get("method", ""), str):
        raise Refused("the method is not text")
    if value.get("id") is not None and id_of(value) is None:
        raise Refused("the id is neither text nor a number")
    return value


def require_exact_keys(members: Json, known: Collection[str]) -> None:
    """Raises `Refused`, since some parsers keep the first of two keys, and some match keys in any letter case."""
    if isinstance(members, _Repeating):
        raise Refused("a key appears twice")
    if (name := misspelt(members, known)) is not None:
        raise Refused(f"a key differs from '{name}' only in letter case")


def misspelt(members: Json, known: Collection[str]) -> str | None:
    """A known name that some key is not, but could be taken for."""
    names = {folded(name): name for name in known}
    return next((names[folded(key)] for key in members if key not in known and folded(key) in names), None)


def folded(name: str) -> str:
    """The name as the most lenient parser compares it: in any letter case, and as a C string."""
    return name.partition("\0")[0].upper().casefold()


def id_of(message: Json, key: str = "id") -> Id | None:
    found = message.get(key)
    return found if type(found) in (str, int) or (type(found) is float and isfinite(found)) else None


def id_at_edge(line: WireLine) -> Id | None:
    """The id in a line that cannot be parsed, if it stands where SDKs put it. Without it, someone waits for ever."""
    found = re.match(_LEADING_ID, line.data[:EDGE_BYTES]) or re.search(_TRAILING_ID, line.data[-EDGE_BYTES:])
    return None if found is None else id_of({"id": json.loads(found[1])})


def names_method(line: WireLine) -> bool:
    """Whether a line that cannot be parsed looks like a request, and not like a response."""
    found = re.search(rb'"(method|params|result|error)"\s*:', line.data[:EDGE_BYTES])
    return found is not None and found[1] in (b"method", b"params")


def stateless_revision(params: Json) -> str | None:
    """The revision that a request names for itself, if that is one with no handshake."""
    revision = mapping(params.get("_meta")).get(f"{META}protocolVersion")
    return revision if isinstance(revision, str) and revision >= _FIRST_STATELESS_REVISION else None


def mapping(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def digest(*values: Any) -> bytes:
    """The same for the same JSON values, whatever the order of keys, and whether a client writes 1 or 1.0."""
    return sha256(value_key(values, "json").encode()).digest()


def encode(message: Any) -> bytes:
    return json.dumps(message, separators=(",", ":")).encode() + b"\n"


def response(id: Id | None, result: Json) -> Json:
    return {"jsonrpc": "2.0", "id": id, "result": result}


def error_response(id: Id | None, code: int, message: str) -> Json:
    return {"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}}


def refusal(text: str) -> Json:
    """A tool result that says no. Clients of 2026-07-28 need `resultType`, and earlier ones ignore it."""
    return {"content": [{"type": "text", "text": text}], "isError": True, "resultType": "complete"}
