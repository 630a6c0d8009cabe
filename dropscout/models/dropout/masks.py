"""Dropout masks that depend only on a training's seed, the site and the step."""

import zlib
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dropscout.models.dropout.kinds import DROP, Axes
from dropscout.spaces.configuration import Configuration

LEVELS = 2**16
"""A unit is drawn from 16 random bits, so rates are multiples of 1 / LEVELS."""

MEASURE_EVERY = 8
"""Masks are counted at every eighth step, since counting costs as much as drawing."""


def derive_seed(seed: int, purpose: str, index: int = 0) -> int:
    """A seed for one purpose that is independent of those for any other."""
    entropy = [seed % 2**64, zlib.crc32(purpose.encode()), index]
    return int(np.random.SeedSequence(entropy).generate_state(1, np.uint64)[0] >> 1)


class Masks:
    """One training's dropout. Every site is off outside the loop's training steps."""

    def __init__(self, configuration: Configuration, seed: int, device: torch.device) -> None:
        self.configuration = configuration
        self.rates: Mapping[str, float] = {}
        """The active sites' rates at this step, after any schedule."""
        self.tallies: dict[str, Tensor] = {}
        """By site, the (units kept, units) of the masks that were counted."""
        self.seed = seed
        self._device = device
        self.step = 0
        self._draws: dict[str, int] = {}

    def start_step(self, step: int, rates: Mapping[str, float]) -> None:
        self.step, self.rates, self._draws = step, rates, {}

    def switch_off(self) -> None:
        self.rates = {}

    def active(self, site: str) -> bool:
        return self.rates.get(site, 0) > 0

    def apply(self, site: str, values: Tensor, axes: Axes | None = None) -> Tensor:
        """The site's kind of dropout, with a fresh mask."""
        if not self.active(site):
            return values
        drop = DROP[self.configuration.kind(site)]
        return drop(values, axes or Axes(values.shape), partial(self.draw, site))

    @staticmethod
    def apply_together(pack: Sequence["Masks"], site: str, values: Tensor, axes: Axes) -> Tensor:
        """Each member's dropout on its part of [members, *axes.shape]."""
        kinds = {masks.configuration.kind(site) for masks in pack if masks.active(site)}
        if not kinds:
            return values
        if len(kinds) == 1:
            return DROP[kinds.pop()](values, axes, partial(Masks.draw_together, pack, site))
        parts = zip(pack, values.unbind(), strict=True)
        return torch.stack([masks.apply(site, part, axes) for masks, part in parts])

    def draw(self, site: str, shape: Sequence[int]) -> Tensor:
        """A fresh mask for an active site: 0 where dropped, 1 / (1 - rate) elsewhere."""
        return Masks.draw_together([self], site, shape)[0]

    @staticmethod
    def draw_together(pack: Sequence["Masks"], site: str, shape: Sequence[int]) -> Tensor:
        """[members, *shape]: what each would draw alone. Sharing a seed, they share their bits."""
        masks = torch.empty(len(pack), *shape, device=pack[0]._device)
        bits: dict[tuple[int, int, int], Tensor] = {}
        for member, mask in zip(pack, masks, strict=True):
            if not member.active(site):
                mask.fill_(1)
                continue
            draw = member._draws[site] = member._draws.get(site, -1) + 1
            source = member.seed, member.step, draw
            if source not in bits:
                seed = derive_seed(member.seed, f"dropout {site} {draw}", member.step)
                bits[source] = _random_levels(seed, mask.numel(), mask.device).view(mask.shape)
            member._fill(mask, site, bits[source])
        return masks

    def as_run(self) -> dict[str, Any]:
        """By site, the share of units that its masks really dropped."""
        counts = {site: tally.tolist() for site, tally in self.tallies.items()}
        return {
            site: {"measured_rate": 1 - kept / units, "units_measured": int(units)}
            for site, (kept, units) in counts.items()
        }

    def _fill(self, mask: Tensor, site: str, levels: Tensor) -> None:
        dropped = min(round(self.rates[site] * LEVELS), LEVELS - 1)
        mask.copy_(levels).ge_(dropped - LEVELS // 2)
        if self.step % MEASURE_EVERY == 1:
            tally = self.tallies.setdefault(site, mask.new_zeros(2, dtype=torch.float64))
            tally[0] += mask.sum()
            tally[1] += mask.numel()
        mask.mul_(LEVELS / (LEVELS - dropped))


def _random_levels(seed: int, count: int, device: torch.device) -> Tensor:
    if device.type == "cpu":
        # Several times faster than torch's CPU generator.
        words = np.random.SFC64(seed).random_raw(-(-count // 4))
        return torch.from_numpy(words.view(np.int16)[:count])
    generator = torch.Generator(device).manual_seed(seed)
    half = LEVELS // 2
    return torch.randint(
        -half, half, (count,), generator=generator, dtype=torch.int16, device=device
    )
