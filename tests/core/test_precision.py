"""A layer in int8 gives what it gives in fp32, up to rounding."""

import pytest
import torch
from torch import nn

from kibitz.core import int8
from kibitz.core.precision import INT8, reduced

_KERNELS = {"this processor's": int8.best_kernel(), "portable": int8.Kernel}
if int8.HAS_KERNELS:
    _KERNELS["AVX2"] = int8._AVX2Kernel


@pytest.fixture
def int8_in_every_layer():
    """Leave the threshold as users have it, in place of the fixture in conftest.py."""


@pytest.fixture(autouse=True, params=_KERNELS)
def each_kernel(request, monkeypatch):
    monkeypatch.setattr(int8, "best_kernel", lambda: _KERNELS[request.param])
    torch.manual_seed(0)
    with torch.no_grad():
        yield


@pytest.mark.parametrize("bias", [True, False])
def test_a_layer_is_within_two_percent_of_fp32(bias):
    layer, inputs = nn.Linear(256, 300, bias), torch.randn(2, 5, 256)
    exact = layer(inputs)
    assert 0 < (reduced(layer, INT8)(inputs) - exact).norm() < 0.02 * exact.norm()


@pytest.mark.parametrize(
    ("rows", "inputs", "outputs"), [(0, 16, 8), (1, 16, 1), (7, 33, 301), (1031, 50, 3)]
)
def test_any_shape_and_layout_works(rows, inputs, outputs):
    layer, transposed = nn.Linear(inputs, outputs), torch.randn(inputs, rows).T
    found = int8.Int8Linear(layer)(transposed)
    torch.testing.assert_close(found, layer(transposed), atol=0.03, rtol=0)
    assert found.is_contiguous()


@pytest.mark.parametrize("rows", [1, 5, 320])
def test_the_largest_products_do_not_saturate(rows):
    layer, inputs = nn.Linear(512, 300), torch.randn(rows, 512).sign()
    layer.weight.sign_()
    torch.testing.assert_close(reduced(layer, INT8)(inputs), layer(inputs), atol=1e-3, rtol=0)


def test_a_row_does_not_depend_on_its_neighbours():
    layer, row = reduced(nn.Linear(256, 300), INT8), torch.randn(1, 256)
    neighbours = torch.cat([row, 1000 * torch.randn(3, 256), torch.zeros(1, 256)])
    torch.testing.assert_close(layer(neighbours)[:1], layer(row))
    assert layer(neighbours).isfinite().all()


def test_a_small_layer_beside_a_large_one_stays_exact():
    model, inputs = nn.Sequential(nn.Linear(128, 128), nn.Linear(128, 800)), torch.randn(3, 128)
    small, large = reduced(model, INT8)
    assert torch.equal(small(inputs), model[0](inputs))
    assert not torch.equal(large(inputs), model[1](inputs))


@pytest.mark.skipif(not int8.HAS_KERNELS, reason="needs AVX2")
def test_the_vnni_kernel_gives_the_portable_ones_products_where_none_can_saturate():
    weight, rows = torch.randn(300, 256), torch.randint(-127, 0, (5, 256), dtype=torch.int8)
    expected = int8.Kernel(*int8.quantized(weight))(rows)
    torch.testing.assert_close(int8._VNNIKernel(*int8.quantized(weight))(rows), expected)
