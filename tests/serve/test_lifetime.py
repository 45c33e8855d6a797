"""What becomes of a request when the server stops, or when its client leaves or runs ahead."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import pytest
from websockets.exceptions import ConnectionClosed

from kibitz.serve import limits
from tests.serve.servers import PATIENCE, send, serving, tick, wait_until


def begin(server, path="/v1/comments", missing_bytes=0):
    """Send a request, and return its connection without waiting for the answer."""
    connection = HTTPConnection("127.0.0.1", server.port, timeout=PATIENCE)
    headers = {"Content-Type": "application/json", "Content-Length": 2 + missing_bytes}
    connection.request("POST", path, b"{}", headers)
    return connection


def answer(connection):
    with closing(connection):
        response = connection.getresponse()
        return response.status, json.load(response)


def keep_busy(server, gate, socket):
    """Return a request that the model is held on, and one that is queued with a tick."""
    tick(socket, 0)
    gate.close()
    running = begin(server)
    wait_until(lambda: gate.is_holding)
    queued = begin(server)
    send(socket, "tick", time=2)
    server.wait_for_queue(2)
    return running, queued


def assert_told_of_stop(socket):
    error = json.loads(socket.recv(PATIENCE))
    assert (error["type"], error["status"]) == ("error", 503) and "stopping" in error["detail"]
    with pytest.raises(ConnectionClosed, match="1012"):
        socket.recv(PATIENCE)


def test_a_stopping_server_answers_its_queue_and_takes_no_more(commenter, gate, monkeypatch, capfd):
    monkeypatch.setattr(limits, "STOP_SECONDS", PATIENCE, raising=False)
    with serving(commenter) as server, server.live() as socket, server.live() as idle:
        tick(idle, 0)
        requests = keep_busy(server, gate, socket)
        server.stop()
        assert_told_of_stop(idle)
        assert "stopping" in server.refusal("/v1/comments", {}, 503)
        with server.live() as late:
            assert_told_of_stop(late)
        gate.open()
        assert [len(answer(each)[1]["comments"]) for each in requests] == [5, 5]
        assert json.loads(socket.recv(PATIENCE))["time"] == 2
        assert_told_of_stop(socket)
    assert not capfd.readouterr().err


@pytest.mark.parametrize("second_interrupt", [False, True])
def test_what_cannot_be_answered_in_time_gets_503(
    commenter, gate, monkeypatch, capfd, second_interrupt
):
    monkeypatch.setattr(limits, "STOP_SECONDS", 600 if second_interrupt else 0.1, raising=False)
    with serving(commenter) as server, server.live() as socket:
        uploading = begin(server, "/player/read?name=a.xml", missing_bytes=9)
        requests = keep_busy(server, gate, socket)
        server.stop()
        server.server.force_exit = second_interrupt
        for status, body in map(answer, [*requests, uploading]):
            assert status == 503 and "stopping" in body["detail"]
        assert_told_of_stop(socket)
        gate.open()
    assert not capfd.readouterr().err


def test_a_client_far_ahead_of_the_model_has_its_pings_answered(commenter, gate):
    with serving(commenter) as server, server.live() as socket:
        gate.close()
        for second in range(2000):
            send(socket, "tick", time=2 * second)
        wait_until(lambda: gate.is_holding)
        assert socket.ping().wait(PATIENCE / 2)
        socket.close()
        wait_until(lambda: not server.server.config.app.state.open_requests.requests)
        gate.open()


def test_a_client_beyond_the_limit_waits_and_loses_nothing(commenter, gate, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNREAD", 2**16)
    padded = [json.dumps({"type": "tick", "time": 2 * n}).ljust(2**14) for n in range(40)]
    with serving(commenter) as server:
        config = server.server.config
        config.ws_ping_interval = 0.02
        config.ws_ping_timeout = config.ws_ping_timeout and 0.02  # if there is one, it soon passes
        with server.live() as socket, ThreadPoolExecutor() as pool:
            pings, answer_ping = [], socket.protocol.recv_frame
            socket.protocol.recv_frame = lambda frame: (pings.append(frame), answer_ping(frame))
            gate.close()
            sending = pool.submit(lambda: [socket.send(each) for each in padded])
            wait_until(lambda: gate.is_holding)
            [request] = config.app.state.open_requests.requests
            wait_until(lambda: request._inbox.qsize() >= 4)
            pings.clear()
            wait_until(lambda: len(pings) > 10)
            assert request._inbox.qsize() == 4 and not socket.protocol.extensions
            gate.open()
            times = [json.loads(socket.recv(PATIENCE))["time"] for _ in padded]
            assert times == list(range(0, 80, 2)) and sending.result()


def test_the_work_of_clients_that_left_is_dropped_and_frees_the_queue(commenter, gate, capfd):
    with serving(commenter, queue=2) as server:
        with server.live() as socket:
            running, queued = keep_busy(server, gate, socket)
        queued.close()
        begin(server, "/player/read?name=a.xml", missing_bytes=9).close()
        server.wait_for_queue(0)
        written, later = len(gate.prompts), begin(server)
        server.wait_for_queue(1)
        gate.open()
        assert answer(running)[0] == answer(later)[0] == 200
        assert len(gate.prompts) == written + 2
    assert not capfd.readouterr().err
