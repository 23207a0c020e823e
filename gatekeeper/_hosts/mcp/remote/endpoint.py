"""What `--url` and `--header` say. Any part of either may be a secret, so messages quote very little."""

import logging
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import httpx2

from gatekeeper._hosts.loopback import is_loopback
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.version import VERSION

HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)

_VARIABLE = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_USUAL_VARIABLE = re.compile(r"[A-Z]{1,15}\d{0,2}|[A-Z\d]{0,15}(_[A-Z\d]{0,15})+")
_OWN_HEADERS = re.compile(
    r"accept(-encoding)?|connection|content-(type|length|encoding)|transfer-encoding|last-event-id"
    r"|mcp-(session-id|protocol-version|method|name|param-.*)"
)
_HEADER_HINT = "put the whole value, such as 'Bearer ...', in a variable, and name it: --header Authorization=MCP_AUTH"
_SECONDS_TO_CONNECT = 10
# Servers commonly close an idle connection after 5 s. A call that meets the closing is lost, as it is never repeated.
_SECONDS_IDLE = 2


@dataclass(frozen=True)
class RemoteEndpoint:
    url: httpx2.URL = field(repr=False)
    headers: dict[str, str] = field(repr=False)

    def client(self) -> httpx2.AsyncClient:
        """It repeats no request and follows no redirect. Raises `GatekeeperError`."""
        # It would log each URL, should a plugin turn logging on.
        logging.getLogger("httpx2").setLevel(logging.WARNING)
        try:
            return httpx2.AsyncClient(
                headers=httpx2.Headers({"user-agent": f"gatekeeper/{VERSION}"} | self.headers),
                verify=httpx2.create_ssl_context(),
                # A proxy has a loopback of its own, and could read the headers on the way to it.
                trust_env=not is_loopback(self.url.host),
                timeout=httpx2.Timeout(None, connect=_SECONDS_TO_CONNECT),
                # With a limit, calls that wait for the user could keep the user's answer from being sent.
                limits=httpx2.Limits(max_connections=None, keepalive_expiry=_SECONDS_IDLE),
            )
        except OSError:
            raise GatekeeperError("cannot load the certificates that SSL_CERT_FILE or SSL_CERT_DIR names") from None
        except (ValueError, ImportError, httpx2.InvalidURL):
            hint = "HTTPS_PROXY, HTTP_PROXY and ALL_PROXY take an http:// or https:// address"
            raise GatekeeperError("cannot use the proxy that the environment names", hint=hint) from None


def parse_endpoint(url: str, headers: Sequence[str]) -> RemoteEndpoint:
    """Raises `GatekeeperError`."""
    address, values = _address(url), {}
    for name, value in map(_header, headers):
        if name.lower() in values:
            raise GatekeeperError(f"--header gives {name} twice")
        values[name.lower()] = value
    if values and address.scheme == "http" and not is_loopback(address.host):
        problem = "--header is not sent over plain http:// to another machine, since anyone on the way could read it"
        raise GatekeeperError(problem, hint="use https://, or a tunnel that ends on localhost")
    return RemoteEndpoint(address, values)


def _address(written: str) -> httpx2.URL:
    with suppress(httpx2.InvalidURL, ValueError):
        url = httpx2.URL(written)
        if url.userinfo:
            raise GatekeeperError("--url holds credentials, which other users of this machine see", hint=_HEADER_HINT)
        if url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) < 2**16:
            return url
    raise GatekeeperError("--url is not an http:// or https:// address", hint="write it as https://example.com/mcp")


def _header(written: str) -> tuple[str, str]:
    name, _, variable = written.partition("=")
    if not (HEADER_NAME.fullmatch(name) and _VARIABLE.fullmatch(variable)):
        problem = "--header takes NAME=VARIABLE, the name of a header and the name of an environment variable"
        raise GatekeeperError(problem, hint=_HEADER_HINT)
    if _OWN_HEADERS.fullmatch(name.lower()):
        raise GatekeeperError(f"--header cannot give {name}, which the proxy sets itself")
    if variable not in os.environ:
        # After `--header X-Key=$KEY`, what stands here is the key.
        is_name = _USUAL_VARIABLE.fullmatch(variable) and variable not in os.environ.values()
        called = f"the environment variable {variable}" if is_name else "the environment variable that it names"
        raise GatekeeperError(f"--header {name}: {called} is not set", hint=_HEADER_HINT)
    if not (value := os.environ[variable].strip()):
        raise GatekeeperError(f"--header {name}: the environment variable {variable} is empty")
    if not (value.isascii() and value.isprintable()):
        raise GatekeeperError(f"--header {name}: the environment variable {variable} is not one line of plain ASCII")
    return name, value
