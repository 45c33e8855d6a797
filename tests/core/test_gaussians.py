import torch
from torch.distributions import Normal, kl_divergence

from kibitz.core import Gaussian
from kibitz.models.sotvae.diversity import GaussianMixture, unit_vectors


def test_kl_equals_torch_distributions():
    torch.manual_seed(0)
    first, second = (Gaussian(torch.randn(4, 3, 8), 2 * torch.randn(4, 3, 8)) for _ in range(2))
    normals = [Normal(each.mean, (each.log_variance / 2).exp()) for each in (first, second)]
    torch.testing.assert_close(first.kl(second), kl_divergence(*normals).sum(-1))


def test_kl_of_half_precision_inputs_does_not_overflow():
    wide = Gaussian(torch.zeros(1).half(), torch.tensor([12.0]).half())
    kl = wide.kl(Gaussian(torch.zeros(1).half(), torch.zeros(1).half()))
    torch.testing.assert_close(kl, (torch.tensor(12.0).exp() - 13) / 2)


def test_the_prior_is_fixed_unit_vectors_with_the_given_spread():
    priors = []
    for seed in (0, 1):
        torch.manual_seed(seed)
        mixture = GaussianMixture(unit_vectors(3, 16), 0.2, 8)
        priors.append(mixture.state_dict()["means"])
    assert torch.equal(*priors)
    torch.testing.assert_close(priors[0].norm(dim=1), torch.ones(3))
    samples = mixture.prior(5000).sample()
    torch.testing.assert_close(samples.mean(0), priors[0], atol=0.02, rtol=0)
    torch.testing.assert_close(samples.std(0), torch.full((3, 16), 0.2), atol=0.01, rtol=0)
