"""What we add to the Optuna dashboard's pages, as the parts that dashboard.js puts in place."""

from collections.abc import Mapping
from typing import Any

from dropscout.dashboards.figures import DARK, Chart
from dropscout.dashboards.formats import Unplaced, rendered
from dropscout.dashboards.live.runs import Run
from dropscout.dashboards.live.snapshot import Snapshot
from dropscout.files import printable

_MOST_CAUSES = 8
_EFFECTS = ("sites", "settings")
"""They stand where Optuna has its importances, which have no sign and no interval."""


def panels(run: Run, view: str, asked: Mapping[str, str]) -> dict[str, Any]:
    """`view` is `row` for the list of runs, or else the name of Optuna's page."""
    snapshot = run.snapshot()
    results = snapshot and snapshot.results
    drawn: dict[str, Chart] = {}
    facts: dict[str, Any] = {}
    if results and view == "history":
        drawn = results.charts
    elif results and view == "analytics":
        x, y = results.configurations.chosen_axes(asked.get("x"), asked.get("y"))
        drawn = results.configurations.charts(x, y)
        drawn |= {name: results.charts[name] for name in _EFFECTS if name in results.charts}
        facts = {"axes": results.configurations.axes, "x": x, "y": y}
    facts |= {
        "run": run,
        "snapshot": snapshot,
        "results": results,
        "view": view,
        "counts": snapshot and _counts(snapshot),
        "unplaced": Unplaced(drawn),
        "most_causes": _MOST_CAUSES,
    }
    parts = ("row",) if view == "row" else ("status", "failures", "above", "below")
    return {
        "id": snapshot and run.id_of(snapshot),
        "name": printable(run.folder.name),
        "has": _plottable(snapshot) if snapshot else "",
        "parts": {p: printable(rendered("panels.html", part=p, **facts)).strip() for p in parts},
        "figures": {name: chart.json() for name, chart in drawn.items()},
        "dark": DARK,
    }


def _counts(snapshot: Snapshot) -> str:
    counts = (f"{len(own):,} {name}" for name, own in snapshot.by_state.items() if own)
    return ", ".join(counts) or "none yet"


def _plottable(snapshot: Snapshot) -> str:
    scored = any(trial.value is not None for trial in snapshot.trials)
    return "trials" * bool(snapshot.trials) + " scores" * scored
