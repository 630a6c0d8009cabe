"""A stand-in for seed noise where nothing was trained twice: how rough the results are.

Real curvature counts as noise too, so it errs on the wide side.
"""

import numpy as np

from dropscout.analysis.critical import Floats
from dropscout.analysis.design import Design
from dropscout.analysis.seeds import FEWEST_DEGREES, POOL_DEGREES, Spread, pool
from dropscout.analysis.table import RATE_PREFIX


def scatter(design: Design, score: Floats) -> Spread | None:
    for measure in (_along_rates, _around_regression):
        level, own = measure(design, score)
        if own.degrees.sum() >= FEWEST_DEGREES:
            # Scores fall steeply where dropout does harm, so the worse half has its own pool.
            size = min(POOL_DEGREES, own.degrees.sum() / 2)
            return pool(level, own, size, floor=False)
    return None


def _along_rates(design: Design, score: Floats) -> tuple[Floats, Spread]:
    """Each score's distance from the line through the rates on either side of it."""
    rate = design.shared_rate
    shared = ~np.isnan(rate)
    others = design.groups([RATE_PREFIX + site for site in design.sites])
    series = others * len(score) + design.placements
    order = np.flatnonzero(shared)[np.lexsort((rate[shared], series[shared]))]
    inside = series[order[:-2]] == series[order[2:]]
    before, at, after = order[:-2][inside], order[1:-1][inside], order[2:][inside]
    share = (rate[at] - rate[before]) / (rate[after] - rate[before])
    residual = score[at] - (1 - share) * score[before] - share * score[after]
    variance, degrees = np.zeros((2, len(score)))
    variance[at] = residual**2 / (1 + share**2 + (1 - share) ** 2)
    # Neighbouring residuals share scores, so each is worth less than a degree of freedom.
    degrees[at] = 0.6
    level = score.copy()
    level[at] = np.min([score[before], score[at], score[after]], axis=0)
    return level, Spread(variance, degrees)


def _around_regression(design: Design, score: Floats) -> tuple[Floats, Spread]:
    regressors = np.column_stack([np.ones(len(score)), design.covariates()])
    fit, _, rank, _ = np.linalg.lstsq(regressors, score)
    free = 1 - rank / len(score)
    variance = (score - regressors @ fit) ** 2 / max(free, 1e-9)
    return score, Spread(variance, np.full(len(score), free))
