"""How a study's trainings and time are divided between exploration and confirmation."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from dropscout.errors import InputError
from dropscout.search.proposals.history import History
from dropscout.search.proposals.scope import Scope
from dropscout.search.proposals.shares import BASELINE_SHARE
from dropscout.search.record import Training
from dropscout.spaces.dimensions import Range
from dropscout.spaces.sections import DEFAULT_BUDGET, MOST_TRAININGS, SearchSection

MOST_FINALISTS = 4
"""Of a confirmation of fixed size, the twin included."""
LEAST_SEEDS = 2
MOST_SCHEDULING_SECONDS = 1.0
CHOOSING_SECONDS = 3.0
"""The last picks of the race, and then the finalists, each wait for a model of all results."""
WIDE_RACE_FROM = 24
"""Trainings after which the race takes over from the default sampler, unless it still screens."""
ROUNDS_SHARE = 0.55
"""The most of a budget that is set aside for confirmation in rounds."""
RETUNING_SHARE = 0.15
"""The most of a budget that retunes twins, out of exploration's part."""


@dataclass(frozen=True)
class Confirmation:
    finalists: int
    seeds: int

    @property
    def cost(self) -> int:
        return self.finalists * self.seeds


class Budget:
    def __init__(self, scope: Scope, search: SearchSection, grid: bool) -> None:
        self._search = search
        self._size = scope.size()
        self.grid, self.is_given = grid, search.budget is not None
        self.is_chosen = self.is_given or search.time is not None
        """Whether the study sets a limit of its own, in trainings or in time."""
        self.seeds_are_fixed = "confirm_seeds" in search.model_fields_set
        self.in_rounds = scope.races and not self.seeds_are_fixed and bool(scope.factors)
        at_full_size = sum(scope.full_size.items() <= each.items() for each in scope.strata)
        tuned = scope.settings * at_full_size > 1
        self.fewest_finalists = 1 + len(scope.factors)
        self._needed = (
            self.fewest_finalists
            + (tuned and bool(scope.factors))
            + bool(scope.space.dropout.original)
        )
        """With a baseline apart from the twin, and the model's own placement."""
        distinct = (1 + scope.dropouts) * scope.settings * at_full_size
        self._most = int(min(max(MOST_FINALISTS, self._needed), distinct))

        if grid:
            _check_grid(scope, search.budget)
            self.enumerates = True
        elif self.in_rounds:
            affordable = (1 - ROUNDS_SHARE) * (search.budget or DEFAULT_BUDGET)
            self.enumerates = search.sampler == "auto" and self._size <= affordable
        elif search.budget is None:
            full = self._most * search.confirm_seeds
            self.enumerates = search.sampler == "auto" and self._size + full <= DEFAULT_BUDGET
        else:
            least = self.fewest_finalists * self._within(search.budget // 2).seeds
            self.enumerates = search.sampler == "auto" and self._size + least <= search.budget
        own_order = len(scope.strata) > 1 or search.baseline_first or len(scope.seeds) > 1
        self.races_widely = (
            scope.races and search.sampler == "auto" and not (self.enumerates or own_order)
        )
        """Whether the race may try new configurations, in the sampler's place."""
        screening = math.ceil(len(scope.screening) / (1 - BASELINE_SHARE))
        self.wide_race_from = max(WIDE_RACE_FROM, screening)

        self.trainings: float = math.inf
        """The limit on the whole study."""
        if search.budget is not None:
            self.trainings = search.budget
            needed = self._within(0).cost + (
                self._size if self.enumerates else self.fewest_finalists
            )
            if search.budget < needed and self._within(0).cost:
                raise InputError(
                    f"search.budget: {search.budget} trainings are too few to explore and then "
                    f"confirm on {search.confirm_seeds} seeds; give at least {needed:.0f}, "
                    "or lower search.confirm_seeds"
                )
        elif (scope.races or not self.enumerates) and search.time is None:
            exploring = round((1 - ROUNDS_SHARE) * DEFAULT_BUDGET)
            self.trainings = max(DEFAULT_BUDGET, self._within(0).cost + exploring)

        self.retuning = 0
        """The most trainings that retune twins."""
        if scope.races and not (self.enumerates or search.baseline_first):
            wanted = 2 * len(scope.nuisance) * len(scope.factors)
            self.retuning = int(min(wanted, RETUNING_SHARE * self.trainings))

    def confirmation(self, history: History) -> Confirmation:
        """It takes what an enumeration leaves, or else at most about half of the budget."""
        if self.in_rounds:
            room = min(ROUNDS_SHARE * self.trainings, MOST_TRAININGS)
            seeds = int(room / self.fewest_finalists)
            return Confirmation(self.fewest_finalists, seeds * (seeds >= LEAST_SEEDS))
        room = self.trainings - self._size if self.enumerates else self.trainings / 2
        return self._within(min(room, self.trainings - len(history.explorations)))

    def time_for(self, history: History, seconds_left: float, workers: int) -> int:
        """How many more trainings can explore and still leave time for confirmation."""
        complete = [t for t in history.explorations if t.state == "complete"]
        if not complete or self._search.time is None:
            # Sampled packs stay small until their cost is known.
            return (seconds_left > 0) * (MOST_TRAININGS if self.enumerates else workers)
        # A training's seconds omit its scheduling, which is most of a very short one's cost.
        pace = (self._search.time - seconds_left) * workers / len(history.explorations)
        each = max(_mean_seconds(complete), min(pace, MOST_SCHEDULING_SECONDS), 1e-3)
        # The best are often the largest models.
        best = sorted(complete, key=history.loss)[:MOST_FINALISTS]
        rounds = math.ceil(self.confirmation(history).cost / workers)
        confirming = 1.3 * max(each, _mean_seconds(best)) * rounds
        spare_seconds = CHOOSING_SECONDS + 0.02 * self._search.time
        set_aside = min(confirming + spare_seconds, self._search.time / 2)
        if history.latest_confirmations:
            # A restart can give back a little time, which must not reopen exploration.
            set_aside *= 2
        running = sum(t.state == "running" for t in history.explorations)
        spare = (
            math.floor((seconds_left - set_aside * bool(rounds)) / each) * workers - running // 2
        )
        return max(0, spare)

    def _within(self, room: float) -> Confirmation:
        """Fewer finalists come first, then fewer seeds unless the study names their number."""
        seeds = self._search.confirm_seeds
        if not seeds:
            return Confirmation(0, 0)
        cramped = not room or (self.seeds_are_fixed and self.is_given)
        fewest = self.fewest_finalists if cramped else min(self._needed, self._most)
        finalists = max(fewest, int(min(self._most, room / seeds)))
        if not self.seeds_are_fixed:
            seeds = int(min(seeds, room / finalists))
        return Confirmation(finalists, seeds) if seeds >= LEAST_SEEDS else Confirmation(0, 0)


def _mean_seconds(trainings: Sequence[Training]) -> float:
    return statistics.fmean(training.seconds for training in trainings)


def _check_grid(scope: Scope, budget: int | None) -> None:
    dimensions = {f"space.{key}": values for key, values in scope.space.params.items()}
    if scope.space.dropout.size() is None:
        dimensions["dropout.rates"] = scope.space.dropout.rates
    for key, values in dimensions.items():
        if isinstance(values, Range):
            raise InputError(f"{key}: a grid cannot cover a range; list values, or give a step")
    if scope.size() > MOST_TRAININGS:
        raise InputError(
            f"search.sampler: this grid has more than {MOST_TRAININGS:,} trainings; list fewer "
            'values or sites, use dropout.design = "single_sites", or choose another sampler'
        )
    if budget is not None and scope.size() > budget:
        raise InputError(
            f"search.budget: the grid has {scope.size():,.0f} trainings, more than {budget:,}; "
            "a grid needs no budget"
        )
