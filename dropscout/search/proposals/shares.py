"""Fair shares of sampling for the baseline, the original placement and each size."""

import math
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from dropscout.search.proposals.history import History
from dropscout.search.proposals.scope import Scope
from dropscout.spaces.configuration import NO_DROPOUT, Configuration, Params, Placement

# The least that each gets; the sampler places the rest.
BASELINE_SHARE = 0.2
DROPOUT_SHARE = 0.3
ORIGINAL_SHARE = 0.05
BASELINE_FIRST_SHARE = 0.4


@dataclass(frozen=True)
class Target:
    """The part of the space that the next configuration should come from."""

    params: Params
    choice: Placement | None = None
    needs_dropout: bool = False


class Shares:
    def __init__(self, scope: Scope, history: History, quota: int) -> None:
        """`quota` is the number of configurations that exploration will have in all."""
        self._scope = scope
        self._history = history
        self._quota = quota
        dropout = scope.space.dropout
        self._original = dropout.original_placement if dropout.baseline else None
        self._first: Configuration | None = None
        self._all: Counter[object] = Counter()
        self._baselines: Counter[object] = Counter()
        self._originals: Counter[object] = Counter()
        self.count(history.results)

    def count(self, configurations: Collection[Configuration]) -> None:
        stratum = self._scope.stratum
        self._first = self._first or next(iter(configurations), None)
        self._all.update(stratum(c.params) for c in configurations)
        self._baselines.update(stratum(c.params) for c in configurations if not c.dropout)
        if self._original:
            originals = (c for c in configurations if c.placement == self._original)
            self._originals.update(stratum(c.params) for c in originals)

    def targets(self) -> Iterator[Target]:
        """The most neglected first. Later ones serve when the earlier are exhausted."""
        return self._in_phases() if self._scope.baseline_first else self._together()

    def _together(self) -> Iterator[Target]:
        scope = self._scope
        if scope.races and self._first and self._all.total() == 1:
            # With its twin, it shows a guard at once whether a placement changes anything.
            yield Target(self._first.params, needs_dropout=True)
        for stratum in sorted(scope.strata, key=self._effort):
            key = scope.stratum(stratum)
            count, baselines = self._all[key], self._baselines[key]
            if (
                scope.space.dropout.baseline
                and baselines < scope.settings
                and baselines <= BASELINE_SHARE * count
            ):
                yield Target(stratum, NO_DROPOUT)
            if self._original and self._originals[key] < min(
                ORIGINAL_SHARE * count, scope.settings
            ):
                yield Target(stratum, self._original)
            if (row := count - baselines - self._originals[key]) < len(scope.screening):
                yield Target(stratum, scope.screening[row])
            if scope.dropouts and count - baselines <= DROPOUT_SHARE * count:
                yield Target(stratum, needs_dropout=True)
            yield Target(stratum)

    def _in_phases(self) -> Iterator[Target]:
        scope, history = self._scope, self._history
        per_stratum = math.ceil(self._quota / len(scope.strata))
        share = min(
            scope.settings, max(BASELINE_FIRST_SHARE * per_stratum, per_stratum - scope.dropouts)
        )
        for stratum in sorted(
            scope.strata, key=lambda stratum: self._baselines[scope.stratum(stratum)]
        ):
            if self._baselines[scope.stratum(stratum)] < share:
                yield Target(stratum, NO_DROPOUT)
        finished = sum(not configuration.dropout for configuration in history.losses)
        if history.tuning_baseline or finished < self._baselines.total():
            return
        for params in sorted(scope.winners(history), key=self._effort):
            if self._original and not self._originals[scope.stratum(params)]:
                yield Target(params, self._original)
            yield Target(params, needs_dropout=True)

    def _effort(self, params: Params) -> float:
        """The recommendation is made at full size, so that gets twice the attention."""
        is_full = self._scope.full_size.items() <= params.items()
        return self._all[self._scope.stratum(params)] / (1 + is_full)
