"""The configurations that a study may train."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from dropscout.errors import InputError, unknown_name
from dropscout.spaces.catalogue import Catalogue, Site
from dropscout.spaces.columns import SITE_PREFIXES, is_own_column
from dropscout.spaces.conditions import (
    Conditions,
    applicable,
    resolve_conditions,
    without_condition,
)
from dropscout.spaces.configuration import NO_DROPOUT, Configuration, Params, Placement
from dropscout.spaces.dimensions import (
    Dimension,
    Range,
    ends,
    parse_any,
    parse_dimension,
    with_control,
)
from dropscout.spaces.factors import DROPOUT, Factor
from dropscout.spaces.placements import DropoutSpace, resolve_dropout
from dropscout.spaces.recipe import check_recipe, settle_recipe
from dropscout.spaces.study import Study

MOST_VARIED_KEYS = 50
MOST_FACTORS = 20


@dataclass(frozen=True)
class Space:
    dropout: DropoutSpace
    params: Mapping[str, Dimension]
    """The keys of `[space]`."""
    defaults: Params
    """The model's settings, for the keys that `[space]` leaves out. An objective has none."""
    ablated: tuple[Factor, ...] = ()
    conditions: Conditions = field(default_factory=dict)

    def configuration(self, placement: Placement, params: Params) -> Configuration:
        """`placement` with `params`, completed by the defaults."""
        settings = {**self.defaults, **self.applicable(params)}
        if self.defaults:
            settings = settle_recipe(settings)
        return placement.with_params(settings)

    def applicable(self, params: Params) -> dict[str, Any]:
        return applicable(params, self.conditions, self.defaults)

    def declared(self, configuration: Configuration) -> dict[str, Any]:
        """Its value of each `[space]` key; the key's first value where it has no valid one."""
        given = configuration.params
        return {
            key: given[key] if key in given and given[key] in values else ends(values)[0]
            for key, values in self.params.items()
        }

    def changed(
        self, configuration: Configuration, factor: Factor, like: Configuration | None
    ) -> Configuration:
        """`configuration` with the factor as it is in `like`; at its control if that is None."""
        params = self.declared(configuration)
        if factor.is_dropout:
            return (like.placement if like else NO_DROPOUT).with_params(configuration.params)
        params[factor.name] = like.params[factor.name] if like else factor.control
        return self.configuration(configuration.placement, params)

    def varied_keys(self) -> list[str]:
        return [key for key, values in self.params.items() if len(ends(values)) > 1]

    def extremes(self) -> list[Configuration]:
        """Without dropout, the first and the greatest value of every key: likely the costliest."""
        first = {key: ends(values)[0] for key, values in self.params.items()}
        greatest = {
            key: max(ends(values), key=lambda v: v if isinstance(v, int | float) else 0)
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


def combinations(dimensions: Mapping[str, Dimension]) -> Iterator[dict[str, Any]]:
    """Every combination of the listed values, and of the two ends of each range."""
    lists = map(ends, dimensions.values())
    return (dict(zip(dimensions, values, strict=True)) for values in itertools.product(*lists))


def resolve_params(study: Study, catalogue: Catalogue) -> dict[str, Dimension]:
    """`[space]`, checked. A user's own code may take keys that the catalogue lacks."""
    params: dict[str, Dimension] = dict(catalogue.usual_space) if study.space is None else {}
    for key, entry in (study.space or {}).items():
        written = without_condition(entry)
        if key == "keep_prob" or key.startswith(SITE_PREFIXES):
            raise InputError(
                f"space.{key}: rates go in dropout.rates, as probabilities of dropping"
            )
        if is_own_column(key):
            raise InputError(f"space.{key}: the trial table has a column of this name; rename it")
        if study.model.name and key not in catalogue.settings:
            raise InputError(f"space.{key}: {unknown_name('key', key, catalogue.settings)}")
        params[key] = parse_dimension(f"space.{key}", written, catalogue.settings.get(key))
    for factor in resolve_ablation(study, catalogue):
        if factor.name not in params:
            unknown = unknown_name("key of [space]", factor.name, params)
            raise InputError(f"ablation.{factor.name}: {unknown}; list the values to try there")
        has_text = any(isinstance(value, str) for value in ends(params[factor.name]))
        if isinstance(factor.control, str) and not has_text:
            raise InputError(
                f"ablation.{factor.name}: {factor.control!r} is text, unlike the values of "
                f"space.{factor.name}; remove its quotes, or list it there"
            )
        params[factor.name] = with_control(params[factor.name], factor.control)
        if len(ends(params[factor.name])) < 2:
            raise InputError(f"space.{factor.name}: list a value besides the control to try")
    if sum(len(ends(values)) > 1 for values in params.values()) > MOST_VARIED_KEYS:
        raise InputError(f"space: at most {MOST_VARIED_KEYS} keys may have more than one value")
    return params


def resolve_ablation(study: Study, catalogue: Catalogue) -> tuple[Factor, ...]:
    if DROPOUT.name in study.ablation:
        raise InputError("ablation.dropout: dropout always gets a verdict; put it under [dropout]")
    if len(study.ablation) > MOST_FACTORS:
        raise InputError(f"ablation: at most {MOST_FACTORS} keys can be decided on in one study")
    return tuple(
        Factor(key, parse_any(f"ablation.{key}", control, catalogue.settings.get(key)))
        for key, control in study.ablation.items()
    )


def resolve_space(study: Study, catalogue: Catalogue, sites: Sequence[Site]) -> Space:
    params = resolve_params(study, catalogue)
    space = Space(
        resolve_dropout(study.dropout, sites, study.search.baseline),
        params,
        catalogue.defaults,
        resolve_ablation(study, catalogue),
        resolve_conditions(study, params),
    )
    for factor in space.ablated:
        if factor.is_on(twin := space.changed(space.extremes()[0], factor, None)):
            raise InputError(
                f"ablation.{factor.name}: {factor.control!r} trains as "
                f"{twin.params[factor.name]!r} here; give the value that takes effect"
            )
    return space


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
