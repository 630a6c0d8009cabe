"""The configurations that a study may train."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from dropscout.errors import InputError, unknown_name
from dropscout.spaces.catalogue import Catalogue, Site
from dropscout.spaces.configuration import Configuration, Params, Scalar
from dropscout.spaces.dimensions import Dimension, Range, parse_dimension
from dropscout.spaces.placements import DropoutSpace, resolve_dropout
from dropscout.spaces.study import Study

# Columns of the trial table that a key of the same name would overwrite.
RESERVED_KEYS = frozenset(
    ["trial", "stage", "state", "seed", "validation", "reserved", "test", "best_step", "seconds", "pack", "look", "error", "finalist"]
)


@dataclass(frozen=True)
class Space:
    dropout: DropoutSpace
    params: Mapping[str, Dimension]
    """The keys of `[space]`."""
    defaults: Params
    """The model's settings, for the keys that `[space]` leaves out."""

    def configuration(self, choice: Configuration, params: Params) -> Configuration:
        """The dropout of `choice` with `params`, completed by the defaults."""
        return Configuration(choice.dropout, {**self.defaults, **params}, choice.kinds)

    def param_count(self) -> int | None:
        """The number of combinations of `params`. None if one is a range."""
        lists = [values for values in self.params.values() if not isinstance(values, Range)]
        return math.prod(map(len, lists)) if len(lists) == len(self.params) else None

    def size(self) -> int | None:
        """The number of configurations, without listing them. None if there is a range."""
        params, choices = self.param_count(), self.dropout.size()
        return None if params is None or choices is None else params * choices

    def grid(self) -> Iterator[Configuration]:
        for params in combinations(self.params):
            for choice in self.dropout.choices():
                yield self.configuration(choice, params)

    def __contains__(self, configuration: Configuration) -> bool:
        allowed = {key: (value,) for key, value in self.defaults.items()} | dict(self.params)
        return configuration in self.dropout and all(
            configuration.params.get(key) in values for key, values in allowed.items()
        )


def combinations(dimensions: Mapping[str, Dimension]) -> Iterator[dict[str, Scalar]]:
    """Every combination of the listed values, and of the two ends of each range."""
    lists = [(d.low, d.high) if isinstance(d, Range) else d for d in dimensions.values()]
    return (dict(zip(dimensions, values, strict=True)) for values in itertools.product(*lists))


def resolve_params(study: Study, catalogue: Catalogue) -> dict[str, Dimension]:
    """`[space]`, checked. A user's own code may take keys that the catalogue lacks."""
    if study.space is None:
        return dict(catalogue.usual_space)
    params = {}
    for key, written in study.space.items():
        if key == "keep_prob" or key.startswith(("dropout.", "kind.")):
            raise InputError(
                f"space.{key}: rates go in dropout.rates, as probabilities of dropping"
            )
        if key in RESERVED_KEYS:
            raise InputError(f"space.{key}: the trial table has a column of this name; rename it")
        if study.model.name and key not in catalogue.settings:
            raise InputError(f"space.{key}: {unknown_name('key', key, catalogue.settings)}")
        params[key] = parse_dimension(f"space.{key}", written, catalogue.settings.get(key))
    return params


def resolve_space(study: Study, catalogue: Catalogue, sites: Sequence[Site]) -> Space:
    return Space(
        resolve_dropout(study.dropout, sites, study.search.baseline),
        resolve_params(study, catalogue),
        {key: setting.default for key, setting in catalogue.settings.items()},
    )
