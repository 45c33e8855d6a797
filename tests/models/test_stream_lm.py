"""These tests hold `stream_lm` to the protocol: packing and caching must change no score."""

from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
import torch

import kibitz
from kibitz.core import WordScores
from kibitz.core.collation import batch_in_order
from kibitz.core.word_loss import token_nll
from kibitz.formats import Comment, read_comments
from kibitz.inference.track import Track
from kibitz.models.stream_lm.history import HistoryReader
from kibitz.models.stream_lm.marker import APART, COPY, RELATED, Marker
from kibitz.training.dataset import CommentDataset
from tests.commands import fairseq, printed_lines
from tests.models.properties import DIMENSIONS, task_on


@pytest.fixture(scope="module")
def model(demo):
    return kibitz.load(demo.stream_checkpoint, precision="fp32")


@pytest.fixture
def texts_read():
    """This lists the texts that go through the lower layers."""
    read, original = [], HistoryReader._read
    with mock.patch.object(
        HistoryReader, "_read", lambda self, texts: (read.extend(texts), original(self, texts))[1]
    ):
        yield read


def test_the_packed_loss_is_the_sum_of_what_ranking_gives_each_comment(demo, model, texts_read):
    """The oracle reads the file, and gives each comment only those of earlier seconds."""
    moments = task_on(demo.data, model).examples("valid", every_comment=True)
    examples = [replace(moments[row], frames=None) for row in range(60)]
    batch = batch_in_order(examples, model.task.dimensions, model.device)
    with torch.no_grad():
        packed = token_nll(model.model(replace(batch, sentiment=None)).words).sum()
    assert len(texts_read) == len(set(texts_read)) <= 61  # with the first second's empty history

    video = read_comments(demo.folder / "comments/valid/valid-00.jsonl").comments[:60]
    assert len({int(each.time) for each in video}) < 45  # many share their second
    ranked = 0
    for each in video:
        earlier = [other for other in video if int(other.time) < int(each.time)]
        ages = [int(each.time) - int(other.time) for other in earlier]
        context = [other.text for other in earlier]
        ranked += model.rank(context, [each.text], ages=ages, scoring="sum")[0]
    assert packed.item() == pytest.approx(-ranked, rel=1e-4)


def test_a_track_reads_each_comment_once_and_gives_what_a_full_pass_gives(demo, model, texts_read):
    track = Track(model.pipeline, every=1, n=2, seed=1, oversample=1)
    viewers = read_comments(demo.folder / "comments/test/test-00.jsonl").comments
    for each in viewers:
        track.add_viewer_comment(each)
    window = model.task.window.comments
    for second in range(20, 30):
        prompt, before = track.prompt(second), len(texts_read)
        [cached] = model.write([prompt])
        new = sum(int(each.time) == second - 1 for each in viewers)
        assert len(texts_read) - before <= (new if second > 20 else window)
        assert 0 < len(prompt.example.cache.states[model.model.reader]) <= window
        [full] = model.write([replace(prompt, example=replace(prompt.example, cache=None))])
        assert [each.text for each in cached] == [each.text for each in full]
        assert [e.score for e in cached] == pytest.approx([e.score for e in full], abs=1e-4)


def test_training_serves_every_comment_once_in_runs_that_move_each_epoch(demo, model):
    examples = task_on(demo.data, model).examples("train", every_comment=True)
    dataset = CommentDataset(examples, model.task.dimensions, shuffle_seed=1, run_length=7)
    starts = []
    for epoch in (1, 2, 3):
        dataset.set_epoch(epoch)
        order = dataset.ordered_indices()
        assert sorted(order) == list(range(len(examples)))
        runs = order[: len(order) // 7 * 7].reshape(-1, 7)
        assert (np.diff(runs) % len(order) == 1).all() and (np.diff(runs[:, 0]) < 0).mean() > 0.3
        starts.append(frozenset(runs[:, 0]))
    assert len(set(starts)) > 1


def test_the_sampled_softmax_estimates_the_full_one():
    torch.manual_seed(0)
    targets = np.array([3, 150, 399, 150])
    words = WordScores(
        torch.randn(4, 8), torch.randn(400, 8) / 4, torch.randn(400), torch.tensor(targets)
    )
    samples = [words.sampled(targets, 50) for _ in range(200)]
    assert {len(each.weight) for each in samples} == {102}
    inverse = torch.stack([token_nll(each).exp() for each in samples]).mean(0)  # 1 / p is unbiased
    torch.testing.assert_close(inverse, token_nll(words).exp(), rtol=0.04, atol=0)


def test_a_comments_tie_to_its_history():
    marker = Marker(replace(DIMENSIONS, vocabulary=160), 4, 0)  # words from 10 on are rare
    context = torch.tensor([[20, 21, 22, 23, 2, 5, 6, 2]] * 4)
    comment = torch.tensor([[20, 21, 22, 2], [7, 22, 8, 2], [6, 30, 2, 1], [5, 6, 2, 1]])
    previous = torch.nn.functional.pad(comment[:, :-1], (1, 0), value=2)
    assert marker.tie_of(previous, comment, context).tolist() == [COPY, RELATED, APART, COPY]


def test_fairseq_generate_draws_different_comments_of_one_sentiment(demo):
    flags = ("--sampling-latents", 5, "--sentiment", "positive", "--eval-limit", 10)
    found = printed_lines(fairseq("generate", demo.data, "--path", demo.stream_checkpoint, *flags))
    assert {len(row) for row in found.values()} == {5}
    assert np.mean([len(set(row)) for row in found.values()]) > 2


def test_it_predicts_the_pace(model):
    viewers = [Comment(time / 2, "fox your red ball is great") for time in range(40)]
    track = Track(model.pipeline)
    for each in viewers:
        track.add_viewer_comment(each)
    assert 80 < model.forecast([track.prompt(20)])[0].density < 160  # the toy videos have 120
