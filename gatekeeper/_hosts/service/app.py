"""The service's routes."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import cache, partial
from importlib.resources import files
from time import perf_counter
from typing import NamedTuple

from prometheus_client import CONTENT_TYPE_LATEST
from starlette.responses import Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from gatekeeper._hosts.service.access import Access, Role
from gatekeeper._hosts.service.settings import ServiceSettings
from gatekeeper._hosts.service.wire import MOST_BODY_BYTES, TOO_LARGE, Rejected, encode
from gatekeeper._hosts.service.worker import ServiceWorker
from gatekeeper._live.observers import LOGGER
from gatekeeper._live.telemetry import INCOMING
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.version import VERSION

_JSON = "application/json"


class _Received(NamedTuple):
    headers: dict[bytes, bytes]
    body: bytes
    path: dict[str, str]


_Handler = Callable[[_Received], Awaitable[str | Response]]


def service_app(settings: ServiceSettings) -> ASGIApp:
    worker = ServiceWorker(settings)
    service, off_loop = worker.service, worker.service.enforcer.off_loop

    def event(request: _Received) -> Awaitable[str]:
        return off_loop(service.event, request.body)

    async def waiting(request: _Received) -> str:
        return await off_loop(service.waiting)

    async def answer(request: _Received) -> str:
        return await off_loop(service.answer, request.path["id"], request.body)

    async def health(request: _Received) -> Response:
        report = await off_loop(partial(worker.health, in_detail=settings.access.is_known(request.headers)))
        return Response(encode(report), 503 if report["status"] == "down" else 200, media_type=_JSON)

    async def metrics(request: _Received) -> Response:
        return Response(worker.metrics.text(), media_type=CONTENT_TYPE_LATEST)

    async def description(request: _Received) -> Response:
        return Response(_openapi(), media_type=_JSON)

    @asynccontextmanager
    async def lifespan(_: object) -> AsyncIterator[None]:
        worker.follow_policy()
        yield
        worker.stop()

    table: list[tuple[str, str, Role, _Handler]] = [
        ("POST", "/v1/events", "agent", event),
        ("GET", "/v1/approvals", "approver", waiting),
        ("POST", "/v1/approvals/{id}", "approver", answer),
        ("GET", "/healthz", "anyone", health),
        ("GET", "/metrics", "anyone", metrics),
        ("GET", "/openapi.json", "anyone", description),
    ]
    routes = [
        Route(path, _Endpoint(path, role, handler, settings.access, worker), methods=[method])
        for method, path, role, handler in table
    ]
    # Each endpoint answers for its own failures, so no middleware is needed.
    unknown = _error(404, "no such route: see /openapi.json")
    router, events = Router(routes, redirect_slashes=False, default=unknown, lifespan=lifespan), routes[0]

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        is_event = scope.get("path") == events.path and scope.get("method") == "POST"
        await (events.app if is_event else router)(scope, receive, send)

    return app


class _Endpoint:
    """A plain ASGI application, since Starlette's request and response objects would cost as much as a verdict."""

    def __init__(self, path: str, role: Role, handler: _Handler, access: Access, worker: ServiceWorker) -> None:
        self._path, self._role, self._handler, self._access, self._metrics = path, role, handler, access, worker.metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start, headers = perf_counter(), dict(scope["headers"])
        # Set each time, since a connection's next request may inherit the context.
        INCOMING.set(headers[b"traceparent"].decode("latin-1") if b"traceparent" in headers else None)
        try:
            self._access.require(self._role, scope["method"], headers)
            reply = await self._handler(_Received(headers, await _body(headers, receive), scope.get("path_params", {})))
        except Rejected as rejected:
            reply = _error(rejected.status, str(rejected))
        except GatekeeperError as failure:
            LOGGER.error("%s", failure)
            reply = _error(503, failure.problem)
        except Exception as failure:
            LOGGER.error("a request to %s raised %s", self._path, type(failure).__name__)
            reply = _error(500, f"the service raised {type(failure).__name__}")
        if isinstance(reply, str) and scope["method"] == "HEAD":
            reply = Response(reply, media_type=_JSON)
        if isinstance(reply, str):
            body = reply.encode()
            described = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
            await send({"type": "http.response.start", "status": 200, "headers": described})
            await send({"type": "http.response.body", "body": body})
        else:
            await reply(scope, receive, send)
        status = 200 if isinstance(reply, str) else reply.status_code
        self._metrics.count_request(self._path, status, perf_counter() - start)


async def _body(headers: dict[bytes, bytes], receive: Receive) -> bytes:
    if int(headers.get(b"content-length", 0)) > MOST_BODY_BYTES:
        raise Rejected(413, TOO_LARGE)
    if b"content-encoding" in headers and headers[b"content-encoding"].lower() != b"identity":
        raise Rejected(415, "the body must not be compressed")
    body = bytearray()
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise Rejected(400, "the connection ended before the body did")
        body += message.get("body", b"")
        if len(body) > MOST_BODY_BYTES:
            raise Rejected(413, TOO_LARGE)
        if not message.get("more_body"):
            return bytes(body)


def _error(status: int, problem: str) -> Response:
    challenge = {"www-authenticate": "Bearer"} if status == 401 else None
    return Response(encode({"error": problem}), status, challenge, _JSON)


@cache
def _openapi() -> str:
    import yaml

    described = yaml.safe_load(files(__package__).joinpath("openapi.yaml").read_text("utf-8"))
    described["info"]["version"] = VERSION
    return encode(described)
