"""Reading CEL's conformance cases, which are protobuf's text format."""

import codecs
import re
from collections import defaultdict
from typing import NamedTuple

_TOKEN = re.compile(r"""\s+|#.*|("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\[[\w./]+\](?=\s*[:{])|[\w.+-]+|\S)""")
_NEEDS_PROTOBUF = re.compile(
    r"google\.protobuf\.(?!Timestamp\b(?!\{)|Duration\b(?!\{))|TestAllTypes|cel\.expr\.conformance"
)
FAILS = object()


class ConformanceCase(NamedTuple):
    """`expected` is a value, or `FAILS`. Each name that the case binds is in `definitions`."""

    name: str
    expression: str
    definitions: dict
    expected: object


def cases_in(path):
    """Those that need no protobuf."""
    tokens = [token for token in _TOKEN.findall(path.read_text()) if token and token not in ",;:"][::-1]
    for section in _message(tokens)["section"]:
        for test in section["test"]:
            expression = test["expr"][0].decode()
            if not (_NEEDS_PROTOBUF.search(expression) or "object_value" in str(test) or test["container"]):
                name = "/".join((path.stem, section["name"][0].decode(), test["name"][0].decode()))
                bound = {each["key"][0].decode(): _literal(each["value"][0]["value"][0]) for each in test["bindings"]}
                bound = {name: value for name, value in bound.items() if name not in ("true", "false", "null")}
                yield ConformanceCase(name, expression, bound, _expected(test))


def _message(tokens):
    fields = defaultdict(list)
    while tokens and (name := tokens.pop()) not in ("}", ">"):
        if tokens[-1] in ("{", "<"):
            tokens.pop()
            fields[name].append(_message(tokens))
        elif tokens[-1][0] in "\"'":
            fields[name].append(b"")
            while tokens[-1][0] in "\"'":
                fields[name][-1] += _unescaped(tokens.pop()[1:-1])
        else:
            fields[name].append(tokens.pop())
    return fields


def _unescaped(text):
    def character(escape):
        is_wide = escape[0][1:2] in b"uU"
        return codecs.decode(escape[0].replace(b"\\?", b"?"), "unicode_escape").encode(
            "utf-8" if is_wide else "latin-1"
        )

    return re.sub(rb"\\(?:[0-7]{1,3}|x[0-9a-fA-F]{2}|u\w{4}|U\w{8}|.)", character, text.encode())


def _expected(test):
    if test["eval_error"] or test["any_eval_errors"]:
        return FAILS
    return _value(test["value"][0]) if test["value"] else True


def _value(message):
    ((kind, (given,)),) = message.items()
    if kind == "list_value":
        return [_value(each) for each in given["values"]]
    if kind == "map_value":
        return {_value(each["key"][0]): _value(each["value"][0]) for each in given["entries"]}
    readers = {
        "null_value": lambda _: None, "bool_value": "true".__eq__, "int64_value": int, "uint64_value": int,
        "double_value": float, "string_value": bytes.decode, "bytes_value": bytearray,
        "type_value": lambda name: TypeNamed(name.decode()),
    }  # fmt: skip
    return readers[kind](given)


class TypeNamed(NamedTuple):
    """An expected value that is a type."""

    name: str


def _literal(message):
    return written(_value(message)) + "u" * ("uint64_value" in message)


def written(value):
    """As CEL."""
    if isinstance(value, list):
        return f"[{', '.join(map(written, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{written(key)}: {written(item)}" for key, item in value.items()) + "}"
    if isinstance(value, bytearray):
        return repr(bytes(value))
    return "null" if value is None else repr(value).lower() if isinstance(value, bool) else repr(value)
