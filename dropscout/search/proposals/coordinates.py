"""Configurations as points: one number for each decision, which samplers can work on."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from dropscout.search.proposals.scope import in_order
from dropscout.spaces.configuration import (
    NO_DROPOUT,
    STANDARD,
    Configuration,
    Params,
    Placement,
)
from dropscout.spaces.dimensions import Dimension, Range, ends
from dropscout.spaces.factors import Factor
from dropscout.spaces.space import Space
from dropscout.spaces.values import Value, is_number

Array = NDArray[np.float64]
Pins = Mapping[int, float]
"""Coordinates that are held fixed, by position."""
CONTROL_SHARE = 0.25
"""The first part of a range's coordinate stands for its control, if it has one."""
MOST_INDICATORS = 32
"""A longer list of names gets a single feature, as if it were ordered."""


@dataclass(frozen=True)
class Coordinate:
    """The index of a listed value, or a position from 0 to 1 in a range."""

    name: str
    values: Dimension

    @cached_property
    def count(self) -> int:
        """0 for a range."""
        return 0 if isinstance(self.values, Range) else len(self.values)

    @cached_property
    def ordered(self) -> bool:
        return isinstance(self.values, Range) or all(map(is_number, self.values))

    @property
    def distribution(self) -> BaseDistribution:
        if not self.count:
            return FloatDistribution(0, 1)
        if self.ordered:
            return IntDistribution(0, self.count - 1)
        return CategoricalDistribution(range(self.count))

    def value(self, number: float, digits: int) -> Any:
        span = self.values
        if not isinstance(span, Range):
            return span[int(number)]
        if span.control and number < CONTROL_SHARE:
            return span.control[0]
        low, high = self._ends(span)
        value = low + float(number) * (high - low)
        value = math.exp(value) if span.log else value
        if value:
            # A narrow range needs more digits than its values alone suggest.
            magnitude = math.floor(math.log10(min(abs(value), span.high - span.low)))
            value = round(value, min(digits - 1 - magnitude, 0 if span.integer else 400))
        value = min(max(value, span.low), span.high)
        return round(value) if span.integer else float(value)

    def number(self, value: Value) -> float:
        """A value that is not offered, such as the rate of a site that is off, gets a stand-in."""
        span = self.values
        if not isinstance(span, Range):
            return span.index(value) if value in span else (len(span) - 1) // 2
        if value in span.control:
            return CONTROL_SHARE / 2
        if not is_number(value) or value not in span:
            return 0.5
        (low, high), floor = self._ends(span), CONTROL_SHARE * bool(span.control)
        return min(max(((math.log(value) if span.log else value) - low) / (high - low), floor), 1)

    def numeric_values(self, numbers: Array) -> Array:
        if not isinstance(self.values, Range):
            return np.asarray(np.take(self.values, numbers.astype(int)), float)
        low, high = self._ends(self.values)
        values = low + numbers * (high - low)
        return np.exp(values) if self.values.log else values

    def features(self, numbers: Array) -> list[Array]:
        if isinstance(self.values, Range):
            if not self.values.control:
                return [numbers]
            within = (numbers - CONTROL_SHARE) / (1 - CONTROL_SHARE)
            return [within.clip(0), (within >= 0) / 2]
        if 2 < self.count <= MOST_INDICATORS and not self.ordered:
            return [(numbers == index) / math.sqrt(2) for index in range(self.count)]
        return [numbers / (self.count - 1)] if self.count > 1 else []

    def from_unit(self, unit: Array) -> Array:
        unit = unit.clip(0, 1)
        return np.minimum(np.floor(unit * self.count), self.count - 1) if self.count else unit

    @staticmethod
    def _ends(span: Range) -> tuple[float, float]:
        # Each whole number gets a share of the range, the two ends included.
        pad = 0.499 * span.integer
        low, high = span.low - pad, span.high + pad
        low, high = (math.log(low), math.log(high)) if span.log else (low, high)
        return low - (high - low) * bool(span.control) * CONTROL_SHARE / (1 - CONTROL_SHARE), high


