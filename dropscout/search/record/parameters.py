"""Configurations as parameters that Optuna's own tools can read."""

from collections.abc import Mapping, Sequence

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from dropscout.search.record.schema import Scale
from dropscout.spaces.columns import KIND_PREFIX, RATE_PREFIX
from dropscout.spaces.configuration import Configuration, Scalar
from dropscout.spaces.dimensions import Range, ends
from dropscout.spaces.space import Space
from dropscout.spaces.values import cell, is_number

OFF = "off"


class Parameters:
    """Names and distributions under which a space's configurations are stored.

    Optuna lets a parameter's bounds change, but not its type, scale or choices. A key for which
    one of those changes therefore goes on under a new name: `optimizer`, then `optimizer (2)`.
    """

    def __init__(self, space: Space, earlier: Mapping[str, Sequence[Scale]]) -> None:
        self.scales = {key: list(scales) for key, scales in earlier.items()}
        self._sites = space.dropout.used_sites()
        self._keys: dict[str, tuple[str, BaseDistribution]] = {}
        for site in self._sites:
            self._add(RATE_PREFIX + site, FloatDistribution(0.0, 1.0))
            if len(kinds := space.dropout.kinds[site]) > 1:
                self._add(KIND_PREFIX + site, CategoricalDistribution((OFF, *kinds)))
        for key, dimension in space.params.items():
            values = ends(dimension)
            numbers = [v for v in values if is_number(v)]
            if len(numbers) < len(values) and not isinstance(dimension, Range):
                self._add(key, CategoricalDistribution([*map(cell, values)]))
                continue
            low, high = min(numbers), max(numbers)
            log = low > 0 and (dimension.log if isinstance(dimension, Range) else low <= high / 10)
            if all(isinstance(number, int) for number in numbers):
                self._add(key, IntDistribution(int(low), int(high), log=log))
            else:
                self._add(key, FloatDistribution(low, high, log=log))
        self._space = space

    def distributions(self, configuration: Configuration) -> dict[str, BaseDistribution]:
        stored = self.values(configuration)
        return {name: found for name, found in self._keys.values() if name in stored}

    def values(self, configuration: Configuration) -> Mapping[str, Scalar]:
        """Without keys that do not apply to it, or that are at a control outside their scale."""
        values = {
            key: cell(value)
            for key, value in self._space.applicable(self._space.declared(configuration)).items()
            if is_number(value) or isinstance(self._keys[key][1], CategoricalDistribution)
        }
        for site in self._sites:
            values[RATE_PREFIX + site] = configuration.dropout.get(site, 0.0)
            listed = configuration.kind(site) in self._space.dropout.kinds[site]
            active = site in configuration.dropout and listed
            values[KIND_PREFIX + site] = configuration.kind(site) if active else OFF
        return {name: values[key] for key, (name, _) in self._keys.items() if key in values}

    def _add(self, key: str, distribution: BaseDistribution) -> None:
        scale = Scale(
            type=type(distribution).__name__,
            log=getattr(distribution, "log", False),
            choices=list(getattr(distribution, "choices", ())),
        )
        scales = self.scales.setdefault(key, [])
        if scale not in scales:
            scales.append(scale)
        version = scales.index(scale) + 1
        self._keys[key] = (key if version == 1 else f"{key} ({version})", distribution)
