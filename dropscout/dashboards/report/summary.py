"""The first page of a report: what to do, how sure that is, and how it was found."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from dropscout.analysis.results import Analysis
from dropscout.analysis.wording import plain, sentences
from dropscout.dashboards.report import evidence
from dropscout.dashboards.report.ablation_table import ablation_table
from dropscout.dashboards.report.blocks import Block, Bullets, Code, Document, Paragraph, Section
from dropscout.dashboards.report.comparison import compared
from dropscout.dashboards.report.length import clipped, words
from dropscout.dashboards.report.main_figure import main_figure
from dropscout.spaces.factors import DROPOUT

MOST_WORDS = 450
_ROWS = 4


def summary(analysis: Analysis) -> Document:
    """Within `MOST_WORDS` in every format. What does not fit is in the full report."""
    return next(draft for draft in _drafts(analysis) if words(draft) <= MOST_WORDS)


def _drafts(analysis: Analysis) -> Iterator[Document]:
    """Ever shorter: without what the table repeats, other studies, open answers, long texts."""
    answers = [
        Paragraph(finding.summary, key=finding.question)
        for finding in analysis.findings
        if finding.summary
    ]
    if studies := compared(analysis):
        for rows in range(_ROWS, 1, -1):
            draft = _draft(analysis, rows, answers)
            yield replace(
                draft, sections=[*draft.sections, Section("studies", "Studies compared", [studies])]
            )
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
    found = analysis.recommendation
    yield Paragraph(found.text)
    if len(analysis.verdicts) > 1 and rows in (None, _ROWS):
        texts = (each.text for each in analysis.verdicts if each.factor != DROPOUT.name)
        yield from (Paragraph(text) for text in texts if text not in found.text)
    cautions = dict.fromkeys(each.brief for each in analysis.diagnostics if each.brief)
    facts = [
        _advice(analysis),
        evidence.best_observed(analysis) if analysis.table.sites and not found.gain else None,
        Paragraph(found.original or "", "Your current dropout:"),
        Paragraph(f"{'; '.join(cautions)}." if cautions else "", "Caution:"),
        Paragraph(found.next_step or "", "Next step:"),
    ]
    yield Bullets(said) if (said := [fact for fact in facts if fact and fact.text]) else None
    yield Code(found.command, "sh") if found.command else None
    ablation = ablation_table(analysis) if analysis.table.ablated else None
    yield ablation or evidence.contenders(analysis, rows)
    yield main_figure(analysis)


def _advice(analysis: Analysis) -> Paragraph | None:
    """None where the headline is the whole of it."""
    found, units, table = analysis.recommendation, analysis.units, analysis.table
    chosen, varied = found.configuration, evidence.varied(analysis)
    settings = [f"{name} {plain(chosen.params[name])}" for name in varied if name in chosen.params]
    if not table.factors and all(setting in found.headline for setting in settings):
        return None
    dropout = f"dropout ({units.dropout(chosen)})" if chosen.dropout else "no dropout"
    choice = ", ".join([dropout] * bool(table.sites) + settings)
    unsure = {each.verdict for each in analysis.verdicts} == {"inconclusive"}
    expected = f"Expected {units.metric}: {units.score(found.expected)}."
    simpler = "Another scored better, but only with a factor that is not shown to help."
    return Paragraph(
        sentences(f"{choice}.", expected, simpler * _passed_over(analysis)),
        "Best guess:" if unsure else "Recommended:",
    )


def _passed_over(analysis: Analysis) -> bool:
    """Whether the top score of several factors' comparisons has a factor that the advice lacks."""
    found, factors = analysis.recommendation, analysis.table.factors
    top, chosen = found.contenders[0].score.configuration, found.configuration
    helping = {each.factor for each in analysis.verdicts if each.verdict == "helps"}
    spare = (factor for factor in factors if factor.name not in helping)
    return len(factors) > 1 and any(each.is_on(top) and not each.is_on(chosen) for each in spare)
