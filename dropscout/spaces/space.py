"""The configurations that a study may train."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from dropscout.errors import InputError, unknown_name
from dropscout.spaces.catalogue import Catalogue, Site
from dropscout.spaces.columns import SITE_PREFIXES, is_own_column
from dropscout.spaces.configuration import NO_DROPOUT, Configuration, Params, Placement, Scalar
from dropscout.spaces.dimensions import Dimension, Range, ends, parse_dimension
from dropscout.spaces.placements import DropoutSpace, resolve_dropout
from dropscout.spaces.recipe import check_recipe, settle_recipe
from dropscout.spaces.study import Study

MOST_VARIED_KEYS = 50


@dataclass(frozen=True)
class Space:
    dropout: DropoutSpace
    params: Mapping[str, Dimension]
    """The keys of `[space]`."""
    defaults: Params
    """The model's settings, for the keys that `[space]` leaves out. An objective has none."""

    def configuration(self, placement: Placement, params: Params) -> Configuration:
        """`placement` with `params`, completed by the defaults."""
        settings = {**self.defaults, **params}
        if self.defaults:
            settings = settle_recipe(settings)
        return placement.with_params(settings)

    def declared(self, configuration: Configuration) -> dict[str, Scalar]:
        """Its value of each `[space]` key; the key's first value where it has no valid one."""
        given = configuration.params
        return {
            key: given[key] if given.get(key) in values else ends(values)[0]
            for key, values in self.params.items()
        }

    def varied_keys(self) -> list[str]:
        return [key for key, values in self.params.items() if len(ends(values)) > 1]

    def extremes(self) -> list[Configuration]:
        """Without dropout, the first and the greatest value of every key: likely the costliest."""
        first = {key: ends(values)[0] for key, values in self.params.items()}
        greatest = {
            key: max(ends(values), key=lambda v: 0 if isinstance(v, str) else v)
            for key, values in self.params.items()
        }
        return [self.configuration(NO_DROPOUT, params) for params in (first, greatest)]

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
        rebuilt = self.configuration(configuration.placement, self.declared(configuration))
        return configuration.placement in self.dropout and rebuilt == configuration


def combinations(dimensions: Mapping[str, Dimension]) -> Iterator[dict[str, Scalar]]:
    """Every combination of the listed values, and of the two ends of each range."""
    lists = map(ends, dimensions.values())
    return (dict(zip(dimensions, values, strict=True)) for values in itertools.product(*lists))


def resolve_params(study: Study, catalogue: Catalogue) -> dict[str, Dimension]:
    """`[space]`, checked. A user's own code may take keys that the catalogue lacks."""
    if study.space is None:
        return dict(catalogue.usual_space)
    params = {}
    for key, written in study.space.items():
        if key == "keep_prob" or key.startswith(SITE_PREFIXES):
            raise InputError(
                f"space.{key}: rates go in dropout.rates, as probabilities of dropping"
            )
        if is_own_column(key):
            raise InputError(f"space.{key}: the trial table has a column of this name; rename it")
        if study.model.name and key not in catalogue.settings:
            raise InputError(f"space.{key}: {unknown_name('key', key, catalogue.settings)}")
        params[key] = parse_dimension(f"space.{key}", written, catalogue.settings.get(key))
    if sum(len(ends(values)) > 1 for values in params.values()) > MOST_VARIED_KEYS:
        raise InputError(f"space: at most {MOST_VARIED_KEYS} keys may have more than one value")
    return params


def resolve_space(study: Study, catalogue: Catalogue, sites: Sequence[Site]) -> Space:
    return Space(
        resolve_dropout(study.dropout, sites, study.search.baseline),
        resolve_params(study, catalogue),
        catalogue.defaults,
    )


def probe_params(params: Mapping[str, Dimension], defaults: Params) -> list[Params]:
    """Settings that between them hold every value: the first of each key, then one varied."""
    first = {**defaults, **{key: ends(values)[0] for key, values in params.items()}}
    varied = [{**first, key: value} for key, values in params.items() for value in ends(values)[1:]]
    probes: list[Params] = [first, *varied]
    if not defaults:
        return probes
    try:
        for probe in probes:
            check_recipe(probe)
    except InputError as error:
        raise InputError(f"space: {error}") from None
    return [settle_recipe(probe) for probe in probes]
