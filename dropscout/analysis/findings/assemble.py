"""From trial tables to everything that a report says."""

from collections.abc import Sequence

from dropscout.analysis.findings.data_sizes import data_sizes
from dropscout.analysis.findings.diagnostics import diagnose
from dropscout.analysis.findings.methods import methods
from dropscout.analysis.findings.paper import beside_paper
from dropscout.analysis.findings.questions import (
    Stages,
    model_size,
    multi_site,
    rate_range,
    single_site,
)
from dropscout.analysis.findings.recommendation import recommend
from dropscout.analysis.results import Analysis, Recommendation
from dropscout.analysis.statistics import Rows, ablate, decide, explored
from dropscout.analysis.table import TrialTable
from dropscout.errors import InputError


def analyse(tables: Sequence[TrialTable]) -> Analysis:
    """The first table is the main study. Others show how the best site changes with the data."""
    if not tables:
        raise InputError("there is no study to analyse")
    studies = [Rows(table) for table in tables]
    main = studies[0]
    decision = decide(main)
    recommendation = recommend(decision)
    means = explored(main) if recommendation.confirmed else decision.means
    stages = Stages(means, decision.means if recommendation.confirmed else None)
    leader = recommendation.leader
    ablation = ablate(means, tuple(leader.configuration.dropout) if leader else ())
    sizes = data_sizes(studies)
    findings = (
        single_site(stages, ablation, sizes),
        multi_site(stages),
        rate_range(means, ablation),
        model_size(means, ablation),
    )
    return Analysis(
        tables=tuple(tables),
        units=main.units,
        margin=decision.means.margin(),
        counts={s: int((main.state == s).sum()) for s in ("complete", "pruned", "failed")},
        best_observed=means.score(int(means.observed.argmax())),
        recommendation=recommendation,
        findings=tuple(beside_paper(finding, means) for finding in findings),
        ablation=ablation,
        data_sizes=sizes,
        diagnostics=diagnose(means, recommendation),
        methods=methods(means, recommendation),
    )


def recommendation_for(table: TrialTable) -> Recommendation:
    """The recommendation of `analyse`, without the cost of the rest."""
    return recommend(decide(Rows(table)))
