"""What a report says, and in which order."""

from collections.abc import Iterator, Mapping
from typing import Any

from dropscout.analysis.findings import TITLES
from dropscout.analysis.results import Analysis
from dropscout.analysis.wording import (
    counted,
    dropout_name,
    plain,
    sentences,
    settings_name,
)
from dropscout.dashboards.report import tables
from dropscout.dashboards.report.blocks import Block, Bullets, Code, Document, Paragraph, Section
from dropscout.dashboards.report.unlisted import kept_by_objective, listed_sites, others
from dropscout.spaces.configuration import Configuration
from dropscout.spaces.own_dropout import OWN_DROPOUT
from dropscout.spaces.sections import HUGGING_FACE_PREFIX

_RECORDED = ("settings", "model", "data", "seeds", "environment", "compute")
_NOT_SHOWN = ("evidence", OWN_DROPOUT)
"""Of how a training ran: what guards compare, and what a note has said."""
_MOST_ITEMS = 12


def document(analysis: Analysis) -> Document:
    """Sections with nothing to say are left out."""
    ablation = analysis.ablation
    diagnostics = [Paragraph(found.text, key=found.kind) for found in analysis.diagnostics]
    effects = tables.site_effects(analysis), tables.interactions(analysis)
    basis = Paragraph(
        "Effects come from the exploration and are positive when they improve the score. "
        "Parentheses hold 95% intervals, which allow for the number of sites or levels compared. "
        "A comparison of bests is net of luck, so it can differ from that of their scores. "
        + ablation.basis
    )
    parts: list[tuple[str, str, list[Block | None]]] = [
        ("verdict", analysis.recommendation.headline, [*_verdict(analysis)]),
        ("findings", "Findings", [*_findings(analysis)]),
        ("diagnostics", "Diagnostics", [Bullets(diagnostics) if diagnostics else None]),
        ("placements", "Placements and rates", [tables.placements(analysis)]),
        (
            "sites",
            "Sites",
            [basis, *effects, tables.site_rates(analysis)] if ablation.sites else [],
        ),
        ("settings", "Other settings", [tables.settings(analysis)]),
        ("data_sizes", "Amount of data", [tables.data_sizes(analysis)]),
        ("methods", "Methods", [Paragraph(analysis.methods)]),
        ("record", "Record", [_record(analysis)]),
        ("apply", "Put it into your model", [*_apply(analysis)]),
    ]
    sections = (Section(key, title, list(filter(None, blocks))) for key, title, blocks in parts)
    return Document(f"Dropout study: {analysis.table.name}", [s for s in sections if s.blocks])


def _described(configuration: Configuration) -> str:
    settings = f" ({settings_name(configuration.params)})" if configuration.params else ""
    return dropout_name(configuration) + settings


def _verdict(analysis: Analysis) -> Iterator[Block | None]:
    found, best, units = analysis.recommendation, analysis.best_observed, analysis.units
    yield Paragraph(found.text)
    notices = (*analysis.table.notices, kept_by_objective(analysis))
    yield from (Paragraph(notice, "Note:") for notice in notices if notice)
    on = " on the reserved examples" * (found.column == "reserved")
    explored = " while exploring" * found.confirmed
    states = ", ".join(f"{count:,} {state}" for state, count in analysis.counts.items() if count)
    facts = [
        Paragraph(
            f"{_described(found.configuration)}. Expected {units.metric}{on}: "
            f"{units.score(found.expected)}.",
            "Best guess:" if found.verdict == "inconclusive" else "Recommended:",
        ),
        Paragraph(
            f"{units.score(best.value)} with {_described(best.configuration)}, from "
            f"{counted(best.trainings, 'training')}. The best of many results is partly luck.",
            f"Best observed{explored}:",
        ),
        Paragraph(found.original or "", "As it came:"),
        Paragraph(f"{states}.", "Trainings:"),
        Paragraph(found.next_step or "", "To settle it:"),
    ]
    yield Bullets([fact for fact in facts if fact.text])
    yield Code(found.command, "sh") if found.command else None
    yield tables.contenders(analysis)
    yield Paragraph(found.basis)


def _findings(analysis: Analysis) -> Iterator[Block]:
    for finding in analysis.findings:
        label = f"{TITLES[finding.question]} {finding.status.replace('_', ' ').capitalize()}."
        yield Paragraph(sentences(finding.text, finding.paper), label, finding.question)


def _record(analysis: Analysis) -> Bullets | None:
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
            label = f"trial {score.trials[0]} as it ran ({dropout_name(score.configuration)}):"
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


def _apply(analysis: Analysis) -> Iterator[Block]:
    table, found = analysis.table, analysis.recommendation
    chosen, model = found.configuration, (table.study or {}).get("model", {})
    guess = "This is a best guess, not an established gain." * (found.verdict == "inconclusive")
    name = model.get("name")
    if name and not name.startswith(HUGGING_FACE_PREFIX):
        trains = f"In the report's folder, this trains {name} with {_described(chosen)}."
        yield Paragraph(sentences(guess, trains))
        yield Code("dropscout run best.toml", "sh")
        return
    rates, options = dict(chosen.dropout), f", kinds={dict(chosen.kinds)!r}" * bool(chosen.kinds)
    rest, elsewhere = (
        "The call switches off any other dropout that the model has.",
        ", and 0 elsewhere",
    )
    if others(table) == "keep":
        rates, options = (
            dict.fromkeys(listed_sites(analysis), 0.0) | rates,
            f'{options}, others="keep"',
        )
        rest, elsewhere = (
            "The call leaves any other dropout as the model has it, as the study did.",
            "",
        )
    by_hand = None
    if table.study is None or model.get("objective"):
        by_hand = f"If the sites are not module paths, set these rates yourself{elsewhere}."
    settings = f"Train with {settings_name(chosen.params)}." if chosen.params else None
    yield Paragraph(sentences(guess, rest, by_hand, settings))
    yield Code(f"import dropscout\n\ndropscout.apply(model, {rates!r}{options})", "python")
