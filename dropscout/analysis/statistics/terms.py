"""The terms of the response model: what a configuration's score may depend on, and how smoothly."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from dropscout.analysis.statistics.critical import Floats
from dropscout.analysis.statistics.design import Design

LARGE, SMALL = 2.0, 0.4
"""Prior deviations: of main effects, and of departures from them."""

_MOST_KNOTS, _MOST_CATEGORIES = 10, 20
_MOST_PRODUCTS = 60
"""Columns of one kind of interaction. What is left out counts as misfit."""


@dataclass(frozen=True)
class Term:
    group: str
    """Terms of one group share a variance."""
    size: float
    columns: Callable[[Design], NDArray[np.generic]]
    main: bool = False
    """Whether it is a site's step or a setting's trend, which only data can settle."""
    own: bool = False
    """Whether it belongs to one site or setting, which an evaluation set may favour."""


class Terms:
    """Made for the trained configurations, and evaluated at any design of the same table."""

    def __init__(self, trained: Design) -> None:
        self._trained = trained
        self._used = [trained.sites.index(site) for site in trained.used_sites]
        self._highest = trained.rates[:, self._used].max(axis=0, initial=0)
        self._trends: dict[str, Floats] = {}
        self.terms = [*self._sites(), *self._settings(), *self._products(), *self._combinations()]
        first = trained.take(np.array([0]))
        widths = [term.columns(first).shape[1] for term in self.terms]
        self.owner = np.repeat(np.arange(len(widths)), widths)
        """The term of each column."""
        self.main = np.array([term.main for term in self.terms], dtype=bool)[self.owner]

    def features(self, design: Design) -> NDArray[np.float32]:
        parts = (term.columns(design) for term in self.terms)
        return np.hstack([np.empty((len(design), 0), np.float32), *parts], dtype=np.float32)

    def _sites(self) -> Iterator[Term]:
        """A step at 0, a slope, and a random walk over rates, so that cliffs and plateaus fit."""
        design = self._trained
        for site in design.used_sites:
            name, kind = design.site_columns([site])
            rates, tried = design.values[name], np.unique(np.append(design.column(name), 0))
            curve = np.column_stack([rates / tried[-1], _walk(rates, tried)])
            yield Term(name, LARGE, _lookup(name, 0.7 * (rates > 0)[:, None]), main=True, own=True)
            yield Term(name, LARGE, _lookup(name, curve), own=True)
            if kind in design.codes and design.varies(kind):
                yield Term(name, LARGE, _lookup(kind, _categories(design, kind)), True, True)

    def _settings(self) -> Iterator[Term]:
        design = self._trained
        for name in filter(design.varies, design.params):
            position = _positions(design, name)
            trend = _categories(design, name) if position is None else position[:, None]
            if position is not None and (gaps := np.isnan(position)).any():
                position = np.nan_to_num(position)
                trend = np.column_stack([position, 0.7 * gaps])
            self._trends[name] = trend - trend[design.codes[name]].mean(axis=0)
            yield Term(f"trend {name}", LARGE, _lookup(name, self._trends[name]), True, True)
            if position is not None and len(tried := np.unique(position[design.codes[name]])) > 2:
                yield Term(f"trend {name}", LARGE, _lookup(name, position[:, None] ** 2))
                yield Term(f"walk {name}", 2 * SMALL, _lookup(name, _walk(position, tried)))

    def _doses(self, design: Design) -> Floats:
        return np.asarray(design.rates[:, self._used] / self._highest, dtype=float)

    def _products(self) -> Iterator[Term]:
        on = (self._doses(self._trained) > 0).astype(float)
        together = np.triu(on.T @ on, 1)
        commonest = np.argsort(-together, axis=None, kind="stable")[: _MOST_PRODUCTS // 2]
        first, second = np.unravel_index(commonest[together.flat[commonest] > 0], together.shape)

        def pairs(design: Design) -> Floats:
            doses = self._doses(design)
            product = doses[:, first] * doses[:, second]
            return np.hstack([0.7 * (product > 0), 1.5 * product])

        def crowding(design: Design) -> Floats:
            doses = self._doses(design)
            return np.asarray((doses.sum(axis=1) ** 2 - (doses**2).sum(axis=1))[:, None] / 2)

        if len(first):
            yield Term("pairs of sites", SMALL, pairs)
            yield Term("all pairs of sites", SMALL, crowding)
        widths = {name: trend.shape[1] for name, trend in self._trends.items()}
        by_site = len(self._used) * sum(widths.values()) <= _MOST_PRODUCTS

        def amounts(design: Design) -> Floats:
            doses = self._doses(design)
            each = (doses + (doses > 0)) / 2
            return np.hstack(
                [np.sqrt(each.sum(axis=1, keepdims=True)), each[:, : by_site * len(on.T)]]
            )

        trends = {name: _lookup(name, trend) for name, trend in self._trends.items()}
        if self._used:
            for trend in trends.values():
                yield Term("settings by dropout", SMALL, _crossed(trend, amounts))
        room = _MOST_PRODUCTS
        for one, other in sorted(
            combinations(widths, 2), key=lambda p: widths[p[0]] * widths[p[1]]
        ):
            if (room := room - widths[one] * widths[other]) >= 0:
                yield Term("pairs of settings", 2 * SMALL, _crossed(trends[one], trends[other]))

    def _combinations(self) -> Iterator[Term]:
        """Misfit that is shared: by a placement at all settings, or the other way round."""
        design = self._trained
        sides = {"placement": design.site_columns(design.sites), "settings": list(design.params)}
        for group, columns in sides.items():
            keys, counts = np.unique(design.keys(columns), return_counts=True)
            commonest = np.argsort(-counts, kind="stable")[:_MOST_PRODUCTS]
            shared = keys[commonest[counts[commonest] > 1]]
            if len(shared) and len(keys) > 2:
                yield Term(group, SMALL / 2, _matching(columns, shared))


def _lookup(name: str, table: Floats) -> Callable[[Design], Floats]:
    return lambda design: table[design.codes[name]]


def _matching(
    columns: list[str], keys: NDArray[np.uint64]
) -> Callable[[Design], NDArray[np.bool_]]:
    return lambda design: design.keys(columns)[:, None] == keys


def _crossed(
    one: Callable[[Design], Floats], other: Callable[[Design], Floats]
) -> Callable[[Design], Floats]:
    return lambda d: (one(d)[:, :, None] * other(d)[:, None, :]).reshape(len(d), -1)


def _walk(values: Floats, tried: Floats) -> Floats:
    """Brownian motion over the range tried, of variance 1 at its end, straight between knots."""
    knots = (
        tried if len(tried) <= _MOST_KNOTS else np.quantile(tried, np.linspace(0, 1, _MOST_KNOTS))
    )
    gaps = np.diff(knots)
    return np.asarray(
        np.clip((values[:, None] - knots[:-1]) / gaps, 0, 1) * np.sqrt(gaps / gaps.sum())
    )


def _categories(design: Design, name: str) -> Floats:
    counts = np.bincount(design.codes[name], minlength=len(design.values[name]))
    return 0.7 * np.eye(len(counts))[:, np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]]


def _positions(design: Design, name: str) -> Floats | None:
    """Each value of a numeric setting, from -1 to 1: by its logarithm, or else by its rank.

    NaN for the values of a range that are no numbers, such as where it does not apply.
    """
    sizes = design.sizes(name)
    known = ~np.isnan(sizes)
    if len(tried := np.unique(sizes[known])) < 2 or not (known.all() or design.is_range(name)):
        return None
    logarithmic = tried[0] > 0 and np.isfinite(tried[-1])
    scaled = np.log(sizes[known]) if logarithmic else np.searchsorted(tried, sizes[known])
    position, codes = np.zeros(len(design.values[name])), design.codes[name]
    position[codes[known]] = 2 * (scaled - scaled.min()) / np.ptp(scaled) - 1
    position[codes[~known]] = np.nan
    return position
