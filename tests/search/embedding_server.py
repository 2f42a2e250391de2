"""A stand-in for an embedding service, on loopback, that can fail, throttle and hang."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOPICS = [("dog", "puppy"), ("cat", "kitten"), ("invoice",), ("otter",), ("server",), ("salt",)]


def vector(text):
    found = [float(any(word in text.lower() for word in words)) for words in TOPICS]
    return [*found, float(not any(found))]


class EmbeddingServer(ThreadingHTTPServer):
    """`faults` are played in order, one a request: "hang", "drip", or a status, headers and body.

    It refuses a request that has a text of more than `longest` characters, or a forbidden one.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.faults, self.longest = [], [], 2_000
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.02]).start()

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    @property
    def texts(self):
        return [text for request in self.requests for text in request["input"]]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(
            body | {"path": self.path, "key": self.headers["Authorization"]}
        )
        data = [{"index": n, "embedding": vector(text)} for n, text in enumerate(body["input"])]
        answer = (200, {}, json.dumps({"data": data[::-1]}))  # Only `index` gives the order.
        if max(map(len, body["input"])) > self.server.longest:
            answer = (400, {}, "The input length exceeds the context length")
        if any("forbidden" in text for text in body["input"]):
            answer = (400, {}, "The input was flagged")
        if (fault := self.server.faults.pop(0) if self.server.faults else answer) == "hang":
            self.server.closing.wait()
            return
        if fault == "drip":
            self.send_response(200)
            self.end_headers()
            while not self.server.closing.wait(0.02):
                self.wfile.write(b" ")
            return
        status, headers, text = fault
        self.send_response(status)
        for header in (headers | {"Content-Length": len(text.encode())}).items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
