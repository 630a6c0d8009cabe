"""What a run recorded about its settings, data and environment."""

from collections.abc import Mapping
from typing import Any

from dropscout.analysis.results import Analysis
from dropscout.analysis.wording import plain
from dropscout.dashboards.report.blocks import Bullets, Paragraph
from dropscout.spaces.own_dropout import OWN_DROPOUT

_RECORDED = ("settings", "model", "data", "seeds", "environment", "compute")
_NOT_SHOWN = ("evidence", OWN_DROPOUT)
"""Of how a training ran: what guards compare, and what a note has said."""
_MOST_ITEMS = 12


def record_of(analysis: Analysis) -> Bullets | None:
    record, items = analysis.table.record or {}, []
    for name in _RECORDED:
        part = record.get(name) or {}
        flat = {key: value for key, value in part.items() if not isinstance(value, Mapping)}
        groups = {name: flat} | {f"{name}.{key}": part[key] for key in part if key not in flat}
        for label, group in groups.items():
            if text := _entries({key: value for key, value in group.items() if key != "notices"}):
                items.append(Paragraph(text, f"{label}:"))
    ran = {
        training["trial"]: {k: v for k, v in training["as_run"].items() if k not in _NOT_SHOWN}
        for training in record.get("trainings", ())
    }
    for score in filter(None, (analysis.recommendation.leader, analysis.recommendation.baseline)):
        if score.trials and (text := _entries(ran.get(score.trials[0]) or {})):
            name = analysis.units.dropout(score.configuration)
            label = f"trial {score.trials[0]} as it ran ({name}):"
            items.append(Paragraph(text, label))
    if items:
        items.append(Paragraph("record.json has all of this, and how every training ran."))
    return Bullets(items) if items else None


def _entries(values: Mapping[str, Any]) -> str:
    known = {key: value for key, value in values.items() if value not in (None, "", [], {}, ())}
    return "; ".join(f"{key} {_entry(value)}" for key, value in known.items())


def _entry(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"({_entries(value)})"
    if isinstance(value, list | tuple):
        more = f", and {len(value) - _MOST_ITEMS:,} more" * (len(value) > _MOST_ITEMS)
        return f"[{', '.join(map(_entry, value[:_MOST_ITEMS]))}{more}]"
    return f"{value:.6g}" if isinstance(value, float) and not value.is_integer() else plain(value)
