"""Every figure by name, and what to run where a study cannot support one."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import replace

from dropscout.analysis.results import Analysis
from dropscout.dashboards.figures import forest, model, placements, rates, settings, timelines
from dropscout.dashboards.figures.chart import Chart

_DRAWINGS: Mapping[str, Callable[[Analysis], Chart | None]] = {
    "gain": forest.gain,
    "model": model.model,
    "sites": forest.site_effects,
    "data_size": forest.data_size,
    "placements": placements.heat_map,
    "interactions": forest.interactions,
    "rates": rates.rate_curves,
    "model_size": settings.model_size,
    "settings": settings.settings,
    "curves": timelines.learning_curves,
    "progress": timelines.progress,
}

_NEEDS: Mapping[str, str] = {
    "gain": "No figure of the gain: train with and without dropout.",
    "model": "No diagram of the sites: train each site both on and off.",
    "sites": "No figure of site effects: train each site both on and off.",
    "data_size": "No figure of data size: give space.train_size several values, or report on "
    "several studies at once.",
    "placements": "No figure of placements: train a configuration with dropout.",
    "interactions": "No figure of interactions: train two sites alone, together and both off.",
    "rates": "No figure of rates: give dropout.rates several values.",
    "model_size": "No figure of model size: give space.hidden_size, or your model's own width, "
    "several values.",
    "curves": "No learning curves: use dropscout run, and in an objective call trial.report.",
    "progress": "No figure of compute: it takes two complete trainings, and in a table a trial or "
    "seconds column.",
}
_WITHOUT_SITES = ("curves", "progress")


def charts(studies: Sequence[Analysis]) -> dict[str, Chart]:
    """The first study's figures. Of several, also each one's heat map: `placements_1` and on."""
    drawn = {name: draw(studies[0]) for name, draw in _DRAWINGS.items()}
    drawn["studies"] = forest.studies(studies)
    for number, study in enumerate(studies if len(studies) > 1 else (), start=1):
        if chart := placements.heat_map(study, studies):
            title = f"{chart.title}: {study.table.name}"
            drawn[f"placements_{number}"] = replace(chart, title=title)
            if number == 1:
                drawn["placements"] = chart
    return {name: chart for name, chart in drawn.items() if chart}


def missing(analysis: Analysis, drawn: Container[str]) -> list[str]:
    """What to run for each figure that the study could have and lacks."""
    possible = _NEEDS if analysis.table.sites else _WITHOUT_SITES
    return [_NEEDS[name] for name in possible if name not in drawn]
