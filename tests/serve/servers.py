"""This module runs the real server on a thread of this process, and gives a client for it."""

import base64
import io
import json
import socket
import threading
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection

import uvicorn
from PIL import Image, ImageDraw
from websockets.sync.client import connect

from kibitz.demo.videos import COLOURS
from kibitz.serve.app import build_app, build_server, listen

CONTEXT = ["otter your red ball rolls by"] * 5
PATIENCE = 60  # seconds


@dataclass
class Client:
    port: int
    server: uvicorn.Server

    def stop(self):
        """Begin to stop the server, as a signal does."""
        self.server.should_exit = True

    def wait_for_queue(self, length):
        wait_until(lambda: len(self.server.config.app.state.service.worker._jobs) == length)

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/"

    def send(self, path, content=None, **headers):
        """Send a GET, or a POST if there is `content`. Return the status and the bytes."""
        headers = {"Content-Type": "application/json"} | {
            name.replace("_", "-"): value for name, value in headers.items()
        }
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request("GET" if content is None else "POST", path, content, headers)
            response = connection.getresponse()
            return response.status, response.read()

    def call(self, path, body=None, status=200, **headers):
        content = None if body is None else json.dumps(body).encode()
        found, answer = self.send(path, content, **headers)
        assert found == status, answer
        return json.loads(answer)

    def refusal(self, path, body, status=422):
        return self.call(path, body, status)["detail"]

    def live(self, query="", **options):
        own = socket.create_connection(("127.0.0.1", self.port))  # so that no proxy is asked
        return connect(f"ws://127.0.0.1:{self.port}/v1/live{query}", sock=own, **options)


@contextmanager
def serving(writer, *arguments, port=0, **options):
    server = build_server(build_app(writer, *arguments, **options))
    with listen("127.0.0.1", port) as listener:
        client = Client(listener.getsockname()[1], server)
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            yield client
        finally:
            client.stop()
            thread.join()


class Gate:
    """A Gate stands before a model's `write`. It records the prompts, and can hold them back."""

    def __init__(self, write):
        self.prompts, self.is_holding = [], False
        self.delay = 0  # the seconds that each answer takes at least
        self._write, self._limit = write, float("inf")

    def __call__(self, prompts):
        self.is_holding = len(self.prompts) >= self._limit
        wait_until(lambda: len(self.prompts) < self._limit)
        self.is_holding = False
        self.prompts += prompts
        start = time.monotonic()
        wait_until(lambda: time.monotonic() >= start + self.delay)
        return self._write(prompts)

    def close(self, after=0):
        self._limit = len(self.prompts) + after

    def open(self):
        self._limit, self.delay = float("inf"), 0


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return result


def send(socket, kind, **fields):
    socket.send(json.dumps({"type": kind, **fields}))


def tick(socket, time):
    send(socket, "tick", time=time)
    return json.loads(socket.recv(PATIENCE))


def encoded(image, kind="PNG"):
    image.save(content := io.BytesIO(), kind)
    return base64.b64encode(content.getvalue()).decode()


def ball(colour, kind="PNG"):
    image = Image.new("RGB", (64, 64), (30, 30, 30))
    ImageDraw.Draw(image).ellipse((14, 14, 50, 50), COLOURS[colour])
    return encoded(image, kind)
