import json

import pytest

from kibitz.demo.talks import CALM, DISHES, SURPRISE
from kibitz.inference.commenter import NO_FRAMES, NO_SPEECH
from kibitz.media.speech import read_subtitles
from kibitz.serve import limits
from tests.serve.servers import PATIENCE, ball, send, tick

SAID = {"speech": [CALM.format("soup"), CALM.format("curry")], "speech_ages": [11, 3]}
CANDIDATES = [f"that {dish} looks tasty" for dish in DISHES]


def test_the_routes_read_speech_as_the_python_interface_does(speech_server, listener):
    assert speech_server.call("/health")["reads_speech"]
    answer = speech_server.call("/v1/comments", SAID | {"seed": 1})
    texts = [each["text"] for each in answer.pop("comments")]
    assert texts == [each.text for each in listener.suggest(**SAID, seed=1)] and not answer
    answer = speech_server.call("/v1/rank", SAID | {"candidates": CANDIDATES})
    assert answer == {"scores": pytest.approx(listener.rank([], CANDIDATES, **SAID))}
    assert max(zip(answer["scores"], DISHES, strict=True))[1] == "curry"
    assert "speech_ages" in speech_server.refusal("/v1/comments", SAID | {"speech_ages": [1]})


def test_a_stream_of_speech_writes_the_track_of_kibitz_comment(speech_server, listener, demo):
    lines = read_subtitles(demo.subtitles)[:3]
    track = listener.comment(subtitles=lines, seed=3)
    with speech_server.live() as socket:
        send(socket, "settings", seed=3)
        for line in reversed(lines):
            send(socket, "speech", time=line.time, text=line.text)
        found = [each for time in range(0, 20, 2) for each in tick(socket, time)["comments"]]
    assert [(c["time"], c["text"]) for c in found] == [(c.time, c.text) for c in track] != []


def test_the_forecast_reads_the_lines_that_have_begun(speech_server, listener):
    said = [CALM.format("soup"), SURPRISE.format("cake")]
    with speech_server.live() as socket:
        for time, text in zip((0, 8), said, strict=True):
            send(socket, "speech", time=time, text=text)
        calm, surprised = (tick(socket, time)["forecast"]["density"] for time in (2, 10))
    prompts = [
        listener.prompt(speech=said[:1], speech_ages=[2], second=2),
        listener.prompt(speech=said, speech_ages=[10, 2], second=10),
    ]
    expected = [each.density for each in listener.forecast(prompts)]
    assert [calm, surprised] == pytest.approx(expected, rel=1e-3) and surprised > calm


def test_a_stream_holds_a_bounded_number_of_lines_and_says_so(speech_server, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINES", 80)
    with speech_server.live() as socket:
        for time in range(81):
            send(socket, "speech", time=time, text="soup")
        assert "80 lines" in json.loads(socket.recv(PATIENCE))["detail"]
        for time in range(81, 200):  # ticks that pass the lines make room for ever more
            if time % 10 == 1:
                assert tick(socket, time)["type"] == "comments"
            send(socket, "speech", time=time, text="soup")
        assert tick(socket, 200)["type"] == "comments"


def test_an_input_that_the_model_does_not_read_gets_a_warning(video_server, speech_server):
    assert not video_server.call("/health")["reads_speech"]
    both = SAID | {"frames": [ball("red")]}
    for server, warning in [(video_server, NO_SPEECH), (speech_server, NO_FRAMES)]:
        assert server.call("/v1/comments", both)["warnings"] == [warning]
        assert server.call("/v1/rank", both | {"candidates": CANDIDATES})["warnings"] == [warning]
        with server.live() as socket:
            assert "warnings" not in tick(socket, 0)
            send(socket, "speech", time=0, text="hello")
            send(socket, "frame", frame=ball("red"))
            assert tick(socket, 2)["warnings"][0] == warning  # the next says that it lacks "hello"


def test_speech_is_refused_where_it_has_no_meaning(post_server, speech_server):
    body = SAID | {"post": "hello", "candidates": []}
    assert "send post" in post_server.refusal("/v1/rank", body)
    assert ".srt" in speech_server.refusal("/player/subtitles?name=chat.jsonl", {})
    status, answer = speech_server.send("/player/subtitles?name=mine.vtt", b"WEBVTT\n")
    assert status == 422 and json.loads(answer)["detail"].startswith("mine.vtt: ")
