"""best.toml: the study, narrowed to the recommended configuration."""

from typing import Any

import tomli_w

from dropscout.analysis.results import Analysis
from dropscout.dashboards.report.unlisted import listed_sites, others


def best_study(analysis: Analysis) -> str:
    table, chosen = analysis.table, analysis.recommendation.configuration
    study: dict[str, Any] = dict(table.study or {})
    study["space"] = {
        name: value if isinstance(value, int | float) else str(value)
        for name, value in chosen.params.items()
    }
    study["dropout"] = {"placements": [dict(chosen.dropout) or []]}
    if table.has_own_loop or others(table) == "keep":
        # These are set to 0 where the placement has no rate, and an objective reads them all.
        study["dropout"]["sites"] = listed_sites(analysis)
    study["dropout"]["others"] = others(table)
    if chosen.kinds:
        study["dropout"]["kinds"] = dict(chosen.kinds)
    search = study.get("search", {})
    study["search"] = {key: search[key] for key in ("seed", "direction", "allow") if key in search}
    if table.has_own_loop:
        study["search"]["direction"] = "maximize" if table.maximize else "minimize"
    study["search"] |= {"sampler": "grid", "confirm_seeds": 0, "baseline": False}
    comment = (
        f"# Trains the recommended configuration. Verdict: {analysis.recommendation.verdict}.\n"
    )
    if table.study is None:
        comment += "# It comes from a table of results: add [model] and [data] to run it.\n"
    return f"{comment}\n{tomli_w.dumps(study)}"
