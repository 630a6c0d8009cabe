"""best.toml: the study, narrowed to the recommended configuration."""

from functools import partial
from pathlib import Path
from typing import Any

import tomli_w

from dropscout.analysis.results import Analysis
from dropscout.dashboards.report.as_trained import listed_sites, others
from dropscout.spaces.built_in import BUILT_IN
from dropscout.spaces.depth import split_depth
from dropscout.spaces.paths import from_folder, with_paths
from dropscout.spaces.patterns import is_pattern
from dropscout.spaces.values import written_fixed

SEEDS = 5
"""Enough for the score to have an interval."""


def best_study(analysis: Analysis, folder: Path | None = None) -> str:
    """Paths within the project are relative to `folder`, so that the two can be moved together."""
    table, chosen = analysis.table, analysis.recommendation.configuration
    study: dict[str, Any] = dict(table.study or {})
    if folder:
        study = with_paths(study, partial(from_folder, folder=folder))
    study["space"] = {name: written_fixed(value) for name, value in chosen.params.items()}
    study.pop("ablation", None)
    study["dropout"] = _dropout(analysis)
    search = study.get("search", {})
    study["search"] = {key: search[key] for key in ("seed", "direction", "allow") if key in search}
    if table.has_own_loop:
        study["search"]["direction"] = "maximize" if table.maximize else "minimize"
    study["search"] |= {"sampler": "grid", "seeds": SEEDS, "confirm_seeds": 0, "baseline": False}
    verdict = f" Verdict: {found}." if (found := analysis.recommendation.verdict) else ""
    comment = f"# Trains the recommended configuration.{verdict}\n"
    if table.study is None:
        comment += "# It comes from a table of results: add [model] and [data] to run it.\n"
    return f"{comment}\n{tomli_w.dumps(study)}"


def _dropout(analysis: Analysis) -> dict[str, Any]:
    table, chosen = analysis.table, analysis.recommendation.configuration
    section: dict[str, Any] = {"placements": [dict(chosen.dropout) or []]}
    is_users = table.study is not None and table.setting("model", "name") not in BUILT_IN
    if is_users or others(table) == "keep":
        # These are set to 0 where the placement has no rate, and an objective reads them all.
        section["sites"] = listed_sites(analysis)
    section["others"] = others(table)
    # A site of a user's model may default to another kind, or to a rate that rises with depth.
    has_defaults = is_users and not table.has_own_loop
    stated = {
        s: split_depth(chosen.kind(s)) for s in (chosen.dropout if has_defaults else chosen.kinds)
    }
    labels = (table.study or {}).get("dropout", {}).get("labels", {})
    tables = {
        "kinds": {site: kind for site, (kind, _) in stated.items()},
        "depth": {site: depth for site, (_, depth) in stated.items() if is_pattern(site)},
        "labels": {site: labels[site] for site in section.get("sites", ()) if site in labels},
    }
    return section | {key: by_site for key, by_site in tables.items() if by_site}
