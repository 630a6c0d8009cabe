"""Dropout masks that depend only on a training's seed, the site and the step."""

import math
import zlib
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dropscout.models.dropout.kinds import DROP, Axes
from dropscout.models.dropout.levels import Levels
from dropscout.spaces.configuration import Configuration

MEASURE_EVERY, MEASURED_UNITS = 8, 2**17
"""Counting costs as much as drawing, so it is for the start of a mask at every eighth step."""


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
    def kinds(pack: Sequence["Masks"], site: str) -> set[str]:
        """Those that are active."""
        return {masks.configuration.kind(site) for masks in pack if masks.active(site)}

    @staticmethod
    def apply_together(pack: Sequence["Masks"], site: str, values: Tensor, axes: Axes) -> Tensor:
        """Each member's dropout on its part of [members, *axes.shape]."""
        if not (kinds := Masks.kinds(pack, site)):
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
        """[members, *shape]: what each would draw alone."""
        units = math.prod(shape)
        levels = Masks.draw_levels(pack, site, [units] * len(pack))
        return levels.kept(units).mul_(levels.scale[:, None]).view(len(pack), *shape)

    @staticmethod
    def draw_levels(pack: Sequence["Masks"], site: str, counts: Sequence[int]) -> Levels:
        """For `counts` units of each member. The operations do not grow in number with the pack."""
        sources: dict[tuple[int, int, int, int], int] = {}
        # A member that keeps every unit can read any row.
        rows = [0] * len(pack)
        for index, member in enumerate(pack):
            if member.active(site):
                draw = member._draws[site] = member._draws.get(site, -1) + 1
                source = member.seed, member.step, draw, counts[index]
                rows[index] = sources.setdefault(source, len(sources))
        seeds = [
            (derive_seed(seed, f"dropout {site} {draw}", step), count)
            for seed, step, draw, count in sources
        ]
        rates = [member.rates.get(site, 0) for member in pack]
        levels = Levels.draw(seeds, max(counts), rows, rates, pack[0]._device)
        if pack[0].step % MEASURE_EVERY == 1:
            Masks._measure(pack, site, levels, min(*counts, MEASURED_UNITS))
        return levels

    @staticmethod
    def _measure(pack: Sequence["Masks"], site: str, levels: Levels, units: int) -> None:
        kept = levels.kept(units).sum(1).double()
        counted = torch.stack([kept, torch.full_like(kept, units)], 1).unbind()
        active = [index for index, member in enumerate(pack) if member.active(site)]
        for index in active:
            if site not in pack[index].tallies:
                pack[index].tallies[site] = kept.new_zeros(2)
        tallies = [pack[index].tallies[site] for index in active]
        torch._foreach_add_(tallies, [counted[index] for index in active])

    def as_run(self) -> dict[str, Any]:
        """By site, the share of units that its masks really dropped."""
        counts = {site: tally.tolist() for site, tally in self.tallies.items()}
        return {
            site: {"measured_rate": 1 - kept / units, "units_measured": int(units)}
            for site, (kept, units) in counts.items()
        }
