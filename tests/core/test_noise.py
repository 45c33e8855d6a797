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


def splitmix64(key):
    key = (key + 0x9E3779B97F4A7C15) % 2**64
    key = (key ^ key >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    key = (key ^ key >> 27) * 0x94D049BB133111EB % 2**64
    return key ^ key >> 31


def test_the_bits_are_those_of_unsigned_arithmetic():
    assert splitmix64(0) == 0xE220A8397B1DCDAF  # the generator's published first number
    keys = [0, 1, -1, 2**63 - 1, -(2**63), 0x123456789ABCDEF]
    found = Noise(torch.tensor(keys)).fork(torch.tensor(keys[::-1])).fork(7).uniform(3)
    for row, key, salt in zip(found.tolist(), keys, keys[::-1], strict=True):
        key = splitmix64(splitmix64(splitmix64(splitmix64(key) ^ salt % 2**64)) ^ 7)
        assert row == [((splitmix64(splitmix64(key) + n) >> 41) + 0.5) / 2**23 for n in range(3)]
