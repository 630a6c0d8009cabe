"""The model as a chain of sites, each coloured by its effect."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from dropscout.analysis.findings import studies_paper
from dropscout.analysis.interval import Interval
from dropscout.analysis.results import Analysis, SiteEffect
from dropscout.analysis.table import TrialTable
from dropscout.analysis.wording import counted, sentences
from dropscout.dashboards.figures.chart import FAINT, INK, Chart, Json, hover, label, shade
from dropscout.dashboards.report import EFFECTS
from dropscout.spaces.bilstm import BILSTM
from dropscout.spaces.built_in import BUILT_IN

_MOST_TALL_ROWS = 8
_UNKNOWN_NOISE = 8
"""Times the largest effect: how wide a missing interval counts as."""
_MEASURES = {key: EFFECTS[key] for key in ("in_best", "alone", "average", "tuned")}


@dataclass(frozen=True)
class _Worth:
    measure: str
    interval: Interval


def model(analysis: Analysis) -> Chart | None:
    effects = {effect.site: effect for effect in analysis.ablation.sites}
    worths = {site: found for site in effects if (found := _worth(effects[site]))}
    if not worths:
        return None
    units, chosen = analysis.units, analysis.recommendation.configuration.dropout
    described = _descriptions(analysis.table)
    sites = list(dict.fromkeys((*described, *effects)))
    tall = len(sites) <= _MOST_TALL_ROWS
    measures = [key for key in _MEASURES if any(w.measure == key for w in worths.values())]
    annotations, hovers = [], []
    for row, site in enumerate(sites):
        about = _sharing(effects.get(site)) or described.get(site, "")
        name = label(site, 28, 1)
        name = f"<b>{name}</b>" if tall or site in chosen else name
        name += f" at {chosen[site]:.3g}" if site in chosen else ""
        name += f"<br>{_small(label(_clipped(about)))}" * bool(tall and about)
        number, detail = _small("not measured"), ""
        if worth := worths.get(site):
            estimate, _, bounds = units.brief(worth.interval).partition(" ")
            measure = _MEASURES[worth.measure][0].lower()
            number = f"{_small(measure)}  " * (len(measures) > 1) + f"<b>{estimate}</b>"
            number += f"<br>{_small(bounds.strip('()'))}" * bool(tall and bounds)
            detail = f"{measure}: {units.gain(worth.interval)}"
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
    layout = _chain(len(sites), 56 if tall else 22, bool(described) or _traced(analysis.table))
    layout["annotations"] += annotations
    guess = analysis.recommendation.verdict == "inconclusive"
    caption = sentences(
        f"Each site's gain{' in points' * units.accuracy}.",
        *("{}: {}.".format(*_MEASURES[key]) for key in measures),
        "Blue helps, orange hurts, and pale is slight or unsure.",
        f"Outlined: {'the best guess' if guess else 'recommended'}." * bool(chosen),
    )
    return Chart("Where dropout helps", caption, [boxes], layout)


def _worth(effect: SiteEffect) -> _Worth | None:
    """A site of the leader is drawn with the leader's rate, so it shows its worth there."""
    known = {key: found for key in _MEASURES if (found := getattr(effect, key))}
    if effect.in_best == effect.alone:
        known.pop("in_best", None)
    return next((_Worth(*measured) for measured in known.items()), None)


def _sharing(effect: SiteEffect | None) -> str:
    others = [site for site in effect.together if site != effect.site] if effect else []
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
    return {site: math.copysign(math.sqrt(abs(share)), share) for site, share in shares.items()}


def _chain(count: int, row_height: int, ordered: bool) -> Json:
    """The frame, with a line from input to output if the sites are in the model's order."""
    line, word, edge = (0.4 + pixels / row_height for pixels in (12, 21, 30 if ordered else 4))
    last = count - 1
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


def _clipped(description: str) -> str:
    return description if len(description) <= 46 else description[:45] + "…"


def _small(text: str) -> str:
    return f'<span style="font-size:11px">{text}</span>'


def _text(row: int, side: str, text: str) -> Json:
    left = side == "left"
    place = {"x": int(not left), "xanchor": side, "xshift": 8 if left else -8, "y": row}
    return place | {"text": text, "align": side, "font": {"size": 13}}
