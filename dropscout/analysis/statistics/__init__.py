"""Estimates and intervals from a trial table."""

from dropscout.analysis.statistics.ablation import ablate
from dropscout.analysis.statistics.candidates import Candidates
from dropscout.analysis.statistics.comparisons import Comparisons
from dropscout.analysis.statistics.critical import dunnett, tail_at_look
from dropscout.analysis.statistics.decision import Decision, Judgement, decide, is_decided
from dropscout.analysis.statistics.design import Design
from dropscout.analysis.statistics.example_noise import smallest_gain
from dropscout.analysis.statistics.factor_pairs import FactorPair, factor_pairs
from dropscout.analysis.statistics.leads import (
    Lead,
    difference_variance,
    lead,
)
from dropscout.analysis.statistics.means import Means, example_errors, explored, margin_of
from dropscout.analysis.statistics.model import ResponseModel
from dropscout.analysis.statistics.responses import setting_levels, shared_rate_response
from dropscout.analysis.statistics.rows import Rows
from dropscout.analysis.statistics.seed_noise import Mask
from dropscout.analysis.statistics.trained import Trained

__all__ = [
    "Candidates",
    "Comparisons",
    "Decision",
    "Design",
    "FactorPair",
    "Judgement",
    "Lead",
    "Mask",
    "Means",
    "ResponseModel",
    "Rows",
    "Trained",
    "ablate",
    "decide",
    "difference_variance",
    "dunnett",
    "example_errors",
    "explored",
    "factor_pairs",
    "is_decided",
    "lead",
    "margin_of",
    "setting_levels",
    "shared_rate_response",
    "smallest_gain",
    "tail_at_look",
]
