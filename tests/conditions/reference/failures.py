"""What the library's errors mean, in words that hold nothing captured."""

import re
from collections.abc import Collection

from gatekeeper._conditions.failures import NoValue, absent, failed

LOOPS_TOO_LONG = "its loops took more than 10,000 steps"

_ABSENT_KEY = re.compile(r'NOT_FOUND: Key not found in map : "(.*)"', re.DOTALL)
# The library's messages quote the values that they are about, so each is only recognised, and never passed on.
_CAUSES = {
    "Iteration budget": LOOPS_TOO_LONG,
    "Key not found": "a key that it looks up is absent; test for it with 'in'",
    "Index error": "a list is too short for the position asked for",
    "No matching overload": "a value is of the wrong type for what is done with it",
    "Applying SELECT": "a value whose field it reads is not an object",
    "regular expression": "a pattern is not valid",
    "by zero": "it divides by zero",
    "overflow": "a number is too large",
    "conver": "a value cannot be converted to the type asked for",
}


def from_library(message: str, words: Collection[str]) -> NoValue:
    """What an error of the CEL library means. A key is named only if it is one of the policy's own `words`."""
    key = _ABSENT_KEY.fullmatch(message)
    if key and key[1] in words:
        return absent(f"the key '{key[1]}'")
    unquoted = message.partition('"')[0]
    return failed(next((cause for sign, cause in _CAUSES.items() if sign in unquoted), "a function refused a value"))
