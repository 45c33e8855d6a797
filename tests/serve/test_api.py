import gzip
import json

import pytest
from PIL import Image

from kibitz.decoding.options import Options
from kibitz.demo.videos import VERDICTS
from kibitz.formats import WRITABLE, read_comments
from kibitz.media import image_features
from kibitz.serve import limits
from tests.serve.servers import CONTEXT, ball, encoded, serving

POST = "I made noodles today"


def texts(answer):
    return [each["text"] for each in answer["comments"]]


def test_comments_are_those_of_the_python_interface(video_server, commenter):
    asked = {"n": 3, "sentiment": "negative", "seed": 4}
    assert video_server.call("/v1/comments", {"context": CONTEXT, **asked}) == {
        "comments": [
            {"text": each.text, "sentiment": "negative", "score": each.score}
            | {"generated": True, "retrieved": False}
            for each in commenter.suggest(CONTEXT, **asked)
        ]
    }
    assert len(texts(video_server.call("/v1/comments", {}))) == 5


@pytest.mark.parametrize(
    ("colour", "frame"),
    [("blue", ball("blue")), ("green", "data:image/jpeg;base64," + ball("green", "JPEG"))],
    ids=["png", "jpeg-url"],
)
def test_comments_follow_the_frames(video_server, colour, frame):
    asked = {"context": CONTEXT, "frames": [frame] * 5, "sentiment": 2, "seed": 1, "n": 1}
    [text] = texts(video_server.call("/v1/comments", asked))
    assert text.startswith(f"otter your {colour} ball") and text.endswith(VERDICTS["positive"])


def test_the_style_reaches_the_model(video_server, commenter, monkeypatch):
    asked, write = [], commenter.write
    monkeypatch.setattr(commenter, "write", lambda each: asked.extend(each) or write(each))
    video_server.call("/v1/comments", {"variety": 0.5, "steering": 4})
    video_server.call("/v1/comments", {})
    assert [prompt.options for prompt in asked] == [
        Options(n=5, latent_temperature=0.5, steering=4),
        Options(n=5),
    ]


def test_features_stand_in_for_pictures(video_server, commenter):
    asked = {"frames": [[0.5] * 192], "seed": 1}
    expected = commenter.suggest([], asked["frames"], seed=1)
    assert texts(video_server.call("/v1/comments", asked)) == [each.text for each in expected]


def test_a_picture_gives_the_features_of_its_file(video_server, commenter, gate, tmp_path):
    image = Image.new("RGBA", (64, 64), (0, 255, 0, 0))
    image.paste((255, 0, 0, 255), (0, 0, 20, 64))
    image.save(tmp_path / "clear.png")
    video_server.call("/v1/comments", {"frames": [encoded(image)]})
    encoder = commenter.task.profile.load_encoder()
    expected = image_features([tmp_path / "clear.png"], encoder)
    assert gate.prompts[0].example.frames.tolist() == expected.tolist()


def test_replies_come_with_their_attention(post_server, replier):
    answer = post_server.call("/v1/replies", {"post": POST, "seed": 1})
    assert answer["words"] == POST.split()
    assert [(each["text"], tuple(each["attention"])) for each in answer["replies"]] == [
        (each.text, each.attention) for each in replier.reply(POST, seed=1)
    ]


def test_either_kind_of_model_ranks(video_server, post_server, commenter, replier):
    candidates = ["otter your red ball is round", "I love noodles"]
    answer = video_server.call("/v1/rank", {"context": CONTEXT, "candidates": candidates})
    assert answer == {"scores": pytest.approx(commenter.rank(CONTEXT, candidates))}
    answer = post_server.call("/v1/rank", {"post": POST, "candidates": candidates})
    assert answer == {"scores": pytest.approx(replier.rank(POST, candidates))}


