"""A store's URL: where it is, its settings, and a form of it that is safe to show."""

import os
import re
from typing import NamedTuple

from gatekeeper._model.errors import GatekeeperError, suggest

_KINDS = {"sqlite": "sqlite", "postgresql": "postgresql", "postgres": "postgresql"}
_DEFAULTS = {"deadline": 5.0, "session_days": 30.0}
_MOST = {"deadline": 3600, "session_days": 36500}
_FORMS = "write sqlite:///FILE or postgresql://USER@HOST/DATABASE"
_HIDDEN = "***"


class StoreError(GatekeeperError):
    """The store is down, slow or full, or holds what this release cannot use."""


class StoreAddress(NamedTuple):
    kind: str
    location: str
    """A file's absolute path, or a URL for libpq, password and all."""
    shown: str
    deadline: float
    """The most seconds that one step waits for the store."""
    session_days: float

    def __repr__(self) -> str:
        return self.shown

    def failure(self, cause: object, hint: str | None = None) -> StoreError:
        """A library's message may quote any part of the URL."""
        from urllib.parse import unquote

        problem = " ".join(str(cause).split("\n")[0].split())
        for secret in filter(None, _passwords(self.location)):
            # Where a password is not escaped, libpq takes its pieces for a host, a port or a database.
            pieces = [piece for piece in re.split("[@/:?&=,]", secret) if len(piece) > 2]
            for form in (secret, *pieces):
                problem = problem.replace(form, _HIDDEN).replace(unquote(form), _HIDDEN)
        return StoreError(f"the store cannot be used: {problem}", self.shown, hint=hint)


def is_store_url(text: str) -> bool:
    scheme, has_scheme, _ = text.partition(":")
    return bool(has_scheme) and scheme.lower().partition("+")[0] in _KINDS and not os.path.lexists(text)


def has_password(url: str) -> bool:
    return any(_passwords(url))


def without_password(text: str) -> str:
    if "@" not in text and "password" not in text.lower():
        return text
    text = re.sub(r"((?:^|[?&\s])(?:ssl)?password\s*=\s*)[^&]*", rf"\g<1>{_HIDDEN}", text, flags=re.IGNORECASE)
    # A URL may have been typed with too few slashes, or with no scheme.
    start = "://" if "://" in text else "postgres(?:ql)?[:/]+" if "postgres" in text else "^"
    return re.sub(rf"({start}[^:/\s]*):.*@", r"\1@", text, flags=re.DOTALL)


def parse_address(url: object) -> StoreAddress:
    if not isinstance(url, str):
        raise GatekeeperError(f"a store is named by a URL, and not by a {type(url).__name__}", hint=_FORMS)
    shown, (scheme, _, rest) = without_password(url.strip()), url.strip().partition("://")
    kind = _KINDS.get(scheme.lower()) if rest or url.endswith("://") else None
    if kind is None:
        raise GatekeeperError(f"'{shown}' is not the URL of a store", hint=_FORMS)
    # A password may have a question mark of its own.
    place, _, query = rest.rpartition("?") if "?" in rest.rpartition("@")[2] else (rest, "", "")
    settings, others = dict(_DEFAULTS), []
    for pair in filter(None, query.split("&")):
        name, _, value = pair.partition("=")
        if name in settings:
            settings[name] = _positive(name, value, shown)
        elif kind == "sqlite":
            raise GatekeeperError(f"a store has no setting '{name}'", shown, hint=suggest(name, settings))
        else:
            others.append(pair)
    if kind == "sqlite":
        return StoreAddress(kind, _file(place, shown), shown, **settings)
    return StoreAddress(kind, f"postgresql://{place}?{'&'.join(others)}".removesuffix("?"), shown, **settings)


def file_address(path: str, deadline: float) -> StoreAddress:
    return StoreAddress("sqlite", path, path, deadline, _DEFAULTS["session_days"])


def _file(place: str, shown: str) -> str:
    """As SQLAlchemy has it: three slashes for a relative path, and four for an absolute one."""
    from urllib.parse import unquote

    if not place.startswith("/") or place[1:] in ("", ":memory:"):
        hint = "write sqlite:///relative/file.db or sqlite:////absolute/file.db"
        raise GatekeeperError("the URL names no file", shown, hint=hint)
    return os.path.abspath(os.path.expanduser(unquote(place[1:])))  # noqa: PTH100, PTH111 - the hook imports this


def _positive(name: str, value: str, shown: str) -> float:
    if not (re.fullmatch(r"[0-9]*\.?[0-9]+", value) and 0 < float(value) <= _MOST[name]):
        raise GatekeeperError(f"'{name}' must be a number above 0, up to {_MOST[name]}", shown)
    return float(value)


def _passwords(url: str) -> list[str]:
    in_query = re.findall(r"[?&](?:ssl)?password=([^&]*)", url, flags=re.IGNORECASE)
    return [*re.findall(r"://[^:/\s]*:(.*)@", url, flags=re.DOTALL), *in_query]
