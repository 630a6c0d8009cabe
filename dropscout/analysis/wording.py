"""How numbers, placements and configurations are written in sentences."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from dropscout.analysis.interval import Interval
from dropscout.analysis.table import TrialTable
from dropscout.spaces.configuration import Configuration, Placement


@dataclass(frozen=True)
class Units:
    metric: str
    maximize: bool
    scale: float
    """Multiplies a score for display: 100 for an accuracy held as a fraction, else 1."""

    @classmethod
    def of(cls, table: TrialTable) -> "Units":
        fraction = table.metric == "accuracy" and not table.frame[table.column].max() > 1
        return cls(table.metric, table.maximize, 100 if fraction else 1)

    @property
    def accuracy(self) -> bool:
        return self.metric == "accuracy"

    def score(self, value: float) -> str:
        return f"{value * self.scale:.2f}%" if self.accuracy else f"{value:.4g}"

    def signed(self, difference: float) -> str:
        shown = round(difference * self.scale, 2) if self.accuracy else difference
        return format(shown + 0.0, "+.2f" if self.accuracy else "+.3g")

    def amount(self, difference: float) -> str:
        """The size of a difference, with its unit."""
        return self.signed(abs(difference))[1:] + self._unit

    def gain(self, gain: Interval) -> str:
        """For a sentence."""
        bounds = f"95% interval {self._bounds(gain)}" if gain.bounded else "no interval"
        return f"{self.signed(gain.estimate)}{self._unit} ({bounds})"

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


def plain(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 1e15 else f"{value:.4g}"
    return str(value)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def trainings_of(ours: int, theirs: int) -> str:
    if ours == theirs:
        return f"{counted(ours, 'training')} each"
    return f"{ours:,} and {theirs:,} trainings"


def listed(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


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


def rate_span(span: tuple[float, float]) -> str:
    low, high = span
    return plain(low) if low == high else f"{plain(low)} to {plain(high)}"