def test_what_a_model_cannot_do_is_said(video_server, post_server):
    assert "/v1/comments" in video_server.refusal("/v1/replies", {"post": POST})
    assert "send context" in video_server.refusal("/v1/rank", {"post": POST, "candidates": []})
    assert "/v1/replies" in post_server.refusal("/v1/comments", {})
    assert "send post" in post_server.refusal("/v1/rank", {"candidates": []})
    assert "sentiment" in post_server.refusal("/v1/replies", {"post": POST, "sentiment": 0})
    assert "without" in post_server.refusal("/v1/replies", {"post": POST, "images": [ball("red")]})


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ({"n": 0}, "n must be at least 1"),
        ({"n": limits.MAX_N + 1}, str(limits.MAX_N)),
        ({"n": True}, "n must be"),
        ({"context": "one text"}, "context must be"),
        ({"context": ["x" * 1001]}, "1,000 characters"),
        ({"context": ["x"] * (limits.MAX_CONTEXT + 1)}, "at most 1,000"),
        ({"context": ["x"], "ages": []}, "ages"),
        ({"contxet": []}, "contxet"),
        ({"\ud800": 1}, "the message"),
        ({"sentiment": "furious"}, "negative, neutral, positive"),
        ({"sentiment": "reference"}, "reference"),
        ({"variety": float("nan")}, "variety"),
        ({"steering": -1}, "steering must"),
        ({"seed": 2**64}, "seed"),
        ({"frames": ["no picture"]}, "JPEG, PNG or WebP"),
        ({"frames": [ball("red")[:100]]}, "picture 1: is damaged"),
        ({"frames": [encoded(Image.new("1", (5000, 5000)))]}, "pixels at most"),
        ({"frames": [[0.0] * 3]}, "192 features"),
        ({"frames": [[float("inf")] * 192]}, "frames"),
        ([], "the message"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_is_422_with_its_fault(video_server, body, named):
    assert named in video_server.refusal("/v1/comments", body)


@pytest.mark.parametrize("content", [b"", b"{", b'{"n": "\xff"}', b"[" * 100_000], ids=len)
def test_what_is_not_json_is_422(video_server, content):
    assert video_server.send("/v1/comments", content)[0] == 422


def test_a_form_is_told_to_be_json(video_server):
    answer = video_server.call("/v1/comments", {}, 422, Content_Type="text/plain")
    assert "Content-Type: application/json" in answer["detail"]


def test_health_and_openapi_describe_the_server(video_server):
    health = video_server.call("/health")
    assert (health["status"], health["frames"], health["token"]) == ("ok", 5, False)
    paths = video_server.call("/openapi.json")["paths"]
    assert set(paths) == {"/health", "/v1/comments", "/v1/replies", "/v1/rank"}


def test_blocked_words_stay_out(commenter):
    with serving(commenter, block_words=["otter"]) as server:
        assert "otter" not in " ".join(texts(server.call("/v1/comments", {"context": CONTEXT})))


@pytest.mark.parametrize("suffix", WRITABLE)
def test_the_players_track_reads_back(video_server, tmp_path, suffix):
    track = [{"time": 1.5, "text": "<script>", "sentiment": "positive", "score": -1.0}]
    _, content = video_server.send(f"/player/write?suffix={suffix}", json.dumps(track))
    (path := tmp_path / f"track{suffix}").write_bytes(content)
    _, answer = video_server.send(f"/player/read?name=../a.b{suffix}.gz", gzip.compress(content))
    [read], [comment] = json.loads(answer)["comments"], read_comments(path).comments
    kept = {} if suffix in (".ass", ".srt", ".vtt") else {"sentiment": "positive"}
    assert read == {"time": 1.5, "text": "<script>", "generated": True} | kept
    assert comment.generated


def test_a_crowded_download_leaves_no_comment_out(video_server):
    track = [{"time": 1, "text": f"comment {number} is one of a crowd"} for number in range(300)]
    _, content = video_server.send("/player/write?suffix=.ass", json.dumps(track))
    assert content.count(b"Dialogue:") == 300


def test_the_player_names_a_bad_file_as_the_user_does(video_server):
    assert video_server.refusal("/player/read?name=mine.jsonl", 1).startswith("mine.jsonl, line 1")
    assert video_server.refusal("/player/read?name=mine", 1).startswith("mine: ")
    assert ".xml" in video_server.refusal("/player/write?suffix=.exe", [])


def test_the_player_refuses_a_file_with_no_comments_and_says_what_it_skipped(video_server):
    refusal = video_server.refusal("/player/read?name=a.jsonl", {"time": 1, "text": " "})
    assert refusal == "a.jsonl: has no comments (skipped 1 empty)"


def test_the_videos_length_tells_the_player_that_times_are_milliseconds(video_server):
    _, answer = video_server.send("/player/read?name=a.csv&seconds=12", b"time,text\n4000,hello")
    assert json.loads(answer)["comments"] == [{"time": 4, "text": "hello"}]


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ({"post": "x" * 10**5}, "post is too long: it may have at most 50,000 characters"),
        (
            {"examples": ["a", "x" * 201]},
            "entry 2 of examples is too long: it may have at most 200",
        ),
        ({"examples": ["a"] * 201}, "examples has too many entries: it may have at most 200"),
        ({"n": 51, "variety": 11}, "variety must be at most 10; n must be at most 50"),
        ({"sentiment": "x" * 41}, "sentiment is too long: it may have at most 40 characters"),
        ({"n": "2", "str": 1}, "n must be a valid integer; str is not a known field"),
    ],
)
def test_a_limit_is_refused_in_plain_words(post_server, body, said):
    assert post_server.refusal("/v1/replies", body).startswith(said)


def test_an_unknown_language_is_named_in_the_warnings(video_server):
    [warning] = video_server.call("/v1/comments", {"context": ["前方高能"]})["warnings"]
    with video_server.live() as socket:
        socket.send(json.dumps({"type": "settings", "density": 60}))
        socket.send(json.dumps({"type": "comment", "time": 1, "text": "前方高能"}))
        socket.send(json.dumps({"type": "tick", "time": 2}))
        assert json.loads(socket.recv())["warnings"] == [warning] and "does not know" in warning
