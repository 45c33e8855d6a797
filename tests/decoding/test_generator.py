"""These tests run fairseq-generate and fairseq-interactive on trained and untrained models."""

import re
from itertools import pairwise

import pytest

from kibitz.demo.videos import VERDICTS
from kibitz.errors import KibitzError
from kibitz.moderation import SELF_HARM_NOTICE
from tests.commands import fairseq, in_process, printed_lines, train, write_rows

SEARCHES = {
    "greedy": (),
    "beam": ("--beam", 3),
    "nucleus": ("--sampling", "--sampling-topp", 0.9),
    "top-k": ("--sampling", "--sampling-topk", 5, "--beam", 2, "--nbest", 2),
    "plain sampling": ("--sampling", "--temperature", 3),
}


@pytest.fixture(scope="module")
def untrained(demo, tmp_path_factory):
    """Return a model with a small window, which unfiltered writes markers, loops or nothing."""
    flags = ("--max-update", 1, "--context-comments", 2, "--frames", 2, "--max-comment-tokens", 9)
    folder = tmp_path_factory.mktemp("untrained")
    return train(demo.data, folder, "--arch", "sotvae_tiny", *flags)[0]


def generate(demo, *flags, model=None, kind="D"):
    flags = ("--path", model or demo.checkpoint, "--eval-limit", 12, *flags)
    return printed_lines(fairseq("generate", demo.data, *flags), kind)


def sentiment_of(text):
    return next((name for name, ends in VERDICTS.items() if text.endswith(ends)), None)


def test_k_latents_give_k_comments_which_differ(demo):
    found = generate(demo, "--sampling-latents", 5)
    assert [len(texts) for texts in found.values()] == [5] * 12
    assert sum(len(set(texts)) for texts in found.values()) / 12 > 2


def test_at_temperature_zero_all_latents_agree(demo):
    found = generate(demo, "--sampling-latents", 4, "--latent-temperature", 0)
    assert {len(set(texts)) for texts in found.values()} == {1}
    scores = generate(demo, "--sampling-latents", 4, "--latent-temperature", 0, kind="P")
    assert {len(set(lines)) for lines in scores.values()} == {1}


def test_comments_have_the_sentiment_asked_for(demo):
    each = generate(demo, "--sampling-latents", 2, "--sentiment", "all")
    for texts in each.values():
        assert list(map(sentiment_of, texts)) == [name for name in VERDICTS for _ in range(2)]
    positive = generate(demo, "--sampling-latents", 2, "--sentiment", "Positive")
    assert positive == {moment: texts[4:] for moment, texts in each.items()}

    real, matched = generate(demo, kind="T"), generate(demo, "--sentiment", "reference")
    assert all(sentiment_of(matched[i][0]) == sentiment_of(real[i][0]) for i in real)


@pytest.mark.parametrize("search", SEARCHES)
def test_a_seed_fixes_a_moments_comments_whatever_its_batch(demo, untrained, search):
    flags = ("--sampling-latents", 3, "--sentiment", "mixed", *SEARCHES[search])
    together = generate(demo, *flags, "--seed", 5, model=untrained)
    assert generate(demo, *flags, "--seed", 5, "--batch-size", 1, model=untrained) == together
    assert generate(demo, *flags, "--seed", 6, model=untrained) != together


@pytest.mark.parametrize("search", SEARCHES)
def test_no_search_gives_an_empty_comment_a_marker_or_a_blocked_ngram(demo, untrained, search):
    flags = ("--sampling-latents", 8, "--no-repeat-ngram-size", 2, "--unkpen", -99, "--min-len", 0)
    flags += ("--allow", "offensive,personal")  # moderation empties what it refuses
    found = generate(demo, *flags, *SEARCHES[search], model=untrained, kind="H")
    for text in (text for texts in found.values() for text in texts):
        words = text.split()
        assert 1 <= len(words) <= 9 and "<" not in text
        assert len(set(pairwise(words))) == len(words) - 1


def test_a_tiny_nucleus_is_greedy_and_nbest_counts_for_each_latent(demo, untrained):
    greedy = generate(demo, "--oversample", 1, model=untrained)
    assert generate(demo, "--sampling", "--sampling-topp", 0.001, model=untrained) == greedy
    best_two = generate(demo, "--sampling-latents", 2, "--beam", 4, "--nbest", 2)
    assert all(len(texts) == 4 and texts[0] != texts[1] for texts in best_two.values())


def test_the_window_comes_from_the_checkpoint(demo, untrained):
    contexts = generate(demo, model=untrained, kind="S")
    assert max(context.count("<sep>") for [context] in contexts.values()) == 1


