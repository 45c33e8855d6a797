import json

import pytest
from websockets.exceptions import ConnectionClosed

from kibitz.formats import Comment
from kibitz.serve.limits import MAX_BODY
from tests.serve.servers import CONTEXT, ball, send, tick


def test_a_stream_follows_its_viewers_frames_and_settings(video_server):
    with video_server.live() as socket:
        for text in CONTEXT:
            send(socket, "comment", time=0.5, text=text)
        for time, colour, sentiment in [(2, "blue", "negative"), (4, "green", "positive")]:
            send(socket, "settings", sentiment=sentiment, density=60, seed=1)
            for _ in range(5):
                send(socket, "frame", frame=ball(colour))
            answer = tick(socket, time)
            assert [each["time"] for each in answer["comments"]] == [time, time + 1]
            assert answer["comments"][0]["text"].startswith(f"otter your {colour} ball")
            assert {(c["sentiment"], c["generated"]) for c in answer["comments"]} == {
                (sentiment, True)
            }
            assert sum(answer["forecast"]["sentiments"]) == pytest.approx(1, abs=1e-3)


def test_a_stream_writes_the_track_of_kibitz_comment(video_server, commenter):
    viewers = [Comment(second + 0.5, f"{name} your ball") for second, name in enumerate("abcdef")]
    with video_server.live() as socket:
        send(socket, "settings", density=20, seed=3)
        for comment in viewers:
            send(socket, "comment", time=comment.time, text=comment.text)
        found = [each for time in (2, 4, 6) for each in tick(socket, time)["comments"]]
    track = commenter.comment(viewers, density=20, seed=3)
    assert [(c["time"], c["text"]) for c in found] == [(c.time, c.text) for c in track]


@pytest.mark.parametrize(
    "message",
    [
        "{",
        "[" * 10_000,
        b"\xff",
        '{"type": "dance"}',
        '{"type": "tick", "time": NaN}',
        '{"type": "tick", "time": 0}',
        '{"type": "frame", "frame": "x"}',
        '{"type": "settings", "sentiment": "furious"}',
    ],
    ids=lambda message: message[:40],
)
def test_a_bad_message_is_answered_and_the_stream_goes_on(video_server, message):
    with video_server.live() as socket:
        tick(socket, 0)
        socket.send(message)
        assert json.loads(socket.recv(60))["status"] == 422
        assert tick(socket, 1.5)["time"] == 2


def test_an_oversized_message_closes_the_stream(video_server):
    with video_server.live() as socket, pytest.raises(ConnectionClosed):
        socket.send(" " * (MAX_BODY + 1))
        socket.recv(60)


def test_a_reply_model_has_no_stream(post_server):
    with post_server.live() as socket:
        assert "/v1/replies" in json.loads(socket.recv(60))["detail"]
