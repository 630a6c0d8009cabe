"""3 x 3 convolutions of [pairs, side, side, channels] maps, with zero padding."""

import functools
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from dropscout.models.ops import linear

Convolution = Callable[[Tensor], Tensor]

TILE = 4
PATCH = TILE + 2
WINOGRAD_CHANNELS = 64
"""With fewer channels on either side, Winograd's transforms cost more than they save."""


def convolution(kernel: Tensor) -> Convolution:
    """The fastest way to apply a kernel of [outputs, inputs, 3, 3] on its device."""
    if kernel.is_cpu and min(kernel.shape[:2]) >= WINOGRAD_CHANNELS:
        return winograd(kernel)
    kernel = kernel.contiguous(memory_format=torch.channels_last)
    return lambda maps: F.conv2d(maps.permute(0, 3, 1, 2), kernel, padding=1).permute(0, 2, 3, 1)


def winograd(kernel: Tensor) -> Convolution:
    """F(4 x 4, 3 x 3) of Lavin and Gray (2016): 36 products per 4 x 4 tile in place of 144."""
    from_kernel, from_patch, to_tile = _transforms(kernel.dtype)
    outputs, inputs = kernel.shape[:2]
    spectrum = (from_kernel @ kernel.permute(2, 3, 0, 1).reshape(9, -1)).view(-1, outputs, inputs)

    def convolve(maps: Tensor) -> Tensor:
        pairs, side = maps.shape[:2]
        tiles = -(-side // TILE)
        after = tiles * TILE + 1 - side
        padded = F.pad(maps, (0, 0, 1, after, 1, after))
        pixels = torch.arange(padded.numel() // inputs).view(padded.shape[:3])
        pixels = pixels.unfold(1, PATCH, TILE).unfold(2, PATCH, TILE).permute(3, 4, 0, 1, 2)
        patches = padded.view(-1, inputs).index_select(0, pixels.flatten()).view(PATCH**2, -1)
        products = linear((from_patch @ patches).view(PATCH**2, -1, inputs), spectrum)
        result = (to_tile @ products.flatten(1)).view(TILE, TILE, pairs, tiles, tiles, outputs)
        result = result.permute(2, 3, 0, 4, 1, 5).reshape(pairs, tiles * TILE, -1, outputs)
        return result[:, :side, :side] if side % TILE else result

    return convolve


@functools.cache
@torch.inference_mode(False)  # Cached during an evaluation, they must still serve training.
def _transforms(dtype: torch.dtype) -> tuple[Tensor, ...]:
    """Toom-Cook's matrices for both axes at once. These points round less than the usual ones."""
    points = torch.tensor([0, 1, -1, 0.5, -2], dtype=torch.float64)

    def evaluation(terms: int) -> Tensor:
        at_infinity = torch.eye(terms, dtype=torch.float64)[-1:]
        return torch.cat([torch.vander(points, terms, increasing=True), at_infinity])

    one_axis = evaluation(3), evaluation(PATCH).inverse().T, evaluation(TILE).T
    return tuple(torch.kron(m.contiguous(), m.contiguous()).to(dtype) for m in one_axis)
