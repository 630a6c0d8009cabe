"""Both libraries' routes against torch's own product, whichever this processor would take."""

from types import SimpleNamespace

import pytest
import torch
from torch.testing import assert_close

from dropscout.models.ops import onednn, products


@pytest.fixture(params=[False, True], ids=["bmm", "oneDNN"], autouse=True)
def library(request, monkeypatch):
    if request.param and not torch.backends.mkldnn.is_available():
        pytest.skip("this torch has no oneDNN")
    monkeypatch.setattr(onednn, "is_faster", lambda: request.param)
    monkeypatch.setattr(products, "LEAST_MULTIPLICATIONS", 1)
    # Uncached, so that no test sees another's answer.
    monkeypatch.setattr(onednn, "is_available", onednn.is_available.__wrapped__)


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


def test_the_private_operator_is_called_only_where_it_is_faster(monkeypatch):
    calls, multiply = [], onednn.multiply
    monkeypatch.setattr(onednn, "multiply", lambda *pair: calls.append(pair) or multiply(*pair))
    products.product(torch.ones(1, 5, 3), torch.ones(1, 3, 4))
    assert [left.shape for left, _ in calls[-1:]] == [(5, 3)] * onednn.is_faster()


@pytest.mark.parametrize(
    "operator",
    [None, torch.ops.aten.mm, SimpleNamespace(default=lambda left, right, *_: left @ right)],
    ids=["removed", "other arguments", "other meaning"],
)
def test_products_fall_back_if_torch_changes_its_private_operator(operator, monkeypatch):
    operators = {"_linear_pointwise": operator} if operator else {}
    monkeypatch.setattr(torch.ops, "mkldnn", SimpleNamespace(**operators))
    rows, matrix = torch.randn(2, 40, 7), torch.randn(2, 7, 9)
    assert torch.equal(products.product(rows, matrix), torch.bmm(rows, matrix))
