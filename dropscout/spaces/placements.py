"""Where dropout may go, at which rates and of which kinds: the `[dropout]` table, resolved."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from dropscout.errors import InputError, unknown_name
from dropscout.spaces.catalogue import Setting, Site
from dropscout.spaces.configuration import NO_DROPOUT, Placement, Sites, check_rate
from dropscout.spaces.dimensions import (
    MOST_VALUES,
    Dimension,
    Range,
    ends,
    parse_dimension,
    parse_value,
)
from dropscout.spaces.kinds import resolve_kinds
from dropscout.spaces.labels import check_labels
from dropscout.spaces.sections import DropoutSection

MOST_SITES = 200
NUMBER = Setting(0.0, "")


@dataclass(frozen=True)
class DropoutSpace:
    sites: tuple[str, ...]
    """Those that are searched, in the model's order."""
    placements: tuple[Sites, ...] | None
    """The non-empty placements that take `rates`. None: every non-empty subset of `sites`."""
    fixed: tuple[Mapping[str, float], ...]
    """Further candidates whose rates are given, such as the model's original placement."""
    rates: Dimension
    per_site: bool
    kinds: Mapping[str, tuple[str, ...]]
    """For every site of the model, in its order."""
    baseline: bool
    """Whether no dropout at all is a candidate."""
    original: Mapping[str, float] | None
    """The model's own rates, other than those that every training keeps."""
    own_kinds: Mapping[str, str] = field(default_factory=dict)
    """By site, the kind of the model's own dropout."""

    @cached_property
    def original_placement(self) -> Placement | None:
        return Placement(self.original, self.own_kinds) if self.original else None

    @cached_property
    def listed(self) -> tuple[str, ...]:
        """The sites whose rate the study sets. One that names none sets them all."""
        return self.sites or tuple(self.kinds)

    def used_sites(self) -> tuple[str, ...]:
        """`sites`, and any others that a fixed placement holds, in the model's order."""
        used = {*self.sites, *(site for dropout in self.fixed for site in dropout)}
        return tuple(site for site in self.kinds if site in used)

    def size(self) -> int | None:
        """The number of `choices`, without listing them. None if the rates are a range."""
        if isinstance(self.rates, Range):
            return None if self.placements != () else self.baseline + len(self._extra)
        rates = len(self.rates)
        ways = {s: len(self.kinds[s]) * (rates if self.per_site else 1) for s in self.sites}
        if self.placements is None:
            count = math.prod(1 + number for number in ways.values()) - 1
        else:
            count = sum(math.prod(ways[site] for site in sites) for sites in self.placements)
        return self.baseline + len(self._extra) + count * (1 if self.per_site else rates)

    def choices(self) -> Iterator[Placement]:
        """Every distinct placement; no dropout comes first."""
        if self.baseline:
            yield NO_DROPOUT
        yield from self._extra
        listed = () if isinstance(self.rates, Range) else tuple(map(float, self.rates))
        for sites in self._all_placements():
            if self.per_site:
                rates = itertools.product(listed, repeat=len(sites))
            else:
                rates = itertools.product(listed)
            for rate in rates:
                dropout = dict(zip(sites, itertools.cycle(rate)))
                for kinds in itertools.product(*(self.kinds[site] for site in sites)):
                    yield Placement(dropout, dict(zip(sites, kinds, strict=True)))

    def __contains__(self, choice: Placement) -> bool:
        if not choice.dropout:
            return self.baseline
        return self._is_searched(choice) or choice in self._extra

    def fixed_choices(self) -> list[Placement]:
        """`fixed` with its kinds. The original keeps the model's own."""
        return [
            Placement(dropout, dict(zip(dropout, kinds, strict=True)))
            for dropout in self.fixed
            for kinds in itertools.product(
                *(
                    (self.own_kinds[site],) if dropout is self.original else self.kinds[site]
                    for site in dropout
                )
            )
        ]

    @cached_property
    def _extra(self) -> dict[Placement, None]:
        """An ordered set of the fixed choices that the search would not reach anyway."""
        return dict.fromkeys(c for c in self.fixed_choices() if not self._is_searched(c))

    def _all_placements(self) -> Iterator[Sites]:
        if self.placements is not None:
            return iter(self.placements)
        sizes = range(1, len(self.sites) + 1)
        return (subset for n in sizes for subset in itertools.combinations(self.sites, n))

    def _is_searched(self, choice: Placement) -> bool:
        active = tuple(site for site in self.sites if site in choice.dropout)
        rates = set(choice.dropout.values())
        return (
            len(active) == len(choice.dropout)
            and (self.placements is None or active in self.placements)
            and (self.per_site or len(rates) == 1)
            and all(rate in self.rates for rate in rates)
            and all(choice.kind(site) in self.kinds[site] for site in active)
        )


