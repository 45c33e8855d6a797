import pytest
import torch
import torch.nn.functional as F
from fairseq.logging import metrics
from torch.distributions import Normal, kl_divergence

from kibitz.core import Batch, CommentModel, Gaussian, Latent, LossTerm, ModelOutput, WordScores
from kibitz.core.word_loss import word_nll
from kibitz.layers.terms import sentiment_terms
from kibitz.training.criterions import ElboCriterion
from tests.models.properties import TASK, random_examples, sample_of

SAMPLE = sample_of(random_examples())  # of four comments


class Fixed(CommentModel):
    def __init__(self, output):
        super().__init__()
        self.output = output

    def forward(self, batch):
        return self.output


def random_words(tokens):
    torch.manual_seed(0)
    tensors = (torch.randn(*shape, requires_grad=True) for shape in [(tokens, 8), (30, 8), (30,)])
    return WordScores(*tensors, torch.randint(30, (tokens,)))


@pytest.mark.parametrize("tokens", [1, 256, 700])
def test_the_sliced_loss_and_its_gradients_equal_torchs(tokens):
    words = random_words(tokens)
    inputs = (words.features, words.weight, words.bias)
    ours, torchs = word_nll(words), F.cross_entropy(words.logits(), words.targets, reduction="sum")
    torch.testing.assert_close(ours, torchs)
    gradients = [torch.autograd.grad(loss * 0.3, inputs) for loss in (ours, torchs)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("floor", [0, 1000])
@pytest.mark.parametrize(
    "weights", [torch.eye(3)[[0, 1, 2, 0]], torch.tensor([[0.2, 0.3, 0.5]] * 4)]
)
def test_the_loss_is_equation_21(weights, floor):
    words, logits = random_words(36), torch.randn(4, 3)
    mean, std, prior_mean = torch.randn(4, 3, 5), torch.rand(4, 3, 5) + 0.5, torch.randn(4, 3, 5)
    latent = Latent(
        Gaussian(mean, 2 * std.log()), Gaussian(prior_mean, torch.zeros(4, 3, 5)), weights
    )
    terms = sentiment_terms(Batch.from_sample(SAMPLE), sentiment=logits)
    output = ModelOutput(words, {"kl": latent}, passes=2, terms=terms)
    criterion = ElboCriterion({"kl_weight": 2, "sentiment_weight": 0.3, "kl_floor": floor}, TASK)

    loss, size, log = criterion(Fixed(output), SAMPLE)

    reconstruction = F.cross_entropy(words.logits(), words.targets, reduction="sum") / 2
    kl = (kl_divergence(Normal(mean, std), Normal(prior_mean, 1)).sum(-1) * weights).sum()
    sentiment = -logits.log_softmax(-1)[range(4), [0, 1, 2, 0]].sum()
    assert size == 4
    torch.testing.assert_close(loss, reconstruction + 2 * max(kl, 4 * floor) + 0.3 * sentiment)
    logged = [log[name] for name in ("reconstruction", "kl", "sentiment")]
    torch.testing.assert_close(logged, [reconstruction, kl, sentiment])
    validated = criterion(Fixed(output).eval(), SAMPLE)[0]  # is the lower bound itself
    torch.testing.assert_close(validated, reconstruction + kl + 0.3 * sentiment)


def test_a_third_partys_term_is_weighted_added_and_logged():
    words, penalty = random_words(18), torch.tensor(6.0, requires_grad=True)
    output = ModelOutput(words, {}, terms={"penalty": LossTerm(lambda: penalty, weight=0.25)})
    loss, _, log = ElboCriterion({}, TASK)(Fixed(output), SAMPLE)
    torch.testing.assert_close(loss, word_nll(words) + 1.5)
    assert torch.autograd.grad(loss, penalty) == (0.25,)
    with metrics.aggregate(new_root=True) as logged:
        ElboCriterion.reduce_metrics([log])
    assert logged.get_smoothed_values()["penalty"] == 6 / 4  # unweighted, for each comment


def test_a_unit_is_active_if_it_moves_with_the_comment_and_not_just_with_the_prior():
    prior = Gaussian(torch.randn(4, 3), torch.zeros(4, 3))
    offsets = torch.tensor([[5, 1, 0.01], [5, -1, 0], [5, 1, 0], [5, 0, 0]])
    latent = Latent(Gaussian(prior.mean + offsets, prior.log_variance), prior)
    output = ModelOutput(random_words(18), {"kl": latent})
    _, size, log = ElboCriterion({}, TASK)(Fixed(output), SAMPLE)
    assert log["active_units"] / size == 1
