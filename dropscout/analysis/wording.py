"""How numbers, placements and configurations are written in sentences."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dropscout.analysis.interval import Interval
from dropscout.analysis.table import TrialTable
from dropscout.spaces.configuration import Configuration, Placement
from dropscout.spaces.direction import words
from dropscout.spaces.factors import Factor
from dropscout.spaces.values import cell

_MOST_DECIMALS = 9
_SHARE = re.compile(
    r"\b(accuracy|acc|f1|fscore|auc|auroc|aupr|auprc|precision|recall|m?iou|dice)\b"
)
_MAGNITUDE = re.compile(r"\b(loss|logloss|error|err|r?mse|mae|perplexity|ppl|wer|cer|entropy)\b")


@dataclass(frozen=True)
class Units:
    metric: str
    maximize: bool
    scale: float
    """Multiplies a score for display: 100 for an accuracy held as a fraction, else 1."""
    limits: tuple[float, float] = (-math.inf, math.inf)
    """The lowest and the highest score that the metric can have."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """Site -> its short name, where the study gives one."""
    decimals: int = 2
    """Of every score and difference, so that they line up and subtract."""

    @classmethod
    def of(cls, table: TrialTable) -> Units:
        fraction = table.metric == "accuracy" and not table.frame[table.column].max() > 1
        labels = table.setting("dropout", "labels") or {}
        scale, decimals = 100 if fraction else 1, _decimals(table)
        return cls(table.metric, table.maximize, scale, _limits(table), labels, decimals)

    def site(self, site: str) -> str:
        return self.labels.get(site, site)

    def sites(self, sites: Iterable[str]) -> str:
        return sites_name(map(self.site, sites))

    def dropout(self, configuration: Configuration | Placement) -> str:
        rates = {self.site(site): rate for site, rate in configuration.dropout.items()}
        kinds = {self.site(site): kind for site, kind in configuration.kinds.items()}
        return dropout_name(Placement(rates, kinds))

    def possible_gain(self, gain: Interval, over: float) -> Interval:
        """Cut to what can be gained or lost from the score `over`."""
        over = min(max(over, self.limits[0]), self.limits[1])
        down, up = (limit - over for limit in self.limits)
        return gain.within(down, up) if self.maximize else gain.within(-up, -down)

    @property
    def accuracy(self) -> bool:
        return self.metric == "accuracy"

    def shown(self, value: float) -> float:
        """Scaled and rounded."""
        return round(value * self.scale, self.decimals) + 0.0

    def score(self, value: float) -> str:
        return self._number(value) + "%" * self.accuracy

    def signed(self, difference: float) -> str:
        return self._number(difference, "+")

    def _number(self, value: float, sign: str = "") -> str:
        if self.decimals > _MOST_DECIMALS or abs(value) >= 1e15:
            return f"{value + 0.0:{sign}.4g}"
        return f"{self.shown(value):{sign},.{self.decimals}f}"

    def size(self, difference: float) -> str:
        return self.signed(abs(difference))[1:]

    def amount(self, difference: float) -> str:
        """The size of a difference, with its unit."""
        return self.size(difference) + self._unit

    def gain(self, gain: Interval) -> str:
        """For a sentence."""
        bounds = f"95% interval {self._bounds(gain)}" if gain.bounded else "no interval"
        return f"{self.signed(gain.estimate)}{self._unit} ({bounds})"

    def estimate(self, score: Interval) -> str:
        """A score with its interval, for a sentence."""
        bounds = f"95% interval {self.score(score.low)} to {self.score(score.high)}"
        return f"{self.score(score.estimate)} ({bounds if score.bounded else 'no interval'})"

    def brief(self, gain: Interval | None) -> str:
        """For a table."""
        if gain is None:
            return ""
        return self.signed(gain.estimate) + (f" ({self._bounds(gain)})" if gain.bounded else "")

    @property
    def _unit(self) -> str:
        return " points" if self.accuracy else ""

    def _bounds(self, gain: Interval) -> str:
        return f"{self.signed(gain.low)} to {self.signed(gain.high)}"


def _decimals(table: TrialTable) -> int:
    """Enough for four digits of the best score, and two of its lead over the median."""
    scores = table.frame[table.column].astype(float)
    scores = scores[np.isfinite(scores)]
    if table.metric == "accuracy" or scores.empty:
        return 2
    best = scores.max() if table.maximize else scores.min()
    lead = abs(best - scores.median())
    # A score that happens to lie near 0, or rounding error, says nothing of the scale.
    steps = max(abs(best), lead / 1000) / 1000, max(lead / 10, abs(best) / 1e6)
    return max(0, -math.floor(math.log10(min(steps)))) if min(steps) else 2


def _limits(table: TrialTable) -> tuple[float, float]:
    """By the metric's name, as long as no score says otherwise."""
    scores, name = table.frame[table.column], words(table.metric)
    if scores.min() >= 0 and _MAGNITUDE.search(name):
        return 0.0, math.inf
    if scores.min() >= 0 and scores.max() <= 100 and _SHARE.search(name):
        return 0.0, 100.0 if scores.max() > 1 else 1.0
    return -math.inf, math.inf


def _rounded(value: float) -> str:
    """To four significant digits, but 31,200 rather than 3.12e+04."""
    return format(value, ",.0f" if 1000 <= abs(value) < 1e15 else ".4g")


def plain(value: Any) -> str:
    """A list, a table or None is spelt as in the table of trainings."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 1e15 else _rounded(value)
    return str(cell(value) if isinstance(value, list | dict | None) else value)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def trainings_of(ours: int, theirs: int) -> str:
    if ours == theirs:
        return f"{counted(ours, 'training')} each"
    return f"{ours:,} and {theirs:,} trainings"


def listed(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def some(items: Sequence[str], most: int, more: str = "more") -> str:
    most += len(items) == most + 1
    rest = [f"{len(items) - most:,} {more}"] * (len(items) > most)
    return listed([*items[:most], *rest]) if items else "none"


def lacking(factor: Factor) -> str:
    """Such as `without norm`, or `with optimizer sgd` where the control is a choice of its own."""
    if is_absence(factor.control):
        return f"without {factor.name}"
    return f"with {factor.name} {plain(factor.control)}"


def having(factor: Factor) -> str:
    return f"with {'' if is_absence(factor.control) else 'another '}{factor.name}"


def is_absence(control: Any) -> bool:
    return not control or str(control).lower() in ("none", "off", "no", "identity")


def sites_name(sites: Iterable[str]) -> str:
    return " + ".join(sites) or "no dropout"


def dropout_name(configuration: Configuration | Placement) -> str:
    """Such as `embedding + mlp at 0.2`, or `embedding (locked) at 0.2 + mlp at 0.1`."""
    rates = {
        f"{site} ({configuration.kinds[site]})" if site in configuration.kinds else site: rate
        for site, rate in configuration.dropout.items()
    }
    if len(set(rates.values())) == 1:
        return f"{sites_name(rates)} at {max(rates.values()):.3g}"
    return sites_name(f"{site} at {rate:.3g}" for site, rate in rates.items())


def settings_name(params: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} {plain(value)}" for name, value in params.items())


def sentences(*parts: str | None) -> str:
    return " ".join(part for part in parts if part)
