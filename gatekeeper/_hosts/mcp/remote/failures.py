"""Why an HTTP exchange failed, in the proxy's own words: the server's would reach the model past the gates."""

import os
from collections.abc import Iterator
from contextlib import suppress
from http import HTTPStatus
from socket import gaierror
from ssl import SSLCertVerificationError, SSLError

import httpx2

from gatekeeper._hosts.mcp.wire import MOST_LINE_BYTES

TOO_LARGE = f"the server sent a message of more than {MOST_LINE_BYTES // 2**20} MiB"
DENIALS = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.PROXY_AUTHENTICATION_REQUIRED)


class HttpFailure(Exception):
    """Its message quotes nothing from the server, the URL or a header."""

    def __init__(self, why: str, *, may_pass: bool = False, may_have_run: bool = True, status: int = 0) -> None:
        super().__init__(why)
        self.may_pass = may_pass
        self.may_have_run = may_have_run
        self.status = status


def status_failure(status: int) -> HttpFailure:
    why = f"the server answered with HTTP {status}"
    with suppress(ValueError):
        why += f" ({HTTPStatus(status).phrase})"
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        why += "; check the credentials that --header gives"
    may_pass = status >= 500 or status in (HTTPStatus.CONFLICT, HTTPStatus.TOO_MANY_REQUESTS)
    return HttpFailure(why, may_pass=may_pass, may_have_run=not 400 <= status < 500, status=status)


def as_failure(error: Exception) -> HttpFailure:
    """The library's own messages can quote a header or a URL."""
    match error:
        case HttpFailure():
            return error
        case httpx2.ConnectError() | httpx2.ConnectTimeout() | httpx2.ProxyError():
            return HttpFailure(f"cannot connect to the server ({_obstacle(error)})", may_pass=True, may_have_run=False)
        case httpx2.SSEError():
            return HttpFailure(TOO_LARGE)
        case httpx2.DecodingError():
            return HttpFailure("the server's response cannot be decompressed")
        case httpx2.NetworkError() | httpx2.RemoteProtocolError() | OSError() if not isinstance(error, TimeoutError):
            return HttpFailure("the connection to the server broke before its response was complete", may_pass=True)
        case TimeoutError():
            return HttpFailure("the server did not respond in time", may_pass=True)
    return HttpFailure(f"talking to the server raised {type(error).__name__}")


def _obstacle(error: Exception) -> str:
    if isinstance(error, httpx2.ProxyError):
        return "the HTTP proxy refused"
    if isinstance(error, httpx2.ConnectTimeout):
        return "timed out"
    for cause in _causes(error):
        if isinstance(cause, SSLCertVerificationError):
            return "its certificate cannot be verified"
        if isinstance(cause, SSLError):
            return "the TLS handshake failed"
        if isinstance(cause, gaierror):
            return "its name is not found"
        if isinstance(cause, OSError) and cause.errno:
            return os.strerror(cause.errno).lower()
    return "the connection closed"


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error.__cause__ or error.__context__
