"""What exploration may train: the space, its axes and the `baseline_first` protocol."""

import dataclasses
import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence

from dropscout.analysis.statistics import margin_of
from dropscout.errors import InputError
from dropscout.search.proposals.history import History
from dropscout.search.proposals.screening import screening_design
from dropscout.spaces.configuration import NO_DROPOUT, Configuration, Params, Placement
from dropscout.spaces.dimensions import MOST_VALUES, Dimension, Range, distinct
from dropscout.spaces.factors import DROPOUT
from dropscout.spaces.sections import SearchSection
from dropscout.spaces.space import Space, combinations
from dropscout.spaces.values import cell
from dropscout.training.protocol import Metric

TRAIN_SIZE = "train_size"
HIDDEN_SIZE = "hidden_size"
EXPLORING_SEEDS = 8
"""One seed may favour a site, so exploration takes several in turn."""


class Scope:
    def __init__(self, space: Space, search: SearchSection, metric: Metric, grid: bool) -> None:
        self.space, self.metric, self.given_margin = space, metric, search.margin
        self.seeds = range(search.seed, search.seed + search.seeds)
        self.races = bool(search.confirm_seeds) and not grid
        """Whether exploration ends in a race."""
        self.rotates_seeds = self.races and "seeds" not in search.model_fields_set
        self.baseline_first = search.baseline_first
        self._inside: dict[str, bool] = {}
        self._listed = dataclasses.replace(
            space, params={key: _listed(values) for key, values in space.params.items()}
        )

        sizes = in_order(TRAIN_SIZE, space.params.get(TRAIN_SIZE, ()))
        if isinstance(sizes, Range):
            raise InputError(f"space.{TRAIN_SIZE}: sizes are compared, not optimised; list them")
        axes = {TRAIN_SIZE: sizes[::-1]} if len(sizes) > 1 else {}
        self.full_size: Params = {key: values[0] for key, values in axes.items()}
        """Where finalists are confirmed. Empty unless `train_size` varies."""
        hidden = space.params.get(HIDDEN_SIZE)
        if self.baseline_first and isinstance(hidden, tuple):
            axes[HIDDEN_SIZE] = hidden
        self._axes = tuple(axes)
        self.strata: list[Params] = list(combinations(axes))
        """The combinations of the keys that are compared, not optimised; full size first."""

        params, choices = self._listed.param_count(), space.dropout.size()
        if params is not None and params <= MOST_VALUES:
            # Different values can train the same, such as a learning rate and its default.
            params = len(set(self.configurations({}, NO_DROPOUT)))
        if choices is not None:
            # Counts must fit a float; no study gets near this many.
            choices = min(choices, 10**100)
        self.settings = math.inf if params is None else params // len(self.strata)
        """The number of combinations of the other keys."""
        self.dropouts = math.inf if choices is None else choices - space.dropout.baseline
        """The number of choices of dropout, other than none."""
        screens = self.races and search.sampler == "auto" and not self.baseline_first
        self.screening = screening_design(space.dropout, search.seed) if screens else []
        self.factors = ((DROPOUT,) if self.dropouts else ()) + space.ablated
        compared = {*axes, *(factor.name for factor in space.ablated)}
        self.nuisance = [key for key in space.varied_keys() if key not in compared]
        """The keys that are tuned for both sides of each factor."""

    def margin(self, score: float) -> float:
        return margin_of(self.given_margin, self.metric.name, score)

    def seed_for(self, members: Sequence[Configuration], history: History) -> int:
        """The least used of the exploring seeds that none of `members` has had.

        A study's first two trainings share one, so that a guard can compare them.
        """
        had = {t.seed for member in members for t in history.results.get(member, ())}
        if not had and (not self.rotates_seeds or len(history.explorations) < 2):
            return self.seeds[0]
        unused = (seed for seed in itertools.count(self.seeds[0]) if seed not in had)
        uses = Counter(training.seed for training in history.explorations)
        return min(
            itertools.islice(unused, max(1, EXPLORING_SEEDS - len(had))), key=uses.__getitem__
        )

    def contains(self, configuration: Configuration) -> bool:
        if (key := configuration.key) not in self._inside:
            self._inside[key] = configuration in self.space
        return self._inside[key]

    def size(self) -> float:
        """The trainings that a full enumeration takes; infinite with a range."""
        if self.baseline_first:
            per_stratum = self.settings + self.dropouts
        else:
            per_stratum = self.settings * (self.dropouts + self.space.dropout.baseline)
        return per_stratum * len(self.strata) * len(self.seeds)

    def remaining(self, history: History) -> float:
        """The part of `size` that is not on record."""
        if math.isinf(self.size()):
            return math.inf
        winners = self.winners(history) if self.baseline_first else None
        return self.size() - sum(
            min(len(trainings), 1)
            if self.rotates_seeds
            else sum(t.seed in self.seeds for t in trainings)
            for configuration, trainings in history.results.items()
            if winners is None or not configuration.dropout or configuration.params in winners
        )

    def stratum(self, params: Params) -> tuple[object, ...]:
        return tuple(cell(params.get(key)) for key in self._axes)

    def winners(self, history: History) -> list[Params]:
        """The settings of the best no-dropout configuration in each stratum that has a result."""
        best: dict[tuple[object, ...], Params] = {}
        for baseline in (c for c in history.ranked if not c.dropout):
            best.setdefault(self.stratum(baseline.params), baseline.params)
        return [best[stratum] for stratum in map(self.stratum, self.strata) if stratum in best]

    def configurations(
        self, params: Params, choice: Placement | None = None
    ) -> Iterator[Configuration]:
        """Every listed configuration that has `params`, and the dropout of `choice` if given."""
        free = {key: values for key, values in self._listed.params.items() if key not in params}
        for setting in combinations(free):
            for dropout in self.space.dropout.choices() if choice is None else [choice]:
                yield self.space.configuration(dropout, {**setting, **params})


def _listed(values: Dimension) -> Dimension:
    """A short range of whole numbers can be exhausted, as a list can."""
    if isinstance(values, Range) and values.integer and values.high - values.low < MOST_VALUES:
        return distinct([*range(int(values.low), int(values.high) + 1), *values.control])
    return values


def in_order(key: str, values: Dimension) -> Dimension:
    """Listed numbers from small to large. A `train_size` of 0 is all the data."""
    if isinstance(values, Range) or not all(isinstance(v, int | float) for v in values):
        return values
    return tuple(sorted(values, key=lambda value: (key == TRAIN_SIZE and not value, value)))


def has_params(configuration: Configuration, params: Params) -> bool:
    return params.items() <= configuration.params.items()
