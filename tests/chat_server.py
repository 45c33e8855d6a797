"""A scripted server of OpenAI's chat protocol, on loopback."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


def completion(content, finish_reason="stop", **message):
    choice = {"message": {"content": content, **message}, "finish_reason": finish_reason}
    return 200, {"choices": [choice]}


def failure(status, message="", **error):
    return status, {"error": {"message": message, **error}}


@contextmanager
def chat_server(answer):
    """`answer(request)` gives a status, a body, and perhaps headers. Every request is kept."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            system, user = (each["content"] for each in body["messages"])
            parts = [{"text": user}] if isinstance(user, str) else user
            data, task = parts[-1]["text"].split("\n", 1)
            request = SimpleNamespace(
                path=self.path,
                headers=self.headers,
                body=body,
                instructions=system + task,
                data=json.loads(data),
                pictures=[part["image_url"]["url"] for part in parts[:-1]],
            )
            requests.append(request)
            status, content, *headers = answer(request)
            with suppress(OSError):  # the client may have given up
                self.send_response(status)
                usual = {"Content-Type": "application/json", "Retry-After-Ms": "1"}
                for name, value in (usual | dict(*headers)).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(
                    (content if isinstance(content, str) else json.dumps(content)).encode()
                )

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}/v1", requests=requests)
        server.shutdown()
