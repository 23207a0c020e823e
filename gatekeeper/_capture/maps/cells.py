"""What a mapped value means: a name, a flag, a time, or a tool's arguments and result."""

import json
import re
from contextlib import suppress
from datetime import datetime
from typing import Any

from gatekeeper._capture.maps.fields import as_word, opened
from gatekeeper._model.errors import RecordError
from gatekeeper._model.values import parse_arguments, to_number, to_seconds

# What databases and spreadsheets write for no value.
_NO_VALUE = frozenset(("", "null", "\\n", "nan", "nat", "none", "n/a", "#n/a", "<na>", "-", "—", "[]", "{}"))
_NULLS = _NO_VALUE - {"[]", "{}", "none"}
_SUCCESS = frozenset(("ok", "success", "succeeded", "successful", "completed", "done", "executed"))
# Spreadsheets translate FALSE.
_FALSE = _SUCCESS | {"false", "f", "no", "n", "off", "falsch", "faux", "falso", "onwaar", "nein", "non"}
_ZERO = re.compile(r"0+(?:[.,]0+)?")
_ROUNDED = re.compile(r"\d(?:[.,]\d+)?E\+\d+")
_NUMBER_FORMS = {
    ".": re.compile(r"[-+]?(?:[1-9]\d{0,2}(?:[,\s]\d{3})+|\d+)(?:\.\d+)?"),
    ",": re.compile(r"[-+]?(?:[1-9]\d{0,2}(?:[.\s]\d{3})+|\d+)(?:,\d+)?"),
}
_STRING_OR_HARD_SPACE = re.compile(r'("(?:[^"\\]|\\.)*+"?)|\xa0')
_SPREADSHEET_DAYS = (30_000, 80_000)
_YEAR_2200 = 7.3e9
_LARGEST_EXACT_FLOAT = 2**53


def is_blank(value: Any) -> bool:
    return value is None or value != value or (type(value) is str and not value.strip())


def is_null(value: Any) -> bool:
    return is_blank(value) or (type(value) is str and value.strip().lower() in _NULLS)


def name_in(value: Any, key: str) -> str:
    if type(value) is float and value.is_integer() and abs(value) < _LARGEST_EXACT_FLOAT:
        value = int(value)  # As table tools write the whole numbers of a column that has gaps.
    if type(value) not in (str, int):
        raise RecordError(f"its '{key}' is not text or a whole number")
    if _ROUNDED.fullmatch(name := str(value).strip()):
        raise RecordError(f"its '{key}' is a number that a spreadsheet has rounded; export it as text")
    return name


def flag_in(value: Any) -> bool | None:
    """Any other text is true, since it is an error's message."""
    word = as_word(value)
    return None if word in _NO_VALUE else not (word in _FALSE or _ZERO.fullmatch(word))


def says_success(value: Any) -> bool:
    return as_word(value) in _SUCCESS


def time_in(value: Any, key: str, written_as: str | None) -> tuple[str | float, float]:
    """The timestamp, and its seconds."""
    if type(value) is str:
        value = re.sub(r" ?UTC\Z", "Z", value.strip()) if written_as is None else value.strip()
    if written_as is not None:
        try:
            value = datetime.strptime(str(value), written_as).isoformat()
        except (ValueError, re.error):
            raise RecordError(f"its '{key}' does not fit the map's time_format") from None
    seconds, count = to_seconds(value) if type(value) in (str, int, float) else None, to_number(value)
    is_days = count is not None and _SPREADSHEET_DAYS[0] < count < _SPREADSHEET_DAYS[1]
    if seconds is None or seconds > _YEAR_2200 or (type(value) is str and (is_days or _ROUNDED.fullmatch(value))):
        raise RecordError(f"its '{key}' is neither ISO 8601 nor a count since 1970; give the map a time_format")
    return value, seconds


def arguments_in(value: Any, *, traced: bool) -> dict[str, Any] | str | None:
    """A traced tool did run, so what is no object was cut short or has lost its name: it is not recorded."""
    if is_null(value):
        return None
    if not traced:
        return parse_arguments(value)
    value = opened(_unquoted(value))
    if not isinstance(value, dict):
        return None
    if value.keys() == {"args", "kwargs"} and isinstance(value["args"], list):
        return None if value["args"] else arguments_in(value["kwargs"], traced=True)
    return arguments_in(value["args"], traced=True) if value.get("type") == "tool_call" and "args" in value else value


def object_in_cell(value: Any) -> Any:
    """pandas writes an object as Python prints it, and pasting leaves no-break spaces. Other text is kept."""
    if type(value) is not str:
        return value
    spaced = _STRING_OR_HARD_SPACE.sub(lambda found: found[1] or " ", value) if "\xa0" in value else value
    return found if isinstance(found := opened(spaced), dict) else value


def argument_in_cell(value: Any, decimal_mark: str | None) -> Any:
    """Text stays text. A gate would take 2.500 for two and a half, whatever the table meant."""
    text = value.strip() if type(value) is str else ""
    plain = {
        mark: re.sub(rf"[^-+\d{mark}]", "", text).replace(",", ".")
        for mark, form in _NUMBER_FORMS.items()
        if form.fullmatch(text)
    }
    if decimal_mark is not None:
        return plain.get(decimal_mark, value)
    # With more points than one it may be an address or a version, and no gate takes it for a number.
    if any(number != text for number in plain.values()) and (text.count(".") < 2 or "," in text):
        raise RecordError('an argument is a number with separators; give the map a decimal_mark, "." or ","')
    return value


def traced_result(value: Any) -> tuple[Any, bool]:
    """The result without the message that LangChain wraps it in, and whether that says the tool failed."""
    value = _unquoted(value)
    message = opened(value)
    if isinstance(message, dict) and message.get("type") == "tool":
        message = message.get("data", message)
        if isinstance(message, dict) and {"tool_call_id", "content"} <= message.keys():
            return message["content"], message.get("status") == "error"
    return value, isinstance(message, dict) and message.get("isError") is True


def text_in(values: list[Any]) -> str | None:
    """Of a message whose content may be a list of parts."""
    parts = [part for value in values for part in (value if isinstance(value, list) else [value])]
    texts = [part.get("text") if isinstance(part, dict) else part for part in parts]
    return "\n".join(str(text) for text in texts if type(text) in (str, int, float)) or None


def _unquoted(value: Any) -> Any:
    if type(value) is str and value.startswith('"'):
        with suppress(ValueError):
            return json.loads(value)
    return value