def named_sites(section: DropoutSection, *, listed_only: bool = False) -> list[str]:
    """The sites in `sites` and, unless `listed_only`, in `placements`."""
    names = [site if isinstance(site, str) else site.name for site in section.sites or []]
    for placement in section.placements or []:
        if not isinstance(placement, list | tuple | Mapping) or not all(
            isinstance(site, str) for site in placement
        ):
            example = '[[], ["embedding"], ["embedding", "mlp"]]'
            raise InputError(
                f"dropout.placements: {placement!r} is no list of sites; use {example}"
            )
        names += [] if listed_only else placement
    return list(dict.fromkeys(names))


def kept_rates(section: DropoutSection, offered: Sequence[Site]) -> dict[str, float]:
    """The model's own dropout that the study leaves as it is."""
    named = named_sites(section)
    if section.others == "off" or not named:
        return {}
    return {site.name: site.rate for site in offered if site.rate and site.name not in named}


def resolve_dropout(
    section: DropoutSection, offered: Sequence[Site], baseline: bool
) -> DropoutSpace:
    known = dict.fromkeys(site.name for site in offered)
    named = dict.fromkeys(named_sites(section))
    for name in named:
        if name not in known:
            listed = any(name in placement for placement in section.placements or [])
            key = "placements" if listed else "sites"
            raise InputError(f"dropout.{key}: {unknown_name('site', name, known)}")
    takes_all = section.sites is None and section.placements is None
    sites = tuple(name for name in known if takes_all or name in named)
    if len(sites) > MOST_SITES:
        raise InputError(f"dropout.sites: {len(sites)} sites are past the limit of {MOST_SITES}")

    kept = kept_rates(section, offered)
    original = {s.name: s.rate for s in offered if s.rate > 0 and s.name not in kept} or None
    fixed = [
        {site: _rate(f"dropout.placements.{site}", rate) for site, rate in placement.items()}
        for placement in section.placements or []
        if isinstance(placement, Mapping)
    ]
    lists_none = any(not placement for placement in section.placements or [])
    lists_none |= any(not any(dropout.values()) for dropout in fixed)
    candidates = [dropout for dropout in fixed if any(dropout.values())]
    kinds = resolve_kinds(section, offered)
    check_labels(section.labels, known)
    if sum(math.prod(len(kinds[site]) for site in dropout) for dropout in candidates) > MOST_VALUES:
        raise InputError(
            f"dropout.kinds: the placements with fixed rates have over {MOST_VALUES:,} "
            "combinations of kinds; give kinds as a table by site"
        )
    if original and baseline:
        candidates.append(original)
    space = DropoutSpace(
        sites=sites,
        placements=_placements(section, sites),
        fixed=tuple(candidates),
        rates=_rates(section.rates),
        per_site=section.per_site,
        kinds=kinds,
        baseline=baseline or lists_none,
        original=original,
        own_kinds={site.name: site.own_kind for site in offered},
    )
    if space.size() == 0:
        raise InputError("dropout.placements: there is nothing to train")
    return space


def _placements(section: DropoutSection, sites: Sites) -> tuple[Sites, ...] | None:
    groups: list[Sequence[str]] = []
    if section.placements is not None:
        groups = [group for group in section.placements if not isinstance(group, Mapping)]
    elif sites and (not section.design or "factorial" in section.design):
        return None
    if "single_sites" in section.design:
        groups += [[site] for site in sites]
    if "leave_one_out" in section.design:
        groups += [sites, *([site for site in sites if site != out] for out in sites)]
    return tuple(dict.fromkeys(tuple(s for s in sites if s in group) for group in groups if group))


def _rate(key: str, written: object) -> float:
    rate = float(parse_value(key, written, NUMBER))
    check_rate(key, rate)
    return rate


def _rates(written: object) -> Dimension:
    rates = parse_dimension("dropout.rates", written, NUMBER)
    for rate in ends(rates):
        _rate("dropout.rates", rate)
    if isinstance(rates, Range):
        return rates
    # Rate 0 is a site that is off, which the placements already cover.
    active = tuple(sorted(float(rate) for rate in rates if rate))
    if not active:
        raise InputError("dropout.rates: give a rate above 0; for no dropout use placements = [[]]")
    return active