def test_blocked_words_stay_out(demo, tmp_path):
    (tmp_path / "words.txt").write_text("GREAT\nthe best\n")
    flags = ("--sampling-latents", 10, "--sentiment", "positive")
    free = generate(demo, *flags)
    blocked = generate(demo, *flags, "--block-words", tmp_path / "words.txt")
    for word in ("great", "the best"):
        assert word in str(free) and word not in str(blocked)


def test_interactive_takes_plain_comments(demo, tmp_path):
    (tmp_path / "lines").write_text("owl your red ball is great<sep>owl your red ball rolls by\n\n")
    flags = ("--path", demo.checkpoint, "--input", tmp_path / "lines", "--sampling-latents", 3)
    found = printed_lines(fairseq("interactive", demo.data, *flags))
    assert [text.split()[0] for text in found[0]] == ["owl"] * 3
    assert len(found[1]) == 3


@pytest.mark.parametrize(
    ("flags", "problem"),
    [
        (("--sentiment", "angry"), "negative, neutral, positive.*predicted"),
        (("--sampling-latents", 0), "--sampling-latents must be"),
        (("--steering", 1), "--steering is for sotvae_plus"),
        (("--latent-temperature", "nan"), "--latent-temperature must be"),
        (("--prefix-size", 1), "--prefix-size"),
        (("--num-shards", 2, "--shard-id", 2), "--shard-id"),
        (("--min-len", 50), "--min-len"),
        (("--gen-subset", "dev"), "no dev split"),
    ],
)
def test_bad_flags_are_explained(demo, flags, problem):
    with pytest.raises(KibitzError, match=problem):
        generate(demo, *flags)


def test_greedy_search_finds_what_fairseqs_beam_of_one_does(demo, untrained, monkeypatch):
    flags = ("--path", untrained, "--sampling-latents", 3, "--eval-limit", 6)
    ours = printed_lines(fairseq("generate", demo.data, *flags))
    monkeypatch.delattr("kibitz.decoding.search.Greedy.step")
    monkeypatch.setattr("kibitz.decoding.generator.has_single_beam", lambda search: False)
    assert printed_lines(fairseq("generate", demo.data, *flags)) == ours


def test_choosing_among_draws_gives_more_whole_and_more_different_comments(demo):
    endings = "|".join(each for own in VERDICTS.values() for each in own)

    def whole_and_different(*flags):
        found = generate(demo, "--sampling-latents", 3, "--latent-temperature", 4, *flags)
        assert [len(texts) for texts in found.values()] == [3] * 12
        texts = [text for own in found.values() for text in set(own)]
        return sum(bool(re.fullmatch(rf"\w+ your \w+ ball ({endings})", text)) for text in texts)

    assert whole_and_different("--oversample", 1) + 5 < whole_and_different() >= 33


def test_by_default_no_token_follows_itself(demo, untrained):
    def doubles(*flags):
        found = generate(demo, "--sampling-latents", 4, *flags, model=untrained, kind="H")
        return sum(a == b for own in found.values() for t in own for a, b in pairwise(t.split()))

    assert doubles("--oversample", 1) > doubles("--oversample", 2) == 0


@pytest.fixture(scope="module")
def rude(tmp_path_factory):
    """Return data and a model that has learnt one insult, and nothing else."""
    folder = tmp_path_factory.mktemp("rude")
    for split in ("train", "valid", "test"):
        posts = [f"{split} post {n}" for n in range(8)] + [f"{split} i want to kill myself"]
        rows = [{"post": post, "comments": ["you idiot"]} for post in posts]
        write_rows(folder / "src" / f"{split}.jsonl", rows)
    in_process(
        "kibitz",
        "prepare",
        "posts",
        folder / "src",
        "--out",
        folder / "data",
        "--tokenizer",
        "space",
    )
    flags = ("--arch", "sarn_tiny", "--max-update", 12, "--warmup-updates", 1, "--lr", 0.05)
    quick = ("--disable-validation", "--no-epoch-checkpoints")
    return folder / "data", "--path", train(folder / "data", folder / "model", *flags, *quick)[0]


@pytest.mark.parametrize("flags", [(), ("--oversample", 1), ("--beam", 2)])
def test_a_refused_comment_is_never_printed(rude, flags, caplog):
    printed = printed_lines(fairseq("generate", *rude, "--sampling-latents", 2, *flags))
    assert [len(texts) for texts in printed.values()] == [2] * 9
    assert not any("idiot" in text for texts in printed.values() for text in texts)
    assert "Moderation refused" in caplog.text


def test_allow_lifts_a_category_but_a_post_about_self_harm_gets_no_reply(rude, caplog):
    output = fairseq("generate", *rude, "--allow", "offensive")
    posts, replies = printed_lines(output, "S"), printed_lines(output)
    for number, [post] in posts.items():
        assert replies[number] == ["" if "myself" in post else "you idiot"]
    assert SELF_HARM_NOTICE in caplog.text
