"""A Streamable HTTP server with no SDK, on loopback and in this process. A test says how it misbehaves."""

import json
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from tests.hosts.mcp_proxy.proxying import text

REVISION = "2025-11-25"


def result(id, words="done"):
    return {"jsonrpc": "2.0", "id": id, "result": {"content": [text(words)]}}


def error(id, words):
    return {"jsonrpc": "2.0", "id": id, "error": {"code": -32602, "message": words}}


def event(message, head=""):
    return f"{head}data: {json.dumps(message)}\n\n".encode()


class Exchange(BaseHTTPRequestHandler):
    """The connection closes when the handler returns."""

    def do_POST(self):
        self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.message = json.loads(self.body or "{}")
        self.id, self.method = self.message.get("id"), self.message.get("method", self.command)
        self.server.seen.append(self)
        with suppress(ConnectionError):
            self.server.on_any(self)

    do_GET = do_DELETE = do_POST

    def reply(self, status, body=b"", kind="application/json", **headers):
        self.send_response(status)
        for name, value in {"content_type": kind, **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def json(self, message, status=200, **headers):
        self.reply(status, json.dumps(message).encode(), **headers)

    def events(self, body, **headers):
        self.reply(200, body, "text/event-stream", **headers)

    def hold(self):
        """Until the proxy closes the connection."""
        self.rfile.read()

    def log_message(self, *_):
        pass


class MockServer(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Exchange)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}/mcp"
        self.seen, self.sessions, self.session = [], 0, None
        self.on_any = self.behave
        self.on_call = lambda http: http.json(result(http.id))
        self.on_get = lambda http: http.reply(405)

    def __enter__(self):
        Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def methods(self):
        return [each.method for each in self.seen]

    def behave(self, http):
        if http.method == "initialize":
            self.sessions += 1
            self.session = f"s{self.sessions}"
            http.json(
                {"jsonrpc": "2.0", "id": http.id, "result": {"protocolVersion": REVISION}}, mcp_session_id=self.session
            )
        elif http.headers.get("mcp-session-id", self.session) != self.session:
            http.json(error("server-error", "Session not found"), 404)
        elif http.method == "tools/call":
            self.on_call(http)
        elif http.method == "GET":
            self.on_get(http)
        elif http.id is None or "method" not in http.message:
            http.reply(202)
        else:
            http.json({"jsonrpc": "2.0", "id": http.id, "result": {}})
