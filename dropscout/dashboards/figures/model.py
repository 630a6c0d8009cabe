"""The model as a chain of sites, each coloured by its effect."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from dropscout.analysis.findings import studies_paper
from dropscout.analysis.interval import Interval
from dropscout.analysis.results import Analysis, SiteEffect
from dropscout.analysis.table import TrialTable
from dropscout.analysis.wording import Units, counted, plain, sentences
from dropscout.dashboards.figures.chart import Chart, Json, pick_name
from dropscout.dashboards.figures.colours import FAINT, INK, shade
from dropscout.dashboards.figures.text import LINE_HEIGHT, hover, label, line_count
from dropscout.dashboards.report import EFFECTS
from dropscout.spaces.bilstm import BILSTM
from dropscout.spaces.built_in import BUILT_IN

_LEAST_HEIGHT = 96
_MOST_TALL_ROWS, _NAME_WIDTH = 8, 30
_UNKNOWN_NOISE = 8
"""Times the largest effect: how wide a missing interval counts as."""
_MEASURES = {key: EFFECTS[key] for key in ("in_best", "alone", "average", "tuned")}


@dataclass(frozen=True)
class _Worth:
    measure: str
    interval: Interval
    rate: float | None
    """At which it was measured, if that is one rate and not the recommended one."""

    @property
    def name(self) -> str:
        name = _MEASURES[self.measure][0].lower()
        return f"{name} at {plain(self.rate)}" if self.rate else name


def model(analysis: Analysis) -> Chart | None:
    effects = {effect.site: effect for effect in analysis.ablation.sites}
    units, chosen = analysis.units, analysis.recommendation.configuration.dropout
    worths = {site: found for site in effects if (found := _worth(effects[site], chosen))}
    if not worths:
        return None
    described = _descriptions(analysis.table)
    sites = list(dict.fromkeys((*described, *effects)))
    tall = len(sites) <= _MOST_TALL_ROWS
    measures = [key for key in _MEASURES if any(w.measure == key for w in worths.values())]
    annotations, hovers = [], []
    for row, site in enumerate(sites):
        about = _sharing(effects.get(site), units) or described.get(site, "")
        rate = f" at {plain(chosen[site])}" if site in chosen else ""
        name = label(units.site(site) + rate, _NAME_WIDTH)
        name = f"<b>{name}</b>" if tall or site in chosen else name
        name += f"<br>{_small(label(about, 38, 2))}" * bool(tall and about)
        number, detail = _small("not measured"), ""
        if worth := worths.get(site):
            estimate, _, bounds = units.brief(worth.interval).partition(" ")
            named = len(measures) > 1 or worth.rate
            number = f"{_small(worth.name)}  " * bool(named)
            number += f"<b>{estimate}</b>"
            number += f"<br>{_small(bounds.strip('()'))}" * bool(tall and bounds)
            detail = f"{worth.name}: {units.gain(worth.interval)}"
        annotations += [_text(row, "left", name), _text(row, "right", number)]
        hovers.append(hover(site, about, detail))
    strengths = _strengths(worths, analysis.margin)
    boxes = {
        "type": "bar",
        "orientation": "h",
        # A bar with a base is rounded at both ends.
        "base": 0,
        "x": [1] * len(sites),
        "y": list(range(len(sites))),
        "width": 0.8 if tall else 0.86,
        "marker": {
            "color": [shade(strengths.get(site, 0)) for site in sites],
            "cornerradius": 6 if tall else 3,
            "line": {
                "color": [INK if site in chosen else FAINT for site in sites],
                "width": [2 if site in chosen else 0.7 for site in sites],
            },
        },
        "hoverinfo": "text",
        "hovertext": hovers,
    }
    lines = max(line_count(each["text"]) for each in annotations)
    row_height = (LINE_HEIGHT + 2) * lines + (22 if tall else 6)
    layout = _chain(len(sites), row_height, bool(described) or _traced(analysis.table))
    layout["annotations"] += annotations
    caption = sentences(
        f"Each site's gain{' in points' * units.accuracy}.",
        *("{}: {}.".format(*_MEASURES[key]) for key in measures),
        "Sites that were only ever on together count as one."
        * any(len(effect.together) > 1 for effect in effects.values()),
        "Blue helps, orange hurts, and pale is slight or unsure.",
        f"Outlined: {pick_name(analysis)}." * bool(chosen),
    )
    return Chart("Where dropout helps", caption, [boxes], layout)


def _worth(effect: SiteEffect, chosen: Mapping[str, float]) -> _Worth | None:
    """A recommended site is drawn with its rate, so it shows its worth at that rate if it can."""
    known = {key: found for key in _MEASURES if (found := getattr(effect, key))}
    if effect.in_best == effect.alone:
        known.pop("in_best", None)
    for measure, interval in known.items():
        elsewhere = measure == "alone" and effect.alone_rate != chosen.get(effect.site)
        return _Worth(measure, interval, effect.alone_rate if elsewhere else None)
    return None


def _sharing(effect: SiteEffect | None, units: Units) -> str:
    others = [units.site(s) for s in effect.together if s != effect.site] if effect else []
    if not others:
        return ""
    return f"jointly with {others[0] if len(others) == 1 else counted(len(others), 'other site')}"


def _strengths(worths: Mapping[str, _Worth], margin: float) -> dict[str, float]:
    """From -1 to 1, against the largest sure effect. One lost in its own noise stays pale."""
    found = {site: worth.interval for site, worth in worths.items()}
    unknown = _UNKNOWN_NOISE * max(abs(at.estimate) for at in found.values())
    noise = {
        site: at.high - at.low if at.bounded else unknown
        for site, at in found.items()
        if at.low < 0 < at.high
    }
    largest = max([margin, *(abs(at.estimate) for site, at in found.items() if site not in noise)])
    shares = {
        site: at.estimate / (max(largest, noise.get(site, 0)) or 1) for site, at in found.items()
    }
    return {
        site: share if site in noise else math.copysign(math.sqrt(abs(share)), share)
        for site, share in shares.items()
    }


def _chain(count: int, row_height: int, ordered: bool) -> Json:
    """The frame, with a line from input to output if the sites are in the model's order."""
    line, word, edge = (0.4 + pixels / row_height for pixels in (12, 21, 30 if ordered else 4))
    last = count - 1
    # Plotly shows no hover label that is taller than its figure.
    edge = max(edge, (_LEAST_HEIGHT / row_height - last) / 2)
    spine = {"type": "line", "x0": 0.5, "x1": 0.5, "y0": -line, "y1": last + line}
    ends = {"input": -word, "output": last + word} if ordered else {}
    hidden = {"visible": False, "fixedrange": True}
    return {
        "height": round((last + 2 * edge) * row_height),
        "margin": {"l": 0, "r": 0, "t": 0, "b": 0},
        "xaxis": hidden | {"range": [-0.005, 1.005]},
        "yaxis": hidden | {"range": [last + edge, -edge]},
        "annotations": [{"x": 0.5, "y": y, "text": _small(name)} for name, y in ends.items()],
        "shapes": [spine | {"line": {"color": FAINT, "width": 2}, "layer": "below"}] * ordered,
    }


def _descriptions(table: TrialTable) -> Mapping[str, str]:
    # A table from elsewhere names no model, but may have the paper's sites.
    spec = BILSTM if studies_paper(table) else BUILT_IN.get(table.setting("model", "name"))
    return {site.name: site.description for site in spec.sites} if spec else {}


def _traced(table: TrialTable) -> bool:
    """A table's columns and an objective's sites are in whatever order they were written."""
    return table.study is not None and not table.has_own_loop


def _small(text: str) -> str:
    return f'<span style="font-size:11px">{text}</span>'


def _text(row: int, side: str, text: str) -> Json:
    left = side == "left"
    place = {"x": int(not left), "xanchor": side, "xshift": 8 if left else -8, "y": row}
    return place | {"text": text, "align": side, "font": {"size": 12}}
