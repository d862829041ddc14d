"""A chat-completions server on the loopback interface, scripted by the test."""

import base64
import io
import json
import socket
import sys
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
from PIL import Image

SERVED_BY = "mock-2024-07-18"
HANG, DROP = object(), object()
API_VERSION = "?api-version=2025-01-01-preview"


@dataclass(frozen=True)
class Request:
    path: str
    headers: Message
    body: dict

    @property
    def image(self):
        url = self.body["messages"][-1]["content"][0]["image_url"]["url"]
        return np.array(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))))

    @property
    def texts(self):
        """A judge's reference and answer."""
        texts = json.loads(self.body["messages"][-1]["content"].partition("\n")[0])
        return texts["reference"], texts["answer"]


@dataclass(frozen=True)
class Reply:
    status: int
    body: object
    headers: dict = field(default_factory=dict)
    # Before the body, a blank goes out every 50 ms, as gateways do to keep a connection open.
    blanks: int = 0


def completion(content, finish_reason="stop", **message):
    choice = {"finish_reason": finish_reason, "message": {"content": content, **message}}
    usage = {"prompt_tokens": 100, "completion_tokens": 4}
    return Reply(200, {"model": SERVED_BY, "choices": [choice], "usage": usage})


def reasoning_on_azure(script):
    """A deployment that wants its version, its key's header, and no `max_tokens` or temperature."""

    def refusal(code, name, words):
        return Reply(400, {"error": {"code": code, "param": name, "message": f"'{name}' {words}"}})

    def deployment(request):
        if request.path != f"/v1/chat/completions{API_VERSION}":
            return Reply(404, {"error": {"code": "404", "message": "Resource not found"}})
        if not request.headers["api-key"]:
            return Reply(401, {"error": {"code": "401", "message": "No subscription key"}})
        if "max_tokens" in request.body:
            return refusal("unsupported_parameter", "max_tokens", "is not for this model")
        if request.body.get("temperature", 1) != 1:
            return refusal("unsupported_value", "temperature", "can only be 1")
        return script(request)

    return deployment


def in_turn(*replies):
    """A script that gives these replies in order, and then the last one for ever."""
    waiting = list(replies)
    return lambda request: waiting.pop(0) if len(waiting) > 1 else waiting[0]


def judging(verdicts):
    """A sound judge, except for the answers in `verdicts`."""

    def script(request):
        reference, answer = request.texts
        return verdicts.get(answer, "10" if answer == reference else "1")

    return script


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = Request(self.path, self.headers, body)
        self.server.requests.append(request)
        reply = self.server.script(request)
        if reply is HANG:
            self.server.stopped.wait()
        if reply in (HANG, DROP) or self.server.stopped.is_set():
            self.close_connection = True
            return
        reply = completion(reply) if isinstance(reply, str) else reply
        data = (reply.body if isinstance(reply.body, str) else json.dumps(reply.body)).encode()
        headers = {"Content-Length": reply.blanks + len(data), **reply.headers}
        with suppress(ConnectionError):
            self.send_response(reply.status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            for _ in range(reply.blanks):
                self.wfile.write(b" ")
                self.server.stopped.wait(0.05)
            self.wfile.write(data)

    def log_message(self, *_):
        """Silent: tests read `requests`."""


class MockServer(ThreadingHTTPServer):
    """`script(request)` gives a text, a Reply, HANG or DROP. It may be replaced at any time."""

    request_queue_size = 128

    def __init__(self, script):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.requests, self.stopped = script, [], threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def handle_error(self, *where):
        """A client that is killed hangs up, which is no fault of the test."""
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(*where)

    def stop(self):
        self.stopped.set()
        self.shutdown()
        self.server_close()


@contextmanager
def serving(script):
    server = MockServer(script)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield server
    finally:
        server.stop()


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def dead_url():
    """A port that was ours a moment ago, and where nothing listens now."""
    return f"http://127.0.0.1:{free_port()}/v1"


def stored_answers(run):
    """A run's rows by id. No id may have two."""
    lines = [line for file in run.glob("jobs/*/*.jsonl") for line in file.read_text().splitlines()]
    rows = {row["id"]: row for row in map(json.loads, lines)}
    assert len(rows) == len(lines)
    return rows
