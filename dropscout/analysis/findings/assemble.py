"""From trial tables to everything that a report says."""

from collections.abc import Sequence
from dataclasses import replace

from threadpoolctl import threadpool_limits

from dropscout.analysis.findings.answer import Answer, Context
from dropscout.analysis.findings.data_sizes import data_sizes
from dropscout.analysis.findings.diagnostics import diagnose
from dropscout.analysis.findings.interplay import Interplay
from dropscout.analysis.findings.methods import methods
from dropscout.analysis.findings.model_size import ModelSize
from dropscout.analysis.findings.multi_site import MultiSite
from dropscout.analysis.findings.naming import named_apart
from dropscout.analysis.findings.rate_range import RateRange
from dropscout.analysis.findings.recommendation import recommend
from dropscout.analysis.findings.settings import Settings
from dropscout.analysis.findings.single_site import SingleSite
from dropscout.analysis.findings.verdicts import factor_verdicts
from dropscout.analysis.results import Analysis, Finding, Recommendation
from dropscout.analysis.statistics import Comparisons, ResponseModel, Rows, ablate, decide, explored
from dropscout.analysis.table import TrialTable
from dropscout.errors import InputError

QUESTIONS: tuple[type[Answer], ...] = (
    SingleSite,
    MultiSite,
    RateRange,
    ModelSize,
    Interplay,
    Settings,
)
"""In the order of the report. A new finding needs its own file and an entry here."""
TITLES = {question.key: question.title for question in QUESTIONS}


def heading(finding: Finding) -> str:
    """Its question, and the answer in a few words."""
    asked = next(question for question in QUESTIONS if question.key == finding.question)
    answer = {"yes": asked.yes, "no": asked.no, "open": "Not settled."}[finding.answer]
    return f"{asked.title} {'Not tested.' if finding.status == 'not_tested' else answer}"


def analyse(tables: Sequence[TrialTable]) -> Analysis:
    """The first table is the main study. Others show how the best site changes with the data."""
    if not tables:
        raise InputError("there is no study to analyse")
    # The matrices are small. Beside a running study, BLAS's threads only wait for each other.
    with threadpool_limits(1, "blas"):
        main, *rest = (_analysed(Rows(table)) for table in named_apart(tables))
        others = tuple(_with_findings(*each, [each[1]]) for each in rest)
        analysis = _with_findings(*main, [comparisons for _, comparisons in (main, *rest)])
    return replace(
        analysis, tables=tuple(each.table for each in (analysis, *others)), others=others
    )


def _analysed(main: Rows) -> tuple[Analysis, Comparisons]:
    """Without the findings, which may draw on other studies."""
    decision = decide(main)
    recommendation = recommend(decision)
    means = explored(main) if recommendation.confirmed else decision.means
    verdicts = factor_verdicts(decision)
    comparisons = Comparisons(
        ResponseModel(main), decision.means.margin(), recommendation, verdicts
    )
    analysis = Analysis(
        tables=(main.table,),
        units=main.units,
        margin=comparisons.margin,
        counts={s: int((main.state == s).sum()) for s in ("complete", "pruned", "failed")},
        best_observed=means.score(int(means.observed.argmax())),
        recommendation=recommendation,
        findings=(),
        ablation=ablate(comparisons),
        data_sizes=(),
        diagnostics=diagnose(means, recommendation),
        methods=methods(means, decision.means),
        verdicts=verdicts,
    )
    return analysis, comparisons


def _with_findings(
    analysis: Analysis, own: Comparisons, studies: Sequence[Comparisons]
) -> Analysis:
    context = Context(own, analysis.ablation, data_sizes(studies))
    asked = (question for question in QUESTIONS if question.is_asked(analysis.table))
    findings = tuple(question.finding(context) for question in asked)
    return replace(analysis, findings=findings, data_sizes=context.data_sizes)


def recommendation_for(table: TrialTable) -> Recommendation:
    """The recommendation of `analyse`, without the cost of the rest."""
    return recommend(decide(Rows(table)))
