"""What the full report says, and in which order."""

from collections.abc import Iterator

from dropscout.analysis.findings import heading
from dropscout.analysis.results import Analysis
from dropscout.analysis.wording import sentences
from dropscout.dashboards.report import tables
from dropscout.dashboards.report.applying import applying
from dropscout.dashboards.report.blocks import Block, Bullets, Document, Paragraph, Section
from dropscout.dashboards.report.comparison import compared
from dropscout.dashboards.report.evidence import evidence
from dropscout.dashboards.report.record import record_of
from dropscout.dashboards.report.summary import summary

_OPEN = ("studies", "apply")


def document(analysis: Analysis) -> Document:
    """The summary, then the rest. Sections with nothing to say are left out."""
    first, ablation = summary(analysis), analysis.ablation
    diagnostics = [Paragraph(found.text, key=found.kind) for found in analysis.diagnostics]
    basis = Paragraph(
        "An effect is positive when it improves the score, and parentheses hold its 95% interval. "
        "Effects are estimated from all trainings, so they differ from the differences between "
        f"single scores, which are partly luck. {ablation.basis}"
    )
    sites = [
        tables.site_effects(analysis),
        tables.interactions(analysis),
        tables.site_rates(analysis),
    ]
    settings = tables.settings(analysis)
    parts: list[tuple[str, str, list[Block | None]]] = [
        ("studies", "Studies compared", [compared(analysis)]),
        ("evidence", "Behind the verdict", [*evidence(analysis)]),
        ("findings", "Findings in full", [*_findings(analysis)]),
        ("diagnostics", "Diagnostics", [Bullets(diagnostics) if diagnostics else None]),
        ("placements", "Placements and rates", [tables.placements(analysis)]),
        ("sites", "Sites", [basis, *sites] if ablation.sites else []),
        ("settings", "Settings", [basis if settings and not ablation.sites else None, settings]),
        ("data_sizes", "Amount of data", [tables.data_sizes(analysis)]),
        ("record", "Record", [record_of(analysis)]),
        ("apply", "Put it into your model", [*applying(analysis)]),
    ]
    rest = (
        Section(key, title, list(filter(None, blocks)), folded=key not in _OPEN)
        for key, title, blocks in parts
    )
    said = {section.key for section in first.sections}
    return Document(
        first.title, [*first.sections, *(s for s in rest if s.blocks and s.key not in said)]
    )


def _findings(analysis: Analysis) -> Iterator[Block]:
    for finding in analysis.findings:
        yield Paragraph(sentences(finding.text, finding.paper), heading(finding), finding.question)
