"""Splits a known list of trainings into packs that keep every worker busy to the end."""

import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass

from dropscout.search.proposals.history import History, Pair
from dropscout.spaces.configuration import Configuration
from dropscout.training.protocol import Pack

# Balance matters only near the end of a list, so a long one is not read to its end.
LOOK_AHEAD = 2048


@dataclass(frozen=True)
class Packer:
    key: Callable[[Configuration], Hashable | None]
    size: Callable[[Configuration], int]
    workers: int

    def limit(self, configuration: Configuration) -> int:
        return 1 if self.key(configuration) is None else max(1, self.size(configuration))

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
        counts = [math.ceil(len(g.members) / self.limit(g.members[0])) for g in groups]
        started = len({packs.get(pair) for pair in wanted} - {None})
        for _ in range(-(started + sum(counts)) % self.workers):
            # On a tie the last group is split, so that the small packs come at the end.
            widest = max(range(len(groups)), key=lambda i: (len(groups[i].members) / counts[i], i))
            counts[widest] += 1
        first = groups[0]
        return Pack(first.members[: math.ceil(len(first.members) / counts[0])], first.seed)

    def _groups(self, pairs: Iterable[Pair]) -> list[Pack]:
        groups: dict[tuple[int, Hashable], list[Configuration]] = {}
        for configuration, seed in pairs:
            groups.setdefault((seed, self.key(configuration)), []).append(configuration)
        return [Pack(tuple(members), seed) for (seed, _), members in groups.items()]
