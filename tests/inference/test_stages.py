"""A user's own stages plug in, and every route passes the filters."""

import json
import re

import pytest
from fastapi.testclient import TestClient

import kibitz
from kibitz.formats import Comment, read_comments
from kibitz.moderation import SELF_HARM_NOTICE
from kibitz.pipeline import Candidate
from kibitz.serve.app import build_app
from kibitz.serve.guard import Access
from tests.chat_server import chat_server, completion
from tests.commands import ROOT, in_process, run, train, write_rows

STORED = ROOT / "tests/stored/version_2"
SHOWS, POSTS = (STORED / name / "checkpoint_last.pt" for name in ("shows", "posts"))
INSULT, ADDRESS, DESPAIR = "you fucking idiot", "mail ann@example.com", "I want to kill myself"


class Offers:
    def __init__(self, *texts):
        self.texts = texts

    def propose(self, prompt):
        return map(Candidate, self.texts)


class Prefers:
    name = "offered"

    def score(self, prompt, candidates):
        return [1000 * (each.sentiment is None) for each in candidates]


def test_the_manuals_stages_do_what_it_says(tmp_path):
    """Run the page's own files and program, which must not import the trainer either."""
    page = (ROOT / "docs/stages.md").read_text()
    for name, code in re.findall(r"```python\n# (\w+\.py)\n(.*?)```", page, re.DOTALL):
        (tmp_path / name).write_text(code.replace('"MODEL"', repr(str(STORED / "exported"))))
    program = "import sys, main; assert 'kibitz.training' not in sys.modules"
    done = run("python", "-c", program, cwd=tmp_path, new_interpreter=True)
    first, *others = done.stdout.splitlines()
    assert first.startswith("more soup please") and len(others) == 2
    assert "ruined" not in done.stdout and re.search(r"Refused candidates: spoiler \d", done.stderr)


def test_a_text_that_two_propose_keeps_the_scores_of_both():
    class Favours:
        def propose(self, prompt):
            yield Candidate("nice", scores={"favourite": 1000})

    [best] = kibitz.load(SHOWS, proposers=[Favours(), Offers("nice")]).suggest(["that soup"], n=1)
    assert (best.text, best.scores["favourite"]) == ("nice", 1000)


def test_what_is_refused_is_counted_and_never_a_fallback(caplog):
    model = kibitz.load(SHOWS, proposers=[Offers(INSULT, ADDRESS, "nice")], scorers=[Prefers()])
    caplog.clear()
    answer = model.suggest(["that soup"], n=50, oversample=1, block_words=["nice"], seed=1)
    assert not {INSULT, ADDRESS, "nice"} & {each.text for each in answer}
    assert caplog.messages == ["Refused candidates: blocked word 1, offensive 1, personal 1."]
    allowed = model.suggest(["that soup"], n=3, allow="offensive")
    assert {each.text for each in allowed[:2]} == {INSULT, "nice"}
    assert allowed.refused == {"personal": 1} and allowed[0].scores.keys() == {"fit", "offered"}


@pytest.fixture(scope="module")
def rude(tmp_path_factory):
    """A folder with data, and with a model that has learned to write one insult."""
    folder = tmp_path_factory.mktemp("rude")
    rows = [{"post": f"day {number}", "comments": [INSULT]} for number in range(60)]
    posts = write_rows(folder / "posts.jsonl", rows)
    in_process(
        "kibitz", "prepare", "posts", posts, "--out", folder / "data", "--tokenizer", "space"
    )
    flags = "--arch sarn_tiny --max-update 25 --warmup-updates 1 --lr 0.01 --disable-validation"
    train(folder / "data", folder, *flags.split())
    return folder


@pytest.mark.parametrize("flags", ["", "--oversample 1", "--search DATA"])
def test_a_rude_model_is_silent_unless_it_is_allowed(rude, flags):
    line = ["reply", rude / "checkpoint_last.pt", "day 1", "-n", 1, "--seed", 1, "--json"]
    line += flags.replace("DATA", str(rude / "data")).split()
    [thread] = json.loads(in_process("kibitz", *line))
    assert INSULT not in str(thread) and thread["refused"]["offensive"]
    [thread] = json.loads(in_process("kibitz", *line, "--allow", "offensive"))
    assert thread["replies"][0]["text"] == INSULT and "refused" not in thread


def test_the_server_moderates_and_evaluate_measures_the_bare_model(rude):
    model = kibitz.load(path := rude / "checkpoint_last.pt")
    for allow in ("", "offensive"):
        with TestClient(build_app(model, Access(None, local=False), allow=allow)) as client:
            answer = client.post("/v1/replies", json={"post": "day 1", "seed": 1}).json()
            assert (INSULT in str(answer), "refused" in answer) == (bool(allow), not allow)
            answer = client.post("/v1/replies", json={"post": DESPAIR}).json()
            assert (answer["replies"], answer["warnings"][0]) == ([], SELF_HARM_NOTICE)
    flags = ("--split", "train", "--limit", 3, "--only", "writing", "--samples", rude / "samples")
    assert "moderation:off" in in_process(
        "kibitz", "evaluate", rude / "data", "--path", f"m={path}", *flags, "--json"
    )
    assert INSULT in json.loads((rude / "samples/m.jsonl").open().readline())["hypotheses"]


def test_words_of_self_harm_get_a_notice_and_no_comment(tmp_path, caplog):
    printed = in_process("kibitz", "reply", POSTS, DESPAIR, "--allow", "offensive,personal")
    assert printed.splitlines() == [DESPAIR, f"  ({SELF_HARM_NOTICE})"]

    viewers = [Comment(1, "that soup"), Comment(11, DESPAIR), Comment(31, "that cake")]
    rows = write_rows(tmp_path / "in.jsonl", [{"time": x.time, "text": x.text} for x in viewers])
    caplog.clear()
    flags = ("--comments", rows, "--out", tmp_path / "out.jsonl", "--every", 10, "-n", 1)
    in_process("kibitz", "comment", SHOWS, *flags)
    assert [each.time for each in read_comments(tmp_path / "out.jsonl").comments] == [10, 30, 40]
    assert SELF_HARM_NOTICE in caplog.messages


def test_a_servers_texts_are_moderated_and_words_of_self_harm_never_reach_it():
    with chat_server(lambda _: completion("you idiot\nring 415-555-0134\nwhat a view")) as server:

        def thread(post):
            flags = ("--base-url", server.url, "-n", 3, "--json")
            return json.loads(in_process("kibitz", "reply", "openai:m", post, *flags))[0]

        declined = thread(DESPAIR)
        assert (declined["replies"], declined["warnings"]) == ([], [SELF_HARM_NOTICE])
        assert not server.requests
        answered = thread("sunset at the lake")
    assert {each["text"] for each in answered["replies"]} == {"what a view"}
    assert {"offensive", "personal"} <= answered["refused"].keys()
