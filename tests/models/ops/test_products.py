"""Both libraries' routes against torch's own product, whichever this processor would take."""

import pytest
import torch
from torch.testing import assert_close

from dropscout.models.ops import onednn, products

pytestmark = pytest.mark.usefixtures("each_cpu_library")


@pytest.mark.parametrize("rows", [1, 301])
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
    assert_close(products.product(rows, matrix), rows @ matrix)


@pytest.mark.parametrize("shape", [(16, 2, 101, 200), (16, 101, 736, 200), (1, 512, 300, 1200)])
def test_no_factor_is_rounded_and_torchs_setting_is_put_back(shape):
    groups, rows, inner, columns = shape
    left, right = torch.randn(groups, rows, inner), torch.randn(groups, inner, columns)
    before = torch.backends.mkldnn.matmul.fp32_precision
    exact = left.double() @ right.double()
    assert (products.product(left, right) - exact).norm() < 1e-6 * exact.norm()
    assert torch.backends.mkldnn.matmul.fp32_precision == before


def test_products_avoid_a_onednn_that_rounds(monkeypatch):
    monkeypatch.setattr(onednn, "multiply", lambda a, b: (a.bfloat16() @ b.bfloat16()).float())
    monkeypatch.setattr(onednn, "is_exact", onednn.is_exact.__wrapped__)
    rows, matrix = torch.randn(2, 40, 7), torch.randn(2, 7, 9)
    assert torch.equal(products.product(rows, matrix), torch.bmm(rows, matrix))


def test_padding_leaves_few_sizes_and_adds_little():
    sizes = {rows: products.padded(rows, torch.device("cpu")) for rows in range(1, 4097)}
    assert all(rows <= size <= max(rows + 1, rows * 17 / 16) for rows, size in sizes.items())
    assert len(set(sizes.values())) == (128 if onednn.is_faster() else 4096)
