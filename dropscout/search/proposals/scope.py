"""What exploration may train: the space, its axes and the `baseline_first` protocol."""

import dataclasses
import math
from collections.abc import Iterator

from dropscout.errors import InputError
from dropscout.search.proposals.history import History
from dropscout.spaces.configuration import NO_DROPOUT, Configuration, Params, Placement
from dropscout.spaces.dimensions import MOST_VALUES, Dimension, Range
from dropscout.spaces.sections import SearchSection
from dropscout.spaces.space import Space, combinations

TRAIN_SIZE = "train_size"
HIDDEN_SIZE = "hidden_size"


class Scope:
    def __init__(self, space: Space, search: SearchSection) -> None:
        self.space = space
        self.seeds = range(search.seed, search.seed + search.seeds)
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
            training.seed in self.seeds
            for configuration, trainings in history.results.items()
            if winners is None or not configuration.dropout or configuration.params in winners
            for training in trainings
        )

    def stratum(self, params: Params) -> tuple[object, ...]:
        return tuple(params[key] for key in self._axes)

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
        return tuple(range(int(values.low), int(values.high) + 1))
    return values


def in_order(key: str, values: Dimension) -> Dimension:
    """Listed numbers from small to large. A `train_size` of 0 is all the data."""
    if isinstance(values, Range) or any(isinstance(value, str) for value in values):
        return values
    return tuple(sorted(values, key=lambda value: (key == TRAIN_SIZE and not value, value)))


def has_params(configuration: Configuration, params: Params) -> bool:
    return params.items() <= configuration.params.items()
