import pytest
import torch
import torch.nn.functional as F

from dropscout.models.diin.convolution import winograd


@pytest.mark.parametrize("side", [1, 4, 6, 13])
def test_winograd_equals_a_direct_convolution_to_single_precision(side):
    random = torch.Generator().manual_seed(0)
    kernel = torch.randn(7, 64, 3, 3, generator=random) / 24
    maps = torch.randn(2, side, side, 64, generator=random)
    expected = F.conv2d(maps.permute(0, 3, 1, 2), kernel, padding=1).permute(0, 2, 3, 1)
    torch.testing.assert_close(winograd(kernel)(maps), expected, rtol=0, atol=3e-5)


def test_training_can_follow_an_evaluation():
    kernel = torch.ones(1, 1, 3, 3, dtype=torch.bfloat16, requires_grad=True)
    maps = torch.ones(1, 1, 1, 1, dtype=torch.bfloat16)
    # No other test uses this type, so its transforms are first made here.
    with torch.inference_mode():
        winograd(kernel)(maps)
    winograd(kernel)(maps).backward()
    assert kernel.grad[0, 0, 1, 1].item() == pytest.approx(1, abs=0.1)
