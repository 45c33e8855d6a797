import torch
from scipy import stats

from kibitz.core.noise import Noise

NOISE = Noise(torch.arange(-2000, 2000))


def test_numbers_are_standard_normal_and_unrelated():
    columns = torch.cat([NOISE.normal(2), NOISE.fork(0).normal(2), NOISE.fork("a").normal(2)], 1)
    assert stats.kstest(columns.flatten().numpy(), "norm").pvalue > 0.01
    with_next_row = torch.cat([columns[:-1], columns[1:]], 1)
    assert (with_next_row.T.corrcoef() - torch.eye(12)).abs().max() < 0.06


def test_choices_follow_the_weights_and_never_take_a_zero():
    chosen = NOISE.choice(torch.tensor([[0.0, 1, 0, 3, 0]]).repeat(4000, 1))
    counts = chosen.flatten().bincount(minlength=5)
    assert counts[[0, 2, 4]].tolist() == [0, 0, 0]
    assert stats.binomtest(int(counts[3]), 4000, 0.75).pvalue > 0.01


def test_a_rows_numbers_follow_it():
    rows = torch.tensor([7, 7, 3])
    assert torch.equal(NOISE.select(rows).fork(5).normal(4), NOISE.fork(5).normal(4)[rows])
