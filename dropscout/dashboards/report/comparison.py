"""Several studies side by side."""

from collections.abc import Sequence

from dropscout.analysis.findings import analyse
from dropscout.analysis.results import Analysis
from dropscout.dashboards.report.blocks import Table


def each_study(analysis: Analysis) -> list[Analysis]:
    """The main study's analysis, then each other study's own."""
    return [analysis, *(analyse([table]) for table in analysis.tables[1:])]


def verdicts(studies: Sequence[Analysis]) -> Table:
    rows = []
    for study in studies:
        found, units = study.recommendation, study.units
        scores = [units.score(at.value) if at else "" for at in (found.baseline, found.leader)]
        trainings = f"{sum(study.counts.values()):,}"
        name = f"{study.table.name} ({units.metric})"
        rows.append([name, found.headline, trainings, *scores, units.brief(found.gain)])
    caption = (
        "Each study's best score without and with dropout, and the gain with its 95% interval. "
        f"The rest of this page is about {studies[0].table.name}."
    )
    return Table(caption, ["Study", "Verdict", "Trainings", "Without", "With", "Gain"], rows, 2)
