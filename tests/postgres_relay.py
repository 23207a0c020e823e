"""A relay on loopback in front of the tests' PostgreSQL, which counts round trips and can stall or lose them."""

import socket
from contextlib import suppress
from threading import Event, Thread
from urllib.parse import urlsplit


class PostgresRelay:
    def __init__(self, url):
        self._port = urlsplit(url).port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = url.replace(f":{self._port}/", f":{self._listener.getsockname()[1]}/") + "?sslmode=disable"
        self.round_trips = 0
        self.flowing = Event()
        self.flowing.set()
        self.lose = None
        """Once: the next commit's "request" or "reply", and the connection with it."""
        Thread(target=self._accept, daemon=True).start()

    def close(self):
        self.flowing.set()
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                server, link = socket.create_connection(("127.0.0.1", self._port)), {"waits": False, "doomed": False}
                for source, target in ((client, server), (server, client)):
                    source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    Thread(target=self._pass_on, args=(source, target, link, source is client), daemon=True).start()

    def _pass_on(self, source, target, link, is_request):
        with suppress(OSError):
            while (data := source.recv(2**20)) and self.flowing.wait() and (is_request or not link["doomed"]):
                self.round_trips += is_request and not link["waits"]
                link["waits"] = is_request
                if is_request and self.lose and b"gatekeeper_commit('" in data:
                    lost, self.lose, link["doomed"] = self.lose, None, True
                    if lost == "request":
                        break
                target.sendall(data)
        for each in (source, target):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
        source.close()
