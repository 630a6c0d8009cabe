"""The model as a chain of sites, each coloured by its effect."""

from collections.abc import Mapping

from dropscout.analysis.paper import studies_paper
from dropscout.analysis.results import Analysis, Interval
from dropscout.analysis.table import TrialTable
from dropscout.analysis.wording import placement_name, sentences
from dropscout.dashboards.figures.chart import (
    FAINT,
    INK,
    WORSE_TO_BETTER,
    Chart,
    Json,
    hover,
    label,
)
from dropscout.dashboards.tables import EFFECTS
from dropscout.spaces.bilstm import BILSTM

_MOST_TALL_ROWS = 10


def measures(analysis: Analysis) -> list[str]:
    """The kinds of site effect that the study holds, those known for most sites first."""
    known = {
        key: sum(getattr(effect, key) is not None for effect in analysis.ablation.sites)
        for key in ("alone", "tuned", "average")
    }
    return sorted(filter(known.__getitem__, known), key=lambda key: -known[key])


def model(analysis: Analysis) -> Chart | None:
    if not (known := measures(analysis)):
        return None
    measure, units, chosen = known[0], analysis.units, analysis.recommendation.configuration
    studied = {effect.site: effect for effect in analysis.ablation.sites}
    described = _descriptions(analysis.table)
    sites = {site: described.get(site, "") for site in (*described, *studied)}
    if len(sites) > _MOST_TALL_ROWS:
        sites = {site: about for site, about in sites.items() if site in studied}
    tall = len(sites) <= _MOST_TALL_ROWS
    found: dict[str, Interval] = {
        site: interval for site, effect in studied.items() if (interval := getattr(effect, measure))
    }
    # The scale reaches the ends of the intervals, so that an effect lost in noise stays pale.
    reach = max(
        abs(at.estimate) + (at.high - at.low) / 2 if at.bounded else abs(at.estimate)
        for at in found.values()
    )
    annotations, hovers = [], []
    for row, (site, about) in enumerate(sites.items()):
        together = studied[site].together if site in studied else ()
        shared = f"together with {placement_name(s for s in together if s != site)}"
        about = shared if len(together) > 1 else about
        name = (
            f"<b>{label(site, 28, 1)}</b>" if tall or site in chosen.dropout else label(site, 28, 1)
        )
        name += f" at {chosen.dropout[site]:.3g}" if site in chosen.dropout else ""
        estimate, _, bounds = units.brief(found.get(site)).partition(" ")
        worth = f"<b>{estimate}</b>" if estimate else _small("not measured")
        if tall:
            name += f"<br>{_small(label(_clipped(about), 99))}" * bool(about)
            worth += f"<br>{_small(bounds.strip('()'))}" * bool(bounds)
        annotations += [_text(row, "left", name), _text(row, "right", worth)]
        hovers.append(hover(site, about, units.gain(found[site]) if site in found else ""))
    boxes = {
        "type": "bar",
        "orientation": "h",
        "x": [1] * len(sites),
        "y": list(range(len(sites))),
        "width": 0.78 if tall else 0.86,
        "marker": {
            "color": [found[site].estimate if site in found else 0 for site in sites],
            "colorscale": WORSE_TO_BETTER,
            "cmin": -(reach or 1),
            "cmax": reach or 1,
            "cornerradius": 6 if tall else 3,
            "line": {
                "color": [INK if site in chosen.dropout else FAINT for site in sites],
                "width": [2.5 if site in chosen.dropout else 0.7 for site in sites],
            },
        },
        "hoverinfo": "text",
        "hovertext": hovers,
    }
    # The columns of a table from elsewhere need not be in the model's order.
    ends = {-1: "input", len(sites): "output"} if described else {}
    beyond = (0.95 if tall else 1.5) if ends else 0.55
    annotations += [
        {"x": 0.5, "y": row + (0.25 if row < 0 else -0.25) * tall, "text": _small(name)}
        for row, name in ends.items()
    ]
    spine = {"type": "line", "x0": 0.5, "x1": 0.5, "y0": -0.6, "y1": len(sites) - 0.4}
    layout = {
        "height": round((len(sites) - 1 + 2 * beyond) * (56 if tall else 22)),
        "margin": {"l": 0, "r": 0, "t": 0, "b": 0},
        "xaxis": {"visible": False, "range": [-0.01, 1.01], "fixedrange": True},
        "yaxis": {
            "visible": False,
            "range": [len(sites) - 1 + beyond, -beyond],
            "fixedrange": True,
        },
        "annotations": annotations,
        "shapes": [spine | {"line": {"color": FAINT, "width": 2}, "layer": "below"}] * bool(ends),
    }
    guess = analysis.recommendation.verdict == "inconclusive"
    caption = sentences(
        f"Each site's effect{' in points' * units.accuracy} while exploring: "
        f"{EFFECTS[measure][1]}. Blue helps, orange hurts.",
        f"Outlined: {'the best guess' if guess else 'recommended'}." * bool(chosen.dropout),
    )
    return Chart("Where dropout helps", caption, [boxes], layout)


def _descriptions(table: TrialTable) -> Mapping[str, str]:
    if studies_paper(table):
        return {site.name: site.description for site in BILSTM.sites}
    described: Mapping[str, str] = (table.record or {}).get("sites") or {}
    return described


def _clipped(description: str) -> str:
    return description if len(description) <= 40 else description[:39] + "…"


def _small(text: str) -> str:
    return f'<span style="font-size:11px">{text}</span>'


def _text(row: int, side: str, text: str) -> Json:
    left = side == "left"
    place = {"x": int(not left), "xanchor": side, "xshift": 8 if left else -8, "y": row}
    return place | {"text": text, "align": side, "font": {"size": 13}}
