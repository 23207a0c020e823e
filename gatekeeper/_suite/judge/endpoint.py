"""One question to the OpenAI-compatible endpoint that the user named, and to no other."""

import json
import os
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from gatekeeper._model.deadline import Overdue, within
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.settings import SettingError
from gatekeeper._model.version import VERSION
from gatekeeper._suite.judge.prompt import Inconclusive

_HEADERS = {"accept": "application/json", "content-type": "application/json", "user-agent": f"gatekeeper/{VERSION}"}
_FINISHED = (None, "stop", "eos", "eos_token", "end_turn")
_STATUS_HINTS = {
    400: "check the model's name and the parameters",
    401: "it needs another key",
    403: "it needs another key",
    404: "check the model's name, and whether the address should end in /v1",
    429: "too many requests, or no credit",
}


def require_endpoint(endpoint: object) -> None:
    """The address is never quoted, in case it holds a secret."""
    example = "give the server's base address, such as http://127.0.0.1:8080/v1"
    if not isinstance(endpoint, str) or not endpoint.strip():
        raise SettingError("endpoint", "the judge needs an endpoint, and has no default", example)
    try:
        parts = urlsplit(endpoint)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or " " in endpoint or not endpoint.isprintable():
        raise SettingError("endpoint", "the endpoint is not an http or https address", example)
    if "@" in parts.netloc or parts.query or parts.fragment:
        hint = "put the key in an environment variable, and name that variable"
        raise SettingError("endpoint", "the endpoint cannot hold a user, a password or a query", hint)


def read_key(variable: str | None) -> str | None:
    """The variable's name is not quoted either: people paste the key in its place."""
    if variable is None:
        return None
    key = os.environ.get(variable, "").strip()
    if not key:
        hint = "give the variable's name, not the key, and export it"
        raise GatekeeperError("the variable named for the judge's key is not set", hint=hint)
    if not (key.isascii() and key.isprintable()):
        raise GatekeeperError("the judge's key has a line break or a character that is not ASCII", hint="copy it again")
    return key


def require_client() -> None:
    """Also keeps the slow import outside the deadline."""
    try:
        import openai  # noqa: F401
    except ImportError:
        hint = 'in a clone of Gatekeeper, run: pip install ".[judge]" (the project is not on PyPI)'
        raise GatekeeperError("the judge needs the extra 'judge', which is not installed", hint=hint) from None


def complete(endpoint: str, key: str | None, body: Mapping[str, Any], seconds: float) -> str:
    """The model's answer. `seconds` covers everything, however slowly the bytes come. Raises `Inconclusive`."""
    import openai

    try:
        return _content(within(seconds, lambda: _post(endpoint, key, body)))
    except (Overdue, openai.APITimeoutError):
        raise Inconclusive("timeout", f"no answer within {seconds:g} s") from None
    except openai.APIStatusError as failure:
        # The body is left out: servers quote the key and the prompt in it.
        status = failure.status_code
        hint = "redirects are not followed" if status < 400 else _STATUS_HINTS.get(status)
        raise Inconclusive("endpoint", f"the endpoint answered HTTP {status}{f': {hint}' if hint else ''}") from None
    except Inconclusive:
        raise
    except Exception as failure:
        cause = type(failure.__cause__ or failure).__name__
        raise Inconclusive("endpoint", f"the endpoint could not be reached ({cause})") from None


async def _post(endpoint: str, key: str | None, body: Mapping[str, Any]) -> str:
    import openai

    async def set_headers(request: Any) -> None:
        # The client adds keys, an organisation and custom headers from OPENAI_* variables, all meant for another host.
        request.headers.clear()
        length = str(len(await request.aread()))
        request.headers.update({"host": request.url.netloc.decode(), "content-length": length, **_HEADERS})
        if key:
            request.headers["authorization"] = f"Bearer {key}"

    # A proxy from the environment could read a plain request, key and all. Over TLS it is only a tunnel.
    tunnelled = urlsplit(endpoint).scheme == "https"
    http = openai.DefaultAsyncHttpxClient(
        follow_redirects=False, trust_env=tunnelled, event_hooks={"request": [set_headers]}
    )
    base = endpoint.rstrip("/").removesuffix("/chat/completions")
    async with openai.AsyncOpenAI(
        base_url=base, api_key="unused", max_retries=0, timeout=None, http_client=http
    ) as client:
        return await client.post("/chat/completions", body=dict(body), cast_to=str)


def _content(response: str) -> str:
    try:
        (choice,) = json.loads(response)["choices"]
        finish, refusal = choice.get("finish_reason"), choice["message"].get("refusal")
        content, finish = choice["message"].get("content"), finish and finish.lower()
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise Inconclusive("malformed", "the response is not a chat completion with one choice") from None
    if refusal or finish in ("content_filter", "refusal"):
        raise Inconclusive("refusal", "the model refused to answer")
    if finish in ("length", "max_tokens"):
        raise Inconclusive("cut_off", "the answer was cut off")
    if finish not in _FINISHED:
        raise Inconclusive("malformed", "the model did not finish its answer")
    if not isinstance(content, str) or not content.strip():
        raise Inconclusive("malformed", "the answer is empty")
    return content
