"""The one figure of a summary: the gains that its verdict and findings rest on."""

from dropscout.analysis.interval import Interval
from dropscout.analysis.results import Analysis
from dropscout.analysis.wording import plain
from dropscout.dashboards.report.blocks import Intervals

_MOST_ROWS = 8


def main_figure(analysis: Analysis) -> Intervals | None:
    units = analysis.units
    table = analysis.table
    draw = _of_factors if table.ablated else _of_dropout if table.sites else _of_settings
    subject, gains = draw(analysis)
    rows = [(name, gain.scaled(units.scale)) for name, gain in gains if gain and gain.bounded]
    if not rows:
        return None
    caption = f"{subject}, with 95% intervals."
    axis = f"gain in {units.metric}{' (points)' * units.accuracy}"
    return Intervals(caption, axis, rows[:_MOST_ROWS])


def _of_factors(analysis: Analysis) -> tuple[str, list[tuple[str, Interval | None]]]:
    return "Gain from each factor", [(found.factor, found.gain) for found in analysis.verdicts]


def _of_dropout(analysis: Analysis) -> tuple[str, list[tuple[str, Interval | None]]]:
    found, units = analysis.recommendation, analysis.units
    leading = tuple(found.leader.configuration.dropout) if found.leader else ()
    effects = [e for e in analysis.ablation.sites if e.site == e.together[0] and e.alone]
    effects.sort(key=lambda effect: -effect.alone.estimate if effect.alone else 0)
    gains = [(units.dropout(found.leader.configuration), found.gain)] if found.leader else []
    gains += [
        (f"{units.sites(effect.together)} at {plain(effect.alone_rate)}", effect.alone)
        for effect in effects
        if effect.together != leading
    ]
    return "Gain over no dropout", gains


def _of_settings(analysis: Analysis) -> tuple[str, list[tuple[str, Interval | None]]]:
    gains: list[tuple[str, Interval | None]] = []
    for response in analysis.ablation.settings:
        if known := {level.value: level.tuned for level in response.levels if level.tuned}:
            value, gain = min(known.items(), key=lambda item: item[1].estimate)
            gains.append((f"{response.name} {response.label(value)}", gain))
    gains.sort(key=lambda row: row[1].estimate if row[1] else 0)
    return "Each setting's worst value against its best", gains
