"""A stand-in for seed noise where nothing was trained twice: the residuals of a smooth fit.

Real curvature counts as noise too, so it errs on the wide side.
"""

import numpy as np

from dropscout.analysis.statistics.critical import Floats
from dropscout.analysis.statistics.design import Design
from dropscout.analysis.statistics.seed_noise import FEWEST_DEGREES, outlying
from dropscout.spaces.columns import RATE_PREFIX

_Residuals = tuple[Floats, Floats, float]
"""The smoothed score at each residual, its square, and the degrees of residual_sharedom of one."""


def scatter(design: Design, score: Floats) -> tuple[float, float] | None:
    """The variance among the better configurations, and its degrees of residual_sharedom."""
    for measure in (_along_rates, _around_regression):
        level, squares, degrees = measure(design, score)
        if len(level) * degrees < FEWEST_DEGREES:
            continue
        # Use only the better scores: the steep fall where dropout harms is not noise.
        middle = np.median(level)
        alike = level >= min(middle, level.max() - 4 * np.sqrt(squares[level >= middle].mean()))
        kept = squares[alike][~outlying(squares[alike], np.ones(alike.sum()))]
        if len(kept) * degrees >= FEWEST_DEGREES:
            return float(kept.mean()), len(kept) * degrees
    return None


def _along_rates(design: Design, score: Floats) -> _Residuals:
    """Each score's distance from the line through the rates on either side of it."""
    rate = design.shared_rate
    shared = ~np.isnan(rate)
    others = design.groups([RATE_PREFIX + site for site in design.sites])
    series = others * len(score) + design.site_sets
    order = np.flatnonzero(shared)[np.lexsort((rate[shared], series[shared]))]
    inside = series[order[:-2]] == series[order[2:]]
    before, at, after = order[:-2][inside], order[1:-1][inside], order[2:][inside]
    share = (rate[at] - rate[before]) / (rate[after] - rate[before])
    residual = score[at] - (1 - share) * score[before] - share * score[after]
    level = (score[before] + score[at] + score[after]) / 3
    # Neighbouring residuals share scores, so each is worth less than a degree of residual_sharedom.
    return level, residual**2 / (1 + share**2 + (1 - share) ** 2), 0.6


def _around_regression(design: Design, score: Floats) -> _Residuals:
    regressors = np.column_stack([np.ones(len(score)), design.covariates()])
    fit, _, rank, _ = np.linalg.lstsq(regressors, score)
    level, residual_share = regressors @ fit, 1 - int(rank) / len(score)
    return level, (score - level) ** 2 / max(residual_share, 1e-9), residual_share
