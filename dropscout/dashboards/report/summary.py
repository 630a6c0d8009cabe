"""The first page of a report: what to do, how sure that is, and how it was found."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from dropscout.analysis.results import Analysis
from dropscout.dashboards.report import evidence
from dropscout.dashboards.report.ablation_table import ablation_table
from dropscout.dashboards.report.blocks import Block, Bullets, Code, Document, Paragraph, Section
from dropscout.dashboards.report.length import clipped, words
from dropscout.dashboards.report.main_figure import main_figure
from dropscout.spaces.factors import DROPOUT

MOST_WORDS = 450
_ROWS = 4


def summary(analysis: Analysis) -> Document:
    """Within `MOST_WORDS` in every format. What does not fit is in the full report."""
    return next(draft for draft in _drafts(analysis) if words(draft) <= MOST_WORDS)


def _drafts(analysis: Analysis) -> Iterator[Document]:
    """Ever shorter: without what the table repeats, runners-up, open answers, long texts."""
    answers = [
        Paragraph(finding.summary, key=finding.question)
        for finding in analysis.findings
        if finding.summary
    ]
    for rows in range(_ROWS, 1, -1):
        yield (draft := _draft(analysis, rows, answers))
    for finding in reversed(analysis.findings):
        if finding.answer == "open":
            answers = [answer for answer in answers if answer.key != finding.question]
            yield (draft := _draft(analysis, 2, answers))
    for most in range(100, 9, -5):
        yield clipped(draft, most)
    first, *rest = (draft := clipped(draft, 10)).sections
    yield replace(draft, sections=[replace(first, blocks=first.blocks[:1]), *rest])


def _draft(analysis: Analysis, rows: int, answers: Sequence[Paragraph]) -> Document:
    blocks = list(filter(None, verdict(analysis, rows)))
    sections = [
        Section("verdict", analysis.recommendation.headline, blocks),
        Section("answers", "Findings", [Bullets(answers)] * bool(answers)),
        Section("methods", "Methods", [Paragraph(analysis.methods)]),
    ]
    table = analysis.table
    kind = "Ablation study" if table.ablated else "Dropout study" if table.sites else "Study"
    return Document(f"{kind}: {table.name}", [section for section in sections if section.blocks])


def verdict(analysis: Analysis, rows: int | None = None) -> Iterator[Block | None]:
    found, units = analysis.recommendation, analysis.units
    yield Paragraph(found.text)
    if rows is None or rows == _ROWS:
        texts = (each.text for each in analysis.verdicts if each.factor != DROPOUT.name)
        yield from (Paragraph(text) for text in texts if text not in found.text)
    cautions = dict.fromkeys(each.brief for each in analysis.diagnostics if each.brief)
    facts = [
        Paragraph(
            f"{evidence.described(analysis, found.configuration)}. "
            f"Expected {units.metric}: {units.score(found.expected)}.",
            "Best guess:" if found.verdict == "inconclusive" else "Recommended:",
        ),
        evidence.best_observed(analysis) if analysis.table.sites and not found.gain else None,
        Paragraph(found.original or "", "Your current dropout:"),
        Paragraph(f"{'; '.join(cautions)}." if cautions else "", "Caution:"),
        Paragraph(found.next_step or "", "Next step:"),
    ]
    yield Bullets([fact for fact in facts if fact and fact.text])
    yield Code(found.command, "sh") if found.command else None
    ablation = ablation_table(analysis) if analysis.table.ablated else None
    yield ablation or evidence.contenders(analysis, rows)
    yield main_figure(analysis)
