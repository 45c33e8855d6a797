"""A title, examples and a bound on the words, on every route; and MODEL as an optional argument."""

import json

import pytest
from fastapi.testclient import TestClient

import kibitz
from kibitz.decoding.options import Options
from kibitz.errors import KibitzError
from kibitz.formats import Comment, read_comments, write_comments
from kibitz.formats.examples import read_examples
from kibitz.inference.front import NO_EXAMPLES, NO_TITLE
from kibitz.pipeline import Candidate
from kibitz.serve.app import build_app
from kibitz.serve.guard import Access
from kibitz.text.length import count_words, whole_sentences
from tests.commands import ROOT, in_process, refusal, run

SHOWS, POSTS = (ROOT / f"tests/stored/version_2/{x}/checkpoint_last.pt" for x in ("shows", "posts"))
CONTEXT = ["fox your red ball is great"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("don't over-think it 😀 !!", 3),
        ("前方高能！", 2),
        ("すごーい、猫だ", 3),
        ("这个BGM好", 3),
        ("。", 0),
    ],
)
def test_words_are_counted_in_any_script(text, words):
    assert count_words(text) == words


@pytest.mark.parametrize(
    ("text", "is_cut", "kept"),
    [
        ("So good! I want that soup now.", False, "So good!"),
        ("Well, I want that soup now.", False, ""),
        ("Mrs. Smith wants that soup", False, ""),
        ('"Stop! Thief!" is what he said', False, ""),
        ("太好了！我也想吃这个汤。", False, "太好了！"),
        ("I want that", False, "I want that"),
        ("I want that", True, ""),
        ("Nice one. I", True, "Nice one."),
    ],
)
def test_only_whole_sentences_are_kept(text, is_cut, kept):
    assert whole_sentences(text, 3, is_cut) == kept


def test_a_bound_that_half_the_draws_break_still_gives_every_comment_whole(demo):
    model, bound, real = kibitz.load(demo.stream_checkpoint), 6, set()
    for file in (demo.folder / "comments/train").iterdir():
        real |= {each.text.split()[-1] for each in read_comments(file).comments}
    style = {"n": 12, "oversample": 1, "seed": 1}
    assert sum(len(each.text.split()) > bound for each in model.suggest(CONTEXT, **style)) > 2
    for source in ("written", "retrieved"):
        short = model.suggest(CONTEXT, max_words=bound, source=source, **style)
        assert len(short) == 12 and all(len(each.text.split()) <= bound for each in short)
        assert {each.text.split()[-1] for each in short} <= real
    asked = [model.prompt(x, n=5, max_words=bound, seed=1) for x in (["前方高能"], CONTEXT)]
    texts = [[each.text for each in model.write(x)[-1]] for x in (asked, asked[1:])]
    assert texts[0] == texts[1]


def test_no_proposer_passes_the_bound_or_brings_an_example_back():
    class Offers:
        def propose(self, prompt):
            texts = ("SO TASTY!!", "one two three four", "nice")
            return [Candidate(text, scores={"favourite": 1000}) for text in texts]

    model = kibitz.load(SHOWS, proposers=[Offers()])
    answer = model.suggest(["that soup"], n=2, max_words=3, examples=["so tasty"], seed=1)
    assert [each.text for each in answer if "favourite" in each.scores] == ["nice"]
    assert answer.refused["copy of an example"] and answer.refused["too long"]


def test_a_model_that_cannot_be_directed_says_so_once(tmp_path, caplog):
    (examples := tmp_path / "style.txt").write_text("so tasty\n")
    (posts := tmp_path / "posts.txt").write_text("the soup\nthe cake\n")
    in_process("kibitz", "reply", POSTS, "--file", posts, "--title", "Soup", "--examples", examples)
    assert [caplog.messages.count(each) for each in (NO_TITLE, NO_EXAMPLES)] == [1, 1]

    style = {"title": "Soup", "examples": ["so tasty"], "max_words": 2}
    with TestClient(build_app(kibitz.load(SHOWS), Access(None, local=False))) as client:
        health, answer = (
            client.get("/health").json(),
            client.post("/v1/comments", json=style).json(),
        )
        assert (health["reads_title"], health["reads_examples"]) == (False, False)
        with client.websocket_connect("/v1/live") as socket:
            socket.send_json({"type": "settings", **style})
            socket.send_json({"type": "tick", "time": 2})
            assert (
                socket.receive_json()["warnings"] == answer["warnings"] == [NO_TITLE, NO_EXAMPLES]
            )


def test_examples_come_from_lines_or_from_a_comment_file(tmp_path, caplog):
    (lines := tmp_path / "a.txt").write_text(
        f"好耶\r\n\r\n so  good\r\n好耶\r\n{'x' * 201}", "utf-16"
    )
    assert read_examples(lines) == ["好耶", "so good"] and "skipped 1" in caplog.text
    write_comments(many := tmp_path / "a.xml", [Comment(at, f"c{at}") for at in range(400)])
    assert read_examples(many) == [f"c{at}" for at in range(0, 400, 2)]
    assert "200 of 400" in caplog.text
    lines.write_text("\n")
    with pytest.raises(KibitzError, match=r"a\.txt: has no comment"):
        read_examples(lines)


@pytest.mark.parametrize(
    "wrong",
    [{"title": "x" * 201}, {"examples": "one"}, {"examples": ["x"] * 201}, {"max_words": 0}],
)
def test_direction_has_limits(wrong):
    with pytest.raises(KibitzError, match=r"200|list"):
        Options(**wrong)


@pytest.mark.parametrize("post", ["some post", "hello", "今天真好", "this and/or that", "ha " * 99])
def test_a_lone_text_is_a_post_for_the_starter(post, monkeypatch):
    monkeypatch.setattr(
        "kibitz.inference.loading._load_starter", lambda *_, **__: kibitz.load(POSTS)
    )
    [thread] = json.loads(in_process("kibitz", "reply", post, "--json"))
    assert thread["post"] == post.strip() and thread["replies"]


@pytest.mark.parametrize("typo", ["checkpoint_lst.pt", "runs/a/best", "./my model", "my_modle"])
def test_a_mistyped_model_is_not_answered_as_a_post(typo):
    with pytest.raises(KibitzError, match="no such model"):
        in_process("kibitz", "reply", typo)


def test_with_piped_posts_a_lone_name_is_the_model():
    assert run("kibitz", "reply", POSTS, input="the soup\n").stdout.startswith("the soup\n  [")
    assert "exportd: no such model" in refusal("kibitz", "reply", "exportd", input="the soup\n")
