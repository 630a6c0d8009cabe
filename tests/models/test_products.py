"""Both libraries' routes against torch's own product, whichever this processor would take."""

import pytest
import torch
from torch.testing import assert_close

from dropscout.models import products


@pytest.fixture(params=[False, True], ids=["bmm", "oneDNN"], autouse=True)
def library(request, monkeypatch):
    if request.param and not torch.backends.mkldnn.is_available():
        pytest.skip("this torch has no oneDNN")
    monkeypatch.setattr(products, "onednn_is_faster", lambda: request.param)
    monkeypatch.setattr(products, "LEAST_MULTIPLICATIONS", 1)


@pytest.mark.parametrize("rows", [1, 40, 288, 301])
@pytest.mark.parametrize(("inputs", "outputs"), [(7, 20), (20, 7)])
@pytest.mark.parametrize("with_bias", [False, True])
def test_linear_equals_torch_in_value_and_gradient(rows, inputs, outputs, with_bias):
    torch.manual_seed(0)
    shapes = [(3, rows, inputs), (3, outputs, inputs), (3, outputs)][: 2 + with_bias]
    given = [torch.randn(shape, requires_grad=True) for shape in shapes]
    ours = products.linear(*given)
    plain = given[0] @ given[1].mT + (given[2][:, None] if with_bias else 0)
    upstream = torch.randn_like(plain)
    assert_close(ours, plain, rtol=1e-4, atol=1e-4)
    gradients = [torch.autograd.grad(result, given, upstream) for result in (ours, plain)]
    assert_close(*gradients, rtol=1e-4, atol=1e-4)


def test_views_are_read_with_their_strides():
    torch.manual_seed(0)
    rows, matrix = torch.randn(1, 300, 12).expand(2, -1, -1), torch.randn(2, 12, 18)[..., ::2]
    addend = torch.randn(2, 310, 9)[:, 10:]
    assert_close(products.product(rows, matrix, addend), rows @ matrix + addend)
