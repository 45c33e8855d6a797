import json

import pytest
import torch
from fairseq.dataclass.configs import GenerationConfig
from PIL import Image

import kibitz
from kibitz.corpus.arrays import Texts
from kibitz.corpus.examples import Example
from kibitz.decoding.generator import LatentSampling, build_generator
from kibitz.decoding.options import Options
from kibitz.demo.posts import DISHES
from kibitz.errors import KibitzError
from kibitz.pipeline import Candidate
from kibitz.pipeline.index import CommentSearch
from kibitz.text.vocabulary import EOS
from tests.commands import fairseq, in_process, printed_lines, refusal, run, train, write_rows
from tests.models.properties import sample_of

POSTS = [f"we made {dish} today" for dish in DISHES]


def texts(suggestions):
    return [each.text for each in suggestions]


def test_replies_fit_their_post_and_differ(replier):
    replies = replier.reply_all(POSTS, 10, seed=1)
    fitting = [
        dish in text for dish, row in zip(DISHES, replies, strict=True) for text in texts(row)
    ]
    assert sum(fitting) >= 50
    assert all(len(set(texts(row))) >= 3 for row in replies)
    assert texts(replier.reply(POSTS[2], 10, seed=1)) == texts(replies[2])


def test_attention_weighs_each_word_and_changes_with_the_draw(replier):
    replies = replier.reply("we made unheard-of tacos", seed=1)
    assert replier.words("we made unheard-of tacos") == ["we", "made", "unheard-of", "tacos"]
    assert all(len(each.attention) == 4 and 0 < sum(each.attention) <= 1.001 for each in replies)
    assert len({each.attention for each in replies}) == 5


def test_a_beams_scores_are_those_of_its_own_latents(replier):
    """If a reordering left word-level latents behind, forcing the words would score otherwise."""
    task, models = replier.task, [replier.model]
    sample = sample_of([Example(task.context(POSTS[0]))], task.dimensions)
    [beam] = build_generator(
        task, models, GenerationConfig(beam=6, nbest=6), LatentSampling()
    ).generate(models, sample)
    greedy = build_generator(task, models, GenerationConfig(beam=1), LatentSampling())
    for each in beam:
        [[forced]] = greedy.generate(models, sample, prefix_tokens=each["tokens"].unsqueeze(0))
        torch.testing.assert_close(
            forced["positional_scores"], each["positional_scores"], atol=1e-4, rtol=1e-4
        )


def test_holding_a_level_changes_the_draws(replier):
    found = [
        replier.reply(POSTS[0], 8, seed=1, hold_latent=level)
        for level in (None, "discourse", "word")
    ]
    assert len({tuple(each.score for each in row) for row in found}) == 3
    assert all(len({each.score for each in row}) == 8 for row in found)


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"hold_latent": "topic"}, "discourse or word"),
        ({"sentiment": "positive"}, "cannot be asked for a sentiment"),
        ({"post": " \n"}, "from 1 to"),
        ({"mmi_model": "reverse.pt"}, "without latents"),
    ],
)
def test_bad_options_are_explained(replier, options, problem):
    with pytest.raises(KibitzError, match=problem):
        replier.reply(**{"post": "hello"} | options)


def test_search_returns_the_nearest_different_real_comments(demo, replier):
    search = CommentSearch(demo.post_data)
    queries = ["tacos burnt burnt", "tacos burnt burnt", "zzz", "waffles love"]
    first, second, last = search.nearest(list(map(Candidate, queries)), Options())
    assert (first.text, last.text) == ("those tacos look burnt", "I love waffles")
    assert "burnt" in second.text and second.text != first.text

    found = replier.reply(POSTS[0], seed=1, search=demo.post_data)
    assert len(set(texts(found)) & set(Texts(demo.post_data, "comments"))) == 5
    assert not any(each.generated for each in found)

    [kept] = search.nearest([Candidate(queries[0])], Options(block_words=["BURNT"]))
    assert "tacos" in kept.text and "burnt" not in kept.text


