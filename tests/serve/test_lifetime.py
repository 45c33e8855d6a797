"""What becomes of a request when the server stops, or when its client leaves."""

import json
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
