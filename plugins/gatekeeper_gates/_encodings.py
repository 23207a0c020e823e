"""The texts that an argument may stand for once its URL or base64 encoding is undone."""

import re
from binascii import a2b_base64
from collections.abc import Iterator
from urllib.parse import unquote, unquote_plus

_MOST_LAYERS = 3
_STANDARD_ALPHABET = str.maketrans("-_", "+/")


def readings(text: str, length: int) -> Iterator[tuple[str, str]]:
    """The text and each decoding of it that has at least `length` characters, with the encodings that were undone."""
    seen = {text}
    layer = [(text, "")]
    for depth in range(_MOST_LAYERS + 1):
        yield from layer
        deeper = []
        for encoded, outer in layer if depth < _MOST_LAYERS else ():
            for decoded, how in _decodings(encoded, length):
                if len(decoded) >= length and decoded not in seen:
                    seen.add(decoded)
                    deeper.append((decoded, f"{how} inside {outer}" if outer else how))
        layer = deeper


def _decodings(text: str, length: int) -> Iterator[tuple[str, str]]:
    if "%" in text:
        yield unquote(text), "URL encoding"
    if "%" in text or "+" in text:
        yield unquote_plus(text), "URL encoding"
    # Mail and the base64 command wrap their lines.
    unwrapped = re.sub(r"\r?\n[ \t]*", "", text)
    pieces: list[str] = []
    for run in re.findall(rf"[A-Za-z0-9+/_-]{{{length * 4 // 3},}}", unwrapped):
        standard = run.translate(_STANDARD_ALPHABET)
        # Letters before the encoded text, as in a URL's path, shift it by up to three.
        for shift in range(4):
            digits = standard[shift:]
            data = a2b_base64((digits[:-1] if len(digits) % 4 == 1 else digits) + "==")
            # A wrong shift gives bytes that are mostly not UTF-8, so next to nothing is kept of it.
            pieces += (piece for piece in data.decode("utf-8", "replace").split("\ufffd") if len(piece) >= length)
    yield "\ufffd".join(pieces), "base64"
