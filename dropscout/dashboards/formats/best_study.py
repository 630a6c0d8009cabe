"""best.toml: the study, narrowed to the recommended configuration."""

from typing import Any

import tomli_w

from dropscout.analysis.results import Analysis


def best_study(analysis: Analysis) -> str:
    table, chosen = analysis.table, analysis.recommendation.configuration
    study: dict[str, Any] = dict(table.study or {})
    study["space"] = {
        name: value if isinstance(value, int | float) else str(value)
        for name, value in chosen.params.items()
    }
    study["dropout"] = {"placements": [dict(chosen.dropout) or []]}
    if table.setting("model", "objective"):
        # An objective knows its sites only from the study file, and reads a rate for each.
        study["dropout"]["sites"] = list(table.sites)
    if chosen.kinds:
        study["dropout"]["kinds"] = dict(chosen.kinds)
    search = study.get("search", {})
    study["search"] = {key: search[key] for key in ("seed", "direction") if key in search}
    study["search"] |= {"sampler": "grid", "confirm_seeds": 0, "baseline": False}
    comment = (
        f"# Trains the recommended configuration. Verdict: {analysis.recommendation.verdict}.\n"
    )
    if table.study is None:
        comment += "# It comes from a table of results: add [model] and [data] to run it.\n"
    return f"{comment}\n{tomli_w.dumps(study)}"
