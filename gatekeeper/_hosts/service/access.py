"""Who may send what: agents and approvers by their tokens, and with no token, only programs on this machine."""

from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from hmac import compare_digest
from typing import Literal, TypeAlias
from urllib.parse import urlsplit

from gatekeeper._hosts.loopback import is_loopback
from gatekeeper._hosts.service.wire import Rejected
from gatekeeper._model.errors import GatekeeperError

Role: TypeAlias = Literal["agent", "approver", "anyone"]

VARIABLES = {"agent": "GATEKEEPER_TOKEN", "approver": "GATEKEEPER_APPROVER_TOKEN"}
_JSON = b"application/json"
_FROM_A_PAGE = f"a web page could have sent this request, and {VARIABLES['agent']} is not set"


class Access:
    """Raises `GatekeeperError` for tokens that would not keep agents and approvers apart."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        tokens = {role: environment.get(name, "").strip() for role, name in VARIABLES.items()}
        for role, token in tokens.items():
            if not (token.isascii() and token.isprintable()):
                raise GatekeeperError(f"{VARIABLES[role]} has a character that a header cannot carry")
        self._tokens = {role: token.encode() for role, token in tokens.items() if token}
        if len(set(self._tokens.values())) < len(self._tokens):
            raise GatekeeperError(f"{' and '.join(VARIABLES.values())} are the same, so an agent could approve itself")

    def __repr__(self) -> str:
        return f"Access({sorted(self._tokens)})"

    def has_token(self, role: Role) -> bool:
        return role in self._tokens

    def require(self, role: Role, method: str, headers: Mapping[bytes, bytes]) -> None:
        if role in self._tokens:
            if not self._bears(role, headers):
                raise Rejected(401, f"send the token in {VARIABLES[role]} as 'Authorization: Bearer TOKEN'")
        elif "agent" not in self._tokens:
            _refuse_web_pages(method, headers)
        elif role == "approver":
            raise Rejected(401, f"the service was started without {VARIABLES[role]}, so nobody may approve here")

    def is_known(self, headers: Mapping[bytes, bytes]) -> bool:
        """Whether the sender may read what the policy says."""
        return "agent" not in self._tokens or any(self._bears(role, headers) for role in self._tokens)

    def _bears(self, role: str, headers: Mapping[bytes, bytes]) -> bool:
        scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
        return scheme.lower() == b"bearer" and compare_digest(token.strip(), self._tokens[role])


def _refuse_web_pages(method: str, headers: Mapping[bytes, bytes]) -> None:
    if b"origin" in headers or headers.get(b"sec-fetch-site", b"none") != b"none":
        raise Rejected(403, _FROM_A_PAGE)
    # A page whose own name has been pointed at this machine sends that name.
    if not _names_this_machine(headers.get(b"host", b"")[:300]):
        raise Rejected(403, f"{_FROM_A_PAGE}: address it to localhost or 127.0.0.1")
    # A page can send a form or plain text anywhere, but JSON only where it is invited to.
    kind = headers.get(b"content-type", b"") if method == "POST" else _JSON
    if kind != _JSON and kind.partition(b";")[0].strip().lower() != _JSON:
        raise Rejected(415, "send 'Content-Type: application/json'")


@lru_cache(maxsize=16)
def _names_this_machine(host: bytes) -> bool:
    with suppress(ValueError):
        name = urlsplit(f"//{host.decode('ascii')}").hostname or ""
        return b"@" not in host and is_loopback(name)
    return False
