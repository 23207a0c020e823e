"""Checksums and other tests that tell a real secret from text of the same shape."""

import re
from binascii import Error, a2b_base64

from gatekeeper_gates._masking import BLOCK

# fmt: off
_IBAN_COUNTRIES = {
    15: "NO", 16: "BE", 18: "DK FI FO GL NL FK SD", 19: "MK SI", 20: "AT BA EE KZ LT LU MN XK", 21: "CH HR LI LV",
    22: "BG BH CR DE GB GE IE ME RS VA", 23: "AE GI IL IQ OM SO TL", 24: "AD CZ ES MD PK RO SA SE SK TN VG",
    25: "LY PT ST", 26: "IS TR", 27: "BI DJ FR GR IT MC MR SM", 28: "AL AZ BY CY DO GT HN HU LB NI PL SV",
    29: "BR EG PS QA UA", 30: "JO KW MU YE", 31: "MT SC", 32: "LC", 33: "RU",
}
# fmt: on
IBAN_LENGTHS = {country: length for length, countries in _IBAN_COUNTRIES.items() for country in countries.split()}

_ISSUED_CARD = (
    r"4\d{15}(?:\d{3})?|(?:5[1-5]\d\d|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720)\d{12}|3[47]\d{13}"
    r"|3(?:0[0-5]|[68]\d)\d{11}|35(?:2[89]|[3-8]\d)\d{12}|6(?:011|4[4-9]\d|[25]\d\d)\d{12}(?:\d{3})?"
)
_PLACEHOLDER = (
    rf"(?i)^[$%][a-z_]++%?$|^\$\(|^[<{{\[(/~]|[$]\{{|\{{\{{|{BLOCK}|\*\*\*|xxxx|\.\.\.|your|example|placeholder|redacted|changeme|dummy"
    r"|^(?:pass(?:word|wd)?|pwd|secret|token|string|none|null|true|false|required|optional|undefined)$"
)
_REFERENCE = rf"^\$[A-Z_]++$|^\$[({{]|^\{{\{{|^/|^<[^>]*+>$|{BLOCK}|^(?i:string|none|null|true|false|undefined)\W*+$"
_TELLING = r"(?i)pass|pwd|secret|token|key|auth|cred"
# What follows `password:` in an annotation or a message.
_TYPE_OR_STATE = (
    r"(?:[A-Z][a-z]++){2,}+|(?i:boolean|number|object|unknown|bytearray|integer|varchar|missing|invalid|incorrect"
    r"|hidden|masked|enabled|disabled|expired|changed|updated|denied|failed|default|inherit)"
)
_CODE = r"^[A-Za-z_][\w.]*+[(\[]|^[A-Za-z_]++(?:\.[A-Za-z_]\w*+)++$|^[A-Z]++(?:_[A-Z0-9]++)++$|^\w++://"


def is_card(text: str) -> bool:
    """A network's prefix and length, and the Luhn check digit."""
    digits = re.sub(r"\D", "", text)
    if not re.fullmatch(_ISSUED_CARD, digits):
        return False
    doubled = (sum(divmod(int(digit) * 2, 10)) for digit in digits[-2::-2])
    return (sum(map(int, digits[::-2])) + sum(doubled)) % 10 == 0


def is_iban(text: str) -> bool:
    """The remainder modulo 97. The pattern has checked the country's length."""
    compact = text.replace(" ", "")
    return int("".join(str(int(character, 36)) for character in compact[4:] + compact[:4])) % 97 == 1


def is_jwt(text: str) -> bool:
    return text.count(".") >= 2 and b'"alg"' in _decoded(text.partition(".")[0])


def is_login(text: str) -> bool:
    """Base64 of `name:password`."""
    decoded = _decoded(text)
    return b":" in decoded and decoded.isascii() and decoded.decode().isprintable()


def _decoded(text: str) -> bytes:
    try:
        return a2b_base64(text.replace("-", "+").replace("_", "/") + "==")
    except (Error, ValueError):
        return b""


def is_filled_in(text: str) -> bool:
    """Not a stand-in such as `sk-xxxxxxxx`."""
    return len(set(text[-16:])) > 2


def looks_random(text: str) -> bool:
    """For prefixes that ordinary hyphenated words also have."""
    mixed = re.search(r"\d", text) or (text != text.lower() and text != text.upper())
    return bool(mixed and re.search(r"[A-Za-z0-9]{12}", text)) and is_filled_in(text)


def is_literal(text: str) -> bool:
    """Not a variable, a template or a stand-in."""
    return not re.search(_PLACEHOLDER, text)


def is_password(text: str) -> bool:
    """For a quoted value under a telling name, which may still be a description or the name of something else."""
    is_name = (re.fullmatch(r"[a-z]++(?:[_-][a-z]++)++", text) and re.search(_TELLING, text)) or re.search(_CODE, text)
    return len(text) >= 6 and " " not in text and not is_name and is_literal(text)


def is_bare_password(text: str) -> bool:
    """With no quotes, a plain word is more often a variable or a type."""
    return is_password(text) and bool(re.search(r"[\d!@#]", text)) and bool(re.search(r"[A-Za-z]", text))


def is_word_password(text: str) -> bool:
    """Straight after `=`, where a plain word is a literal unless it is named like a variable that holds a secret."""
    is_variable = re.fullmatch(r"_\w*+|[a-z]++(?:[A-Z][a-z]++)++", text) and re.search(_TELLING, text)
    return is_password(text) and not is_variable and bool(re.match(r"\w", text))


def is_environment_password(text: str) -> bool:
    """After an upper-case name and `=`, where even a value that reads like a variable's name is a literal."""
    return len(text) >= 6 and is_literal(text) and not re.search(r"[(\[]|://", text)


def is_yaml_password(text: str) -> bool:
    """After a colon, as the last word of its line."""
    return is_word_password(text) and not re.fullmatch(_TYPE_OR_STATE, text)


def is_option_password(text: str) -> bool:
    """Not the next option, nor the ports of a container that is named like the program."""
    return len(text) >= 4 and is_literal(text) and not re.fullmatch(r"-.*|[\d.]++(?::\d++)++", text)


def may_be_password(text: str) -> bool:
    """Anything but a reference to a variable, a path, or a word that stands for no value."""
    return len(text) >= 4 and not re.search(_REFERENCE, text)


def is_credential(text: str) -> bool:
    """After `Authorization` and any scheme, where a plain word is more often prose or a variable."""
    is_words = re.fullmatch(r"[A-Za-z][a-z]*+(?:[A-Z_/:-]{1,2}[a-z]++)*+[.:]?", text) and len(text) < 20
    is_name = re.fullmatch(r"_?[a-z]++(?:[_-][a-z]++)++", text) or re.search(_CODE, text)
    return not is_words and not is_name and is_literal(text) and is_filled_in(text)


def has_session_cookie(text: str) -> bool:
    """A cookie that is named like a login or has a random-looking value, and not only such as `theme=dark`."""
    pairs = (pair.strip().partition("=") for pair in text.split(";"))
    return any(
        len(value) >= 6
        and is_literal(value)
        and (looks_random(value) or re.search(r"(?i)sess|sid|auth|token|jwt", name))
        for name, _, value in pairs
    )


def is_mailbox(text: str) -> bool:
    """Not `icon@2x.png`, nor the login that Git hosts share."""
    endings = (".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp", ".js", ".css", ".service")
    return not text.startswith("git@") and not text.endswith(endings)


def is_phone(text: str) -> bool:
    return 10 <= sum(map(str.isdigit, text)) <= 15 and not re.fullmatch(r"\+\d+\.\d+", text)