class Encoding:
    def __init__(self, space: Space) -> None:
        self.space = space
        dropout = space.dropout
        self._fixed = list(dict.fromkeys(dropout.fixed_choices()))
        self._subsets = dropout.placements is None
        self._listed = [()] * dropout.baseline + list(dropout.placements or ())
        if self._subsets:
            self._listed = [dropout.sites]
        self._sites = list(dict.fromkeys([*dropout.sites, *dropout.used_sites()]))
        self.coordinates: list[Coordinate] = []
        self._params = {
            key: self._add(key, in_order(key, values)) for key, values in space.params.items()
        }
        options = len(self._listed) + len(self._fixed)
        self._placement = self._add("dropout.placement", tuple(map(str, range(options))))
        self._switches: dict[str, int] = {}
        rates = dropout.rates
        if self._subsets and dropout.per_site and not isinstance(rates, Range):
            # One ordered coordinate a site, from off upwards, suits every sampler best.
            rates = (0.0, *rates)
        elif self._subsets:
            self._switches = {s: self._add(f"dropout.on.{s}", (False, True)) for s in dropout.sites}
        if dropout.per_site:
            self._rates = {s: self._add(f"dropout.rate.{s}", rates) for s in dropout.sites}
        else:
            self._rates = dict.fromkeys(dropout.sites, self._add("dropout.rate", rates))
        self._kinds = {s: self._add(f"kind.{s}", dropout.kinds[s]) for s in dropout.sites}
        self.varying = [i for i, c in enumerate(self.coordinates) if c.count != 1]
        self._points: dict[Configuration, Array] = {}
        self._positions = {self.coordinates[position].name: position for position in self.varying}
        self.distributions = {
            n: self.coordinates[p].distribution for n, p in self._positions.items()
        }
        """The varying coordinates, as Optuna's samplers see them."""

    def position(self, key: str) -> int:
        return self._params[key]

    def as_params(self, numbers: Pins) -> dict[str, float]:
        return {
            name: (int if self.coordinates[position].count else float)(numbers[position])
            for name, position in self._positions.items()
            if position in numbers
        }

    def from_params(self, params: Mapping[str, float]) -> Pins:
        return {self._positions[name]: number for name, number in params.items()}

    def point(self, params: Mapping[str, float]) -> Array:
        numbers = self.from_params(params)
        return np.array([numbers.get(position, 0) for position in range(len(self))], float)

    def decode(self, point: Array, digits: int = 3) -> Configuration:
        def value(position: int) -> Any:
            return self.coordinates[position].value(point[position], digits)

        params = {key: value(position) for key, position in self._params.items()}
        option = int(point[self._placement])
        if option >= len(self._listed):
            return self.space.configuration(self._fixed[option - len(self._listed)], params)
        sites = [s for s in self._listed[option] if not self._switches or point[self._switches[s]]]
        rates = {site: float(value(self._rates[site])) for site in sites}
        kinds = {site: str(value(self._kinds[site])) for site in sites}
        return self.space.configuration(Placement(rates, kinds), params)

    def encode(self, configuration: Configuration) -> Array:
        if configuration not in self._points:
            pins = self.pins(self.space.declared(configuration), configuration.placement)
            self._points[configuration] = np.array(
                [pins.get(i, 0) for i in range(len(self))], float
            )
        return self._points[configuration]

    def pins(self, params: Params, choice: Placement | None) -> dict[int, float]:
        """The coordinates that give `params` and, unless it is None, the dropout of `choice`."""
        values = {position: params[key] for key, position in self._params.items() if key in params}
        if choice is not None:
            active = choice.dropout
            if choice in self._fixed:
                option = len(self._listed) + self._fixed.index(choice)
            else:
                option = 0 if self._subsets else list(map(set, self._listed)).index(set(active))
            values[self._placement] = str(option)
            values |= dict.fromkeys(self._rates.values(), 0.0)
            values |= {self._rates[site]: active[site] for site in self._rates if site in active}
            values |= {position: site in active for site, position in self._switches.items()}
            values |= {position: choice.kind(site) for site, position in self._kinds.items()}
        return {position: self.coordinates[position].number(v) for position, v in values.items()}

    def twins(self, points: Array, factor: Factor) -> Array:
        """Each point without `factor`."""
        pins = (
            self.pins({}, NO_DROPOUT)
            if factor.is_dropout
            else self.pins({factor.name: factor.control}, None)
        )
        twins = points.copy()
        twins[:, list(pins)] = list(pins.values())
        return twins

    def having(self, points: Array, factor: Factor) -> NDArray[np.bool_]:
        if factor.is_dropout:
            return np.asarray(self.rates(points).any(axis=1))
        coordinate = self.coordinates[position := self._params[factor.name]]
        if not coordinate.count:
            return points[:, position] >= CONTROL_SHARE
        return np.asarray(points[:, position] != coordinate.number(factor.control))

    def random(self, rng: np.random.Generator, count: int) -> Array:
        points = self._from_unit(rng.random((count, len(self))))
        if self._subsets:
            # A coin for each site would never try the sparse placements, which often win.
            sites = len(self._rates)
            sizes = np.floor((sites + 1) ** rng.random((count, 1)))
            active = rng.random((count, sites)).argsort(axis=1) < sizes
            columns = list((self._switches or self._rates).values())
            levels = self.coordinates[columns[0]].count
            points[:, columns] = active * rng.integers(1, levels, (count, sites))
            points[:, self._placement] *= rng.random(count) < 0.3
        return points

    def neighbours(self, rng: np.random.Generator, points: Array, free: list[int]) -> Array:
        """Each point with one or a few of its `free` coordinates changed."""
        if not free:
            return points.copy()
        counts = np.array([coordinate.count for coordinate in self.coordinates])
        ordered = np.array([coordinate.ordered for coordinate in self.coordinates])
        unit = np.where(counts, (points + 0.5) / np.maximum(counts, 1), points)
        steps = rng.normal(size=points.shape) * rng.choice([0.03, 0.1, 0.3], points.shape)
        stepped = self._from_unit(unit + steps + np.sign(steps) * (counts > 0) / (counts + 0.5))
        other = (points + rng.integers(1, np.maximum(counts, 2), points.shape)) % counts.clip(1)
        changed = np.zeros(points.shape, bool)
        changed[:, free] = rng.random((len(points), len(free))) < 0.7 / len(free)
        changed[np.arange(len(points)), rng.choice(free, len(points))] = True
        return np.where(changed, np.where(ordered, stepped, other), points)

    def rates(self, points: Array) -> Array:
        """[points, sites]."""
        options = [dict.fromkeys(sites, 1.0) for sites in self._listed]
        options += [dict(choice.dropout) for choice in self._fixed]
        table = np.array([[option.get(site, 0.0) for site in self._sites] for option in options])
        option = points[:, self._placement].astype(int)
        rates: Array = table[option]
        searched = option < len(self._listed)
        for column, (site, position) in enumerate(self._rates.items()):
            rate = self.coordinates[position].numeric_values(points[:, position])
            on = points[:, self._switches[site]] if self._switches else 1
            rates[:, column] *= np.where(searched, rate * on, 1)
        return rates

    def features(self, points: Array) -> Array:
        """[points, features], about 0 to 1. Points that train the same get the same features."""
        rates = self.rates(points) / self._highest_rate
        columns = list(rates.T)
        if len(self._sites) > 2:
            # How much dropout there is in all carries over between placements.
            columns.append(np.sqrt(rates.mean(axis=1)))
        applies = self._applies(points)
        for key, position in self._params.items():
            own = self.coordinates[position].features(points[:, position])
            columns += [np.where(applies[key], f, 0.5) for f in own] if key in applies else own
        for column, (site, position) in enumerate(self._kinds.items()):
            kinds = self.space.dropout.kinds[site]
            columns += [
                (points[:, position] == index) * rates[:, column] / 2
                for index, kind in enumerate(kinds)
                if kind != STANDARD and len(kinds) > 1
            ]
        return np.column_stack(columns or [np.zeros(len(points))])

    def __len__(self) -> int:
        return len(self.coordinates)

    @cached_property
    def _highest_rate(self) -> float:
        rates = self.space.dropout.rates
        highest = rates.high if isinstance(rates, Range) else max(map(float, rates))
        return max([highest, *(rate for c in self._fixed for rate in c.dropout.values())])

    def _applies(self, points: Array) -> dict[str, NDArray[np.bool_]]:
        """For each key with a condition, the points that meet it."""
        applies: dict[str, NDArray[np.bool_]] = {}
        for key, parents in self.space.conditions.items():
            applies[key] = np.ones(len(points), bool)
            for parent, values in parents.items():
                position = self._params[parent]
                numbers = list(map(self.coordinates[position].number, ends(values)))
                applies[key] &= np.isin(points[:, position], numbers) & applies.get(parent, True)
        return applies

    def _add(self, name: str, values: Dimension) -> int:
        self.coordinates.append(Coordinate(name, values))
        return len(self.coordinates) - 1

    def _from_unit(self, unit: Array) -> Array:
        return np.column_stack([c.from_unit(unit[:, i]) for i, c in enumerate(self.coordinates)])
