"""How large trainings are beside each other, so that the time left is not a mere count."""

import math
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from dropscout.search.record import Training
from dropscout.spaces.configuration import Configuration
from dropscout.spaces.dimensions import Range, ends
from dropscout.spaces.space import Space

# Until trainings show otherwise, time is taken to grow with this power of a setting so named.
POWERS = {
    r"epochs|(^|max_|train_|total_)steps|train_size|layers|depth|blocks|folds": 1.0,
    r"hidden|width|d_model|n_embd|dim$|channels|units|filters": 1.5,
    r"batch": -0.5,
}
# That guess counts for so many trainings.
GUESS_WEIGHT = 0.1
MOST_LEVELS = 8

Level = tuple[str, int]
"""A key, and one of its values or a stretch of them."""


class Forecast:
    """A regression of log seconds on the settings' levels, shrunk towards the guess."""

    def __init__(self, space: Space, *, adaptive: bool) -> None:
        self._space, self._adaptive = space, adaptive
        self._values = {key: _representatives(space.params[key]) for key in space.varied_keys()}
        self._guess = {
            (key, index): _guessed_effect(key, value, values)
            for key, values in self._values.items()
            for index, value in enumerate(values)
        }
        self._effects: Mapping[Level, float] = self._guess
        self._levels: dict[Configuration, list[Level]] = {}
        self._fitted = 0

    def learn(self, trainings: Collection[Training]) -> None:
        timed = [t for t in trainings if t.state == "complete" and t.seconds > 0]
        if not self._guess or len(timed) <= 1.1 * self._fitted:
            return
        self._fitted = len(timed)
        held = [set(self._levels_of(t.configuration)) for t in timed]
        design = np.array([[level in levels for level in self._guess] for levels in held], float)
        guess = np.array(list(self._guess.values()))
        surprise = np.log([t.seconds for t in timed]) - design @ guess
        design -= design.mean(0)
        shift = np.linalg.solve(
            design.T @ design + GUESS_WEIGHT * np.eye(len(guess)), design.T @ surprise
        )
        self._effects = dict(zip(self._guess, guess + shift, strict=True))

    def size(self, configuration: Configuration) -> float:
        return math.exp(sum(self._effects[level] for level in self._levels_of(configuration)))

    def next_size(self, trainings: Sequence[Training], total: int) -> float:
        """The mean size of the trainings that have yet to start."""
        confirming = [t for t in trainings if t.stage == "confirm"]
        if confirming and trainings[-1].stage == "confirm":
            return sum(self.size(t.configuration) for t in confirming) / len(confirming)
        started = Counter(level for t in trainings for level in self._levels_of(t.configuration))
        size = 1.0
        for key, values in self._values.items():
            levels = [(key, index) for index in range(len(values))]
            # A sampler goes on much as it has, and a grid makes up what each level lacks.
            weights = [
                started[level] + 1 if self._adaptive else total / len(levels) - started[level]
                for level in levels
            ]
            factors = [math.exp(self._effects[level]) for level in levels]
            size *= float(np.average(factors, weights=np.maximum(weights, 1e-9)))
        return size

    def _levels_of(self, configuration: Configuration) -> list[Level]:
        if configuration not in self._levels:
            declared = self._space.declared(configuration)
            self._levels[configuration] = [
                (key, _nearest(declared[key], values)) for key, values in self._values.items()
            ]
        return self._levels[configuration]


def _representatives(dimension: Any) -> Sequence[Any]:
    if isinstance(dimension, Range):
        spaced: Any = np.geomspace if dimension.log else np.linspace
        return list(spaced(dimension.low, dimension.high, MOST_LEVELS // 2))
    values = ends(dimension)
    return values[:: math.ceil(len(values) / MOST_LEVELS)]


def _nearest(value: Any, values: Sequence[Any]) -> int:
    if value in values:
        return values.index(value)
    if all(map(_is_number, [value, *values])):
        return min(range(len(values)), key=lambda index: abs(values[index] - value))
    return 0


def _guessed_effect(key: str, value: Any, values: Sequence[Any]) -> float:
    if not all(_is_number(v) and v >= 0 for v in values) or max(values) < 1:
        return 0.0
    power = next((power for name, power in POWERS.items() if re.search(name, key.lower())), 0)
    # 0 stands for all the examples, or the full width.
    return power * math.log(value / max(values) if value else 2)


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)