def test_mmi_reranks_the_beam_by_both_directions(demo, tmp_path):
    flags = ("--arch", "seq2seq_tiny", "--max-update", 80, "--warmup-updates", 10)
    forward, _ = train(demo.post_data, tmp_path / "forward", *flags)
    reverse, _ = train(demo.post_data, tmp_path / "reverse", *flags, "--reverse")
    loaded, backward = kibitz.load(forward), kibitz.load(reverse).model.stock

    def log_prob(model, source, target):
        source, target = (
            torch.tensor([[*loaded.task.profile.vocabulary.encode(t), EOS]])
            for t in (source, target)
        )
        logits, _ = model(source, torch.tensor([source.shape[1]]), target.roll(1, 1))
        return logits.log_softmax(-1).gather(2, target.unsqueeze(2)).sum().item()

    post, options = POSTS[0], {"no_repeat_ngram": 0, "oversample": 1}
    scores = {
        text: (log_prob(loaded.model.stock, post, text) + log_prob(backward, text, post)) / 2
        + len(text.split())
        for text in texts(loaded.reply(post, 10, **options))
    }
    expected = sorted(scores, key=scores.get, reverse=True)[:3]
    found = loaded.reply(post, 3, mmi_model=reverse, **options)
    assert texts(found) == expected
    assert [each.score for each in found] == pytest.approx([scores[t] for t in expected], abs=1e-3)

    (tmp_path / "post").write_text(post)
    flags = ("--path", forward, "--input", tmp_path / "post", "--nbest", 3, "--mmi-model")
    assert printed_lines(fairseq("interactive", demo.post_data, *flags, reverse)) == {0: expected}
    with pytest.raises(KibitzError, match="trained with --reverse"):
        loaded.reply(post, mmi_model=forward)


def test_the_command_reads_an_argument_a_file_or_standard_input(demo, replier, tmp_path):
    command = ("kibitz", "reply", demo.post_checkpoint, "-n", 3, "--seed", 7)
    expected = [texts(row) for row in replier.reply_all(POSTS[:2], 3, seed=7)]
    (tmp_path / "posts.txt").write_bytes(f"{POSTS[0]}\r\n\r\n{POSTS[1]}".encode("utf-16"))

    threads = json.loads(run(*command, "--file", tmp_path / "posts.txt", "--json").stdout)
    assert [[each["text"] for each in thread["replies"]] for thread in threads] == expected
    assert threads[1]["post"] == POSTS[1] and threads[1]["replies"][0]["generated"] is True

    plain = [POSTS[0], *(f"  [generated] {text}" for text in expected[0])]
    assert run(*command, input=POSTS[0]).stdout.splitlines() == plain
    assert (
        run(*command, POSTS[0], "--attention-plot", tmp_path / "a.png").stdout.splitlines() == plain
    )
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


def test_a_post_may_be_a_picture_alone(tmp_path):
    for number in range(30):
        Image.new("RGB", (8, 8), (8 * number, 0, 0)).save(tmp_path / f"{number}.png")
    rows = [{"images": [f"{number}.png"], "comments": ["so bright"]} for number in range(30)]
    flags = ("--out", tmp_path / "data", "--tokenizer", "space", "--frame-encoder", "pixels")
    in_process("kibitz", "prepare", "posts", write_rows(tmp_path / "posts.jsonl", rows), *flags)
    flags = ("--arch", "sotvae_tiny", "--max-update", 1, "--disable-validation")
    model, _ = train(tmp_path / "data", tmp_path, *flags)
    printed = in_process("kibitz", "reply", model, "--image", tmp_path / "0.png", "-n", 2, "--json")
    assert [(each["post"], len(each["replies"])) for each in json.loads(printed)] == [("", 2)]


def test_the_wrong_command_names_the_right_one(demo):
    assert "use `kibitz comment`" in refusal("kibitz", "reply", demo.checkpoint, "hello")
