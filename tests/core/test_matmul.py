"""The kernels for wide layers give what torch's own do."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from kibitz.core import WordScores, matmul
from kibitz.core.word_loss import word_nll


@pytest.fixture(autouse=True)
def on_any_processor(monkeypatch):
    if not torch.backends.mkldnn.is_available():
        pytest.skip("this build of torch has no oneDNN")
    monkeypatch.setattr(matmul, "_HAS_KERNELS", True)
    torch.manual_seed(0)


def assert_same_with_gradients(found, expected, inputs):
    upstream = torch.randn_like(expected)
    results = ((each, *torch.autograd.grad(each, inputs, upstream)) for each in (found, expected))
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("widths", "bias"), [((256, 300), True), ((300, 256), False)])
@pytest.mark.parametrize("shape", [(1,), (7,), (3, 5)])
def test_a_wide_layer(widths, bias, shape):
    layer = matmul.Linear(*widths, bias)
    inputs = torch.randn(widths[0], *shape).movedim(0, -1).requires_grad_()
    found, expected = layer(inputs), F.linear(inputs, layer.weight, layer.bias)
    assert "OneDNN" in found.grad_fn.name()
    assert_same_with_gradients(found, expected, [inputs, *layer.parameters()])


def test_a_wide_output_layers_loss():
    layer, features = nn.Linear(256, 400), torch.randn(300, 256, requires_grad=True)
    targets = torch.randint(400, (300,))
    found = word_nll(WordScores.of(layer, features, targets))
    expected = F.cross_entropy(layer(features), targets, reduction="sum")
    assert_same_with_gradients(found, expected, [features, *layer.parameters()])
