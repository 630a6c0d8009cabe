"""Splits a known list of trainings into packs that keep every worker busy to the end."""

import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from dropscout.search.proposals.history import History, Pair
from dropscout.spaces.configuration import Configuration
from dropscout.training.protocol import Pack

# Balance matters only near the end of a list, so a long one is not read to its end.
LOOK_AHEAD = 2048
LEAST_UPDATES = 12
"""A search that learns sees results at least this often."""
WIDEST_WHILE_LEARNING = 16
LEAST_PACKS = 8
"""Members of a pack share a shape, so few packs would try few shapes."""


@dataclass(frozen=True)
class Packer:
    key: Callable[[Configuration], Hashable | None]
    size: Callable[[Configuration], int]
    workers: int
    mixes_seeds: bool = False

    def limit(self, configuration: Configuration) -> int:
        return 1 if self.key(configuration) is None else max(1, self.size(configuration))

    def width(self, quota: int, left: int, *, learning: bool) -> int:
        """The most members for a pack of a search with `left` of its `quota` still to start."""
        widest = quota // LEAST_PACKS
        if learning:
            widest = min(quota // (LEAST_UPDATES * self.workers), WIDEST_WHILE_LEARNING)
        return max(1, min(widest, math.ceil(left / self.workers)))

    def gather(
        self,
        picks: Iterator[Configuration],
        widest: int,
        seed_for: Callable[[Sequence[Configuration]], int],
    ) -> Pack | None:
        """The first pick, with those of the next few that can share its pack."""
        if (first := next(picks, None)) is None:
            return None
        room = min(widest, self.limit(first)) - 1
        mates = (c for c in itertools.islice(picks, 3 * room) if self.key(c) == self.key(first))
        members = tuple(dict.fromkeys([first, *itertools.islice(mates, room)]))
        return Pack(members, seed_for(members))

    def next_pack(
        self, wanted: Sequence[Pair], history: History, most: float = math.inf
    ) -> Pack | None:
        """The next pack of those `wanted` that are not on record, of which `most` may still run.

        It depends on which trainings are on record and not on their states, so not on timing.
        """
        packs = history.packs
        missing = (pair for pair in wanted if pair not in packs)
        groups = self._groups(itertools.islice(missing, int(max(0, min(most, LOOK_AHEAD)))))
        if not groups:
            return None
        counts = [math.ceil(len(group) / self.limit(group[0][0])) for group in groups]
        started = len({packs.get(pair) for pair in wanted} - {None})
        for _ in range(-(started + sum(counts)) % self.workers):
            # On a tie the last group is split, so that the small packs come at the end.
            widest = max(range(len(groups)), key=lambda i: (len(groups[i]) / counts[i], i))
            counts[widest] += 1
        return Pack.of(groups[0][: math.ceil(len(groups[0]) / counts[0])])

    def _groups(self, pairs: Iterable[Pair]) -> list[list[Pair]]:
        groups: dict[Hashable, list[Pair]] = {}
        for configuration, seed in pairs:
            key = self.key(configuration)
            mixes = self.mixes_seeds and key is not None
            groups.setdefault((None if mixes else seed, key), []).append((configuration, seed))
        return list(groups.values())
