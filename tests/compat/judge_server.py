"""A stand-in for the judge's endpoint, on this machine."""

import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import cycle
from threading import Thread


@contextmanager
def judge_endpoint():
    """Scores 0.55, but a text with "wavering" in it gets a low and a high score in turn, and "garbled" gets none."""
    wavering = cycle([0.1, 0.9])

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            asked = self.rfile.read(int(self.headers["content-length"]))
            score = next(wavering) if b"wavering" in asked else 0.55
            answer = "no score" if b"garbled" in asked else json.dumps({"score": score, "reason": "scripted"})
            body = json.dumps({"choices": [{"finish_reason": "stop", "message": {"content": answer}}]}).encode()
            self.send_response(200)
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
