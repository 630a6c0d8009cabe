"""The random numbers behind a pack's masks, from which either back end drops the same units."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

LEVELS = 2**16
"""A unit is drawn from 16 random bits, so rates are multiples of 1 / LEVELS."""


class Levels(NamedTuple):
    """Member k scales unit u by `scale[k]` if `drawn[row[k], u] >= lowest_kept[k]`, else by 0."""

    drawn: Tensor
    """[R, units] in int16. Members with one seed share a row."""
    row: Tensor
    lowest_kept: Tensor
    scale: Tensor

    @staticmethod
    def draw(
        sources: Sequence[tuple[int, int]],
        units: int,
        rows: Sequence[int],
        rates: Sequence[float],
        device: torch.device,
    ) -> "Levels":
        """`sources` has each row's seed and count of units. Past that count a row is arbitrary."""
        drawn = torch.empty(len(sources), units, dtype=torch.int16, device=device)
        for (seed, count), row in zip(sources, drawn, strict=True):
            _fill(row[:count], seed)
        return Levels(drawn, *_by_member(tuple(rows), tuple(rates), device))

    def kept(self, units: int) -> Tensor:
        """[K, units], 1 or 0 in float32."""
        drawn, members = self.drawn[:, :units], len(self.row)
        drawn = drawn.expand(members, -1) if len(drawn) == 1 else drawn.index_select(0, self.row)
        return drawn.float().ge_(self.lowest_kept[:, None])


def _fill(levels: Tensor, seed: int) -> None:
    if levels.is_cpu:
        # Several times faster than torch's CPU generator.
        words = np.random.SFC64(seed).random_raw(-(-len(levels) // 4))
        levels.copy_(torch.from_numpy(words.view(np.int16)[: len(levels)]))
    else:
        generator = torch.Generator(levels.device).manual_seed(seed)
        levels.random_(-LEVELS // 2, LEVELS // 2, generator=generator)


@lru_cache(64)
def _by_member(
    rows: tuple[int, ...], rates: tuple[float, ...], device: torch.device
) -> tuple[Tensor, Tensor, Tensor]:
    """Kept from step to step, which spares a GPU three copies at each site."""
    dropped = [min(round(rate * LEVELS), LEVELS - 1) for rate in rates]
    lowest_kept, scale = (
        torch.tensor(column, dtype=torch.float32).to(device, non_blocking=True)
        for column in ([n - LEVELS // 2 for n in dropped], [LEVELS / (LEVELS - n) for n in dropped])
    )
    return torch.tensor(rows).to(device, non_blocking=True), lowest_kept, scale
