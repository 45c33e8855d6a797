import random

import numpy as np
import pytest
import torch

import kibitz
from kibitz.core import Dimensions
from kibitz.corpus.danmaku import prepare_danmaku
from kibitz.corpus.preparation import Settings
from kibitz.formats import Comment, write_comments
from kibitz.layers.steering import WordSentiments
from kibitz.models.sotvae_plus.context import NEW, REPEAT, novelty
from kibitz.text.vocabulary import EOS, PAD
from tests.commands import train
from tests.models.properties import build, random_examples, sample_of

VERDICTS = {
    "negative": ["bores", "fails"],
    "neutral": ["runs", "sits"],
    "positive": ["wins", "rules"],
}


def timeline(rng, name, busy, seconds=80):
    """Everyone names one player. A busy video has 120 comments a minute, a calm one 15."""
    moods = rng.choices(list(VERDICTS), weights=(1, 1, 6) if busy else (6, 1, 1), k=seconds * 2)
    return [
        Comment(tick / 2, f"{name} {rng.choice(VERDICTS[mood])} w{rng.randrange(30)}", mood)
        for tick, mood in enumerate(moods)
        if busy or tick % 8 == 0
    ]


@pytest.fixture(scope="module")
def plus(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("plus"), random.Random(0)
    videos = {f"train/{n}": timeline(rng, f"player{n}", n % 4 == 0) for n in range(80)}
    videos["train/stranger"] = [Comment(0, "stranger sits w1", "neutral")]
    videos["valid/0"] = timeline(rng, "player0", False)
    for name, comments in videos.items():
        write_comments(folder / "src" / f"{name}.jsonl", comments)
    prepare_danmaku(folder / "src", folder / "data", Settings("space"))
    flags = ("--arch", "sotvae_plus_tiny", "--max-update", 300, "--disable-validation")
    return kibitz.load(train(folder / "data", folder / "model", *flags)[0], device="cpu")


def test_it_picks_up_a_name_that_it_has_hardly_seen(plus):
    context = [comment.text for comment in timeline(random.Random(1), "stranger", True)]
    found = plus.suggest(context, n=2, sentiment="all", seed=1)
    assert [each.text.split()[0] for each in found] == ["stranger"] * 6
    assert all(each.text.split()[1] in VERDICTS[each.sentiment] for each in found)
    assert np.argmax(plus.rank(context, ["player3 wins w1", "stranger wins w1"])) == 1


def test_a_tracks_density_and_sentiment_follow_the_moment(plus):
    busy, calm = (
        plus.comment(timeline(random.Random(2), "player1", busy, 120), every=4, seed=1)
        for busy in (True, False)
    )
    assert 150 < len(busy) <= 240 and 15 < len(calm) < 60  # the viewers wrote 240 and 30
    for track, mood in ((busy, "positive"), (calm, "negative")):
        assert np.mean([each.sentiment == mood for each in track]) > 0.5


def test_a_repeat_is_a_whole_comment_of_the_context():
    context = torch.tensor([[5, 6, 7, EOS, 8, 9, EOS]]).expand(3, -1)
    comments = torch.tensor([[5, 6, 7, EOS], [8, 9, EOS, PAD], [5, 6, 9, EOS]])
    assert novelty(comments, context, PAD).tolist() == [REPEAT, REPEAT, NEW]


def test_steering_weighs_a_word_as_the_classifier_would_the_comment_that_it_ends():
    torch.manual_seed(0)
    classifier, sentiments = WordSentiments(Dimensions(12, 3)), torch.arange(3)
    classifier.votes.data.normal_(std=0.3)
    read = classifier.votes[[EOS, 5, 6]].sum(0).expand(3, -1)
    found = classifier.next_words(read, 3, sentiments)[:, 4:]
    comments = torch.tensor([[5, 6, word, EOS] for word in range(4, 12)])
    torch.testing.assert_close(found, classifier(comments).log_softmax(-1).T)


@pytest.mark.parametrize("flag", ["--no-copy", "--no-context-attention"])
def test_an_ablation_drops_its_module_and_leaves_none_unused(flag):
    (_, whole, _), (_, model, criterion) = (build(f"sotvae_plus_tiny {f}") for f in ("", flag))
    criterion(model, sample_of(random_examples()))[0].backward()
    assert model.state_dict().keys() < whole.state_dict().keys()
    assert all(each.grad is not None for each in model.parameters())
