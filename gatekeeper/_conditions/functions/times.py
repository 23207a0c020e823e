"""Reading and writing timestamps and durations, and the fields of a timestamp in a time zone."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, timedelta, tzinfo
from functools import partial

from gatekeeper._conditions.failures import NOT_CONVERTIBLE, REFUSED, TOO_LARGE, NoValue, failed
from gatekeeper._conditions.functions.overload import Overload
from gatekeeper._conditions.metering import Meter
from gatekeeper._conditions.values import EPOCH, SECOND, Duration, Timestamp

_TIMESTAMP = (
    r"(?a)\s*+(-?\d{1,12})-(\d\d?)-(\d\d?)[Tt]([01]?\d|2[0-3]):([0-5]?\d):([0-5]?\d|60)(?:\.(\d++))?"
    r"(?:[Zz]|([+-])([01]\d|2[0-3])(?::?([0-5]\d)(?::?([0-5]\d))?)?)\s*+"
)
_AMOUNT = r"(?a)(?=\.?\d)0*+(\d{0,19}+)(?:\.(\d*+))?(ns|us|ms|s|m|h)"
_UNITS = {"ns": 1, "us": 10**3, "ms": 10**6, "s": SECOND, "m": 60 * SECOND, "h": 3600 * SECOND}
_STEPS_A_CHARACTER = 4
_DAY = 86_400
# The calendar repeats after 400 years, weekdays included, which brings any year within reach of `datetime`.
_ERA_YEARS, _ERA_DAYS = 400, 146_097

CLOCK_FIELDS: dict[str, Callable[[datetime], int]] = {
    "getFullYear": lambda clock: clock.year,
    "getMonth": lambda clock: clock.month - 1,
    "getDate": lambda clock: clock.day,
    "getDayOfMonth": lambda clock: clock.day - 1,
    "getDayOfWeek": lambda clock: clock.isoweekday() % 7,
    "getDayOfYear": lambda clock: clock.timetuple().tm_yday - 1,
    "getHours": lambda clock: clock.hour,
    "getMinutes": lambda clock: clock.minute,
    "getSeconds": lambda clock: clock.second,
    "getMilliseconds": lambda clock: clock.microsecond // 1000,
}


def timestamp_of(text: str) -> Timestamp:
    match = re.fullmatch(_TIMESTAMP, text)
    if match is None:
        raise failed(NOT_CONVERTIBLE)
    year, month, day, hour, minute, second = map(int, match.groups()[:6])
    fraction, sign, hours, minutes, seconds = match.groups("0")[6:]
    eras, year = divmod(year - 1, _ERA_YEARS)
    try:
        days = date(year + 1, month, day).toordinal() + eras * _ERA_DAYS - EPOCH.toordinal()
    except ValueError:
        raise failed(NOT_CONVERTIBLE) from None
    offset = (int(hours) * 3600 + int(minutes) * 60 + int(seconds)) * (-1 if sign == "-" else 1)
    nanoseconds = 0 if second == 60 else int(fraction[:9].ljust(9, "0"))
    return Timestamp((days * _DAY + hour * 3600 + minute * 60 + second - offset) * SECOND + nanoseconds)


def duration_of(text: str) -> Duration:
    at = int(text.startswith(("+", "-")))
    if text[at:] == "0":
        return Duration(0)
    amounts, total = re.compile(_AMOUNT), 0
    while amount := amounts.match(text, at):
        whole, fraction, unit = amount.groups("")
        total += int(f"0{whole}{fraction[:18]}") * _UNITS[unit] // 10 ** len(fraction[:18])
        at = amount.end()
        if at == len(text):
            if total not in Duration.possible:
                raise failed(REFUSED)
            return Duration(-total if text[0] == "-" else total)
    raise failed(NOT_CONVERTIBLE)


def zone_of(name: str) -> tzinfo | timedelta:
    """A zone of the time zone database, or an offset such as `+02:00`."""
    if name in ("", "UTC"):
        return timedelta()
    if re.fullmatch(r"(?a)[+-]?[\d.]{1,8}:[\d.]{1,8}", name):
        with suppress(NoValue):
            return timedelta(microseconds=duration_of(f"{name.replace(':', 'h')}m").nanoseconds // 1000)
    # The name may come from a call, and becomes a path.
    elif re.fullmatch(r"(?a)[\w+-]{1,40}(?:/[\w+-]{1,40}){0,3}", name):
        from zoneinfo import ZoneInfo

        with suppress(KeyError, ValueError, OSError):
            return ZoneInfo(name)
    raise failed(REFUSED)


def text_of_timestamp(time: Timestamp) -> str:
    seconds, nanoseconds = divmod(time.nanoseconds, SECOND)
    return f"{(EPOCH + timedelta(seconds=seconds)).isoformat()[:19]}{_fraction(nanoseconds)}Z"


def text_of_duration(span: Duration) -> str:
    seconds, nanoseconds = divmod(abs(span.nanoseconds), SECOND)
    return f"{'-' * (span.nanoseconds < 0)}{seconds}{_fraction(nanoseconds)}s"


def _fraction(nanoseconds: int) -> str:
    return f".{nanoseconds:09}".removesuffix("000").removesuffix("000") if nanoseconds else ""


def _clock_field(field: str, time: Timestamp, name: str = "") -> int:
    zone, since = zone_of(name), timedelta(microseconds=time.nanoseconds // 1000)
    year = (EPOCH + since).year
    eras = 1 if year < _ERA_YEARS else -1 if year > 9999 - _ERA_YEARS else 0
    clock = EPOCH + (since + timedelta(days=eras * _ERA_DAYS))
    try:
        clock = clock + zone if isinstance(zone, timedelta) else clock.astimezone(zone)
    except OverflowError:
        raise failed(TOO_LARGE) from None
    return CLOCK_FIELDS[field](clock) - (eras * _ERA_YEARS if field == "getFullYear" else 0)


def _whole_units(unit: str, span: Duration) -> int:
    """Milliseconds are those within the last second. Other units count the whole duration."""
    count = abs(span.nanoseconds) // _UNITS[unit]
    return (count % 1000 if unit == "ms" else count) * (-1 if span.nanoseconds < 0 else 1)


def _charged_duration(meter: Meter, text: str) -> Duration:
    meter.charge(work=len(text) * _STEPS_A_CHARACTER)
    return duration_of(text)


OVERLOADS = (
    Overload("timestamp", "timestamp -> timestamp", lambda time: time),
    Overload("timestamp", "string -> timestamp", timestamp_of),
    Overload("timestamp", "int -> timestamp", lambda seconds: Timestamp(seconds * SECOND)),
    Overload("duration", "duration -> duration", lambda span: span),
    Overload("duration", "string -> duration", _charged_duration, is_metered=True),
    Overload("duration", "int -> duration", None),
    Overload("string", "timestamp -> string", text_of_timestamp),
    Overload("string", "duration -> string", text_of_duration),
    *(
        Overload(f".{field}", f"timestamp {zone} -> int", partial(_clock_field, field))
        for field in CLOCK_FIELDS
        for zone in ("", "string")
    ),
    *(
        Overload(f".{field}", "duration -> int", partial(_whole_units, unit))
        for field, unit in {"getHours": "h", "getMinutes": "m", "getSeconds": "s", "getMilliseconds": "ms"}.items()
    ),
)
