"""Several studies side by side."""

from dropscout.analysis.results import Analysis
from dropscout.dashboards.report.blocks import Table, filled_table


def each_study(analysis: Analysis) -> list[Analysis]:
    return [analysis, *analysis.others]


def compared(analysis: Analysis) -> Table | None:
    if not analysis.others:
        return None
    rows = []
    for study in each_study(analysis):
        found, units = study.recommendation, study.units
        scores = [units.score(at.value) if at else "" for at in (found.baseline, found.leader)]
        trainings = f"{sum(study.counts.values()):,}"
        name = f"{study.table.name} ({units.metric})"
        expected = units.score(found.expected)
        rows.append([name, found.headline, trainings, expected, *scores, units.brief(found.gain)])
    caption = "The score to expect of each study's recommendation."
    if any(study.recommendation.gain for study in each_study(analysis)):
        caption += (
            " Then its best mean without and with dropout, and the gain, adjusted for chance, with "
            "its 95% interval."
        )
    caption += f" The other sections are about {analysis.table.name}."
    header = ["Study", "Verdict", "Trainings", "Expected", "Without", "With", "Gain"]
    return filled_table(caption, header, rows, 2)
