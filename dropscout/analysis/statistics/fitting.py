"""Fits the response model: which variances it has, and their priors.

    score = terms + misfit of the configuration + seed + seed by site + noise

Noise differs by site. Noise and misfit may both grow far below the best scores, so that a training
that collapsed does not blur the comparison of good ones.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from dropscout.analysis.statistics.critical import Floats
from dropscout.analysis.statistics.regression import LogLinear, Regression
from dropscout.analysis.statistics.seed_noise import Integers, Mask
from dropscout.analysis.statistics.terms import Terms
from dropscout.analysis.statistics.trained import Trained

STRATA, EACH = 24, 48
"""Posterior draws: values of the variances, and draws of everything else for each."""

_MOST_ROWS = 1500
"""Trainings that the variances are fitted to. The coefficients are fitted to all."""
_MOST_SEED_COLUMNS, _MOST_NOISY_SITES = 200, 12

# Priors, as a typical deviation and the standard deviation of the variance's logarithm. Seed terms
# are relative to the noise; the others to the geometric mean of the noise and the scores' spread.
_NOISE_DOUBT, _SITE_NOISE_DOUBT, _TERM_DOUBT = 2.5, 0.6, 2.0
_SEED, _SEED_BY_SITE, _MISFIT = (0.8, 2.0), (0.6, 1.5), (0.25, 2.0)
_NOISE_GROWTH, _MISFIT_GROWTH = (0.5, 0.8), (1.0, 0.9)
"""Mean and deviation of the power of the depth by which each variance grows."""


@dataclass(frozen=True)
class Scale:
    """Rough sizes, which centre the priors."""

    top: float
    spread: float
    noise: float

    @classmethod
    def of(cls, trained: Trained) -> Scale:
        mean, score = trained.mean, trained.score
        middle, top = np.quantile(mean, [0.5, 0.9])
        floor = middle - 4 * (score.max() - middle)
        spread = float(np.maximum(score, floor).std() or score.std())
        variance = trained.means_of((score - mean[trained.configuration]) ** 2)
        repeated = (trained.count > 1) & (variance > (1e-12 * mean) ** 2)
        noise = spread / 2
        if repeated.any():
            repeated &= mean >= np.median(mean[repeated])
            count = trained.count[repeated]
            noise = float(np.sqrt(np.median(variance[repeated] * count / (count - 1.5))))
        return cls(float(top), spread or 1.0, max(noise, 1e-3 * (spread or 1.0)))

    def depth(self, score: Floats) -> Floats:
        """0 for a score that noise alone could put this far below the best."""
        shortfall = np.maximum(self.top - score - 4 * self.noise, 0)
        return np.asarray(np.log1p(shortfall / max(2 * self.noise, self.spread / 2)))


@dataclass(frozen=True)
class Fit:
    """In the score's units, about `scale.top`. Each array begins with the `STRATA`."""

    scale: Scale
    count: Integers
    """Of each configuration's independent trainings."""
    level: Floats
    """[strata, each]"""
    coefficients: Floats
    """[strata, feature, each]"""
    seed_effects: Floats
    """[strata, seed column, each]"""
    seed_shares: sparse.csr_array
    """[configuration, seed column]"""
    noise: Floats
    """[strata, configuration]: the variance of one training."""
    misfit_law: Floats
    """[strata, 2]: the logarithm of the misfit's variance, at depth 0 and for each unit more."""

    def misfit(self, depth: Floats) -> Floats:
        return np.asarray(np.exp(self.misfit_law[:, :1] + self.misfit_law[:, 1:] * depth))


def fit(trained: Trained, terms: Terms, features: NDArray[np.float32]) -> Fit:
    scale, random = Scale.of(trained), np.random.default_rng(0)
    independent = _independent(trained)
    count = np.bincount(trained.configuration[independent])
    # Configurations with the most trainings come first, and the rest in no order of score.
    order = np.argsort(-count, kind="stable")
    fitted = np.sort(order[np.cumsum(count[order]) - count[order] < _MOST_ROWS])
    rows = np.flatnonzero(independent & np.isin(trained.configuration, fitted))
    seeds, by_site = _seed_columns(trained, rows)
    averaging = sparse.csr_array(
        (
            independent / count[trained.configuration],
            (trained.configuration, np.arange(len(independent))),
        )
    )
    configuration = trained.configuration[rows]

    def observations(score: Floats, of: Integers, by_seed: sparse.csr_array) -> Floats:
        """The response, then its regressors."""
        response = (score - scale.top) / scale.spread
        return np.column_stack([response, np.ones(len(of)), features[of], by_seed.toarray()])

    table = observations(trained.score[rows], configuration, seeds[rows])
    table, is_mean = _helmert(table, configuration)
    priors = _Priors(trained, terms, scale, by_site)
    depth = scale.depth(trained.mean)
    regression = Regression(
        features=np.ascontiguousarray(table[:, 1:]),
        response=table[:, 0],
        prior=priors.coefficients,
        errors=(
            (np.where(is_mean, 1 / count[configuration], 1), priors.noise(depth, configuration)),
            (is_mean.astype(float), priors.misfit(depth[configuration])),
        ),
        deviations=priors.deviations,
    )
    parameters = regression.draw_parameters(random, STRATA)
    noise, seed_shares = (
        priors.noise(depth, np.arange(len(depth))).at(parameters),
        averaging @ seeds,
    )
    if len(rest := np.setdiff1d(order, fitted)):
        variance = noise[:, rest] / count[rest] + priors.misfit(depth[rest]).at(parameters)
        whitened = observations(trained.mean[rest], rest, seed_shares[rest])
        whitened /= np.sqrt(variance.mean(axis=0))[:, None]
        regression = regression.observing(whitened[:, 1:], whitened[:, 0])
    drawn = scale.spread * regression.draw_coefficients(random, parameters, EACH)
    at_0, at_1 = np.log(priors.misfit(np.arange(2.0)).at(parameters) * scale.spread**2).T
    return Fit(
        scale=scale,
        count=count,
        level=scale.top + drawn[:, 0],
        coefficients=drawn[:, 1 : 1 + features.shape[1]],
        seed_effects=drawn[:, 1 + features.shape[1] :],
        seed_shares=seed_shares,
        noise=noise * scale.spread**2,
        misfit_law=np.column_stack([at_0, np.maximum(at_1 - at_0, 0)]),
    )


class _Priors:
    """Lays out the parameters: noise, its growth and its sites; misfit; seeds; groups of terms."""

    def __init__(self, trained: Trained, terms: Terms, scale: Scale, by_site: Mask) -> None:
        active = trained.design.active
        common = np.argsort(-active.sum(axis=0), kind="stable")[:_MOST_NOISY_SITES]
        self._sites = active[:, common[active[:, common].any(axis=0)]]
        groups = {term.group: term.size for term in terms.terms}
        doubts = [_NOISE_DOUBT, _NOISE_GROWTH[1], _MISFIT[1], _MISFIT_GROWTH[1]]
        doubts += [_SEED[1], _SEED_BY_SITE[1], *[_TERM_DOUBT] * len(groups)]
        self.deviations = np.array(doubts + [_SITE_NOISE_DOUBT] * self._sites.shape[1])
        self._log_noise = 2 * np.log(scale.noise / scale.spread)
        group = np.array([list(groups).index(term.group) for term in terms.terms], np.intp)
        owner = np.concatenate([6 + group[terms.owner], 4 + by_site])
        size = np.array([0, 0, 0, 0, _SEED[0], _SEED_BY_SITE[0], *groups.values()])[owner]
        of_noise = np.where(owner < 6, 1, 0.5)
        loadings = np.eye(len(self.deviations))[owner]
        loadings[:, 0] = of_noise
        # The first coefficient is the overall level, with a fixed and wide prior.
        self.coefficients = LogLinear(
            np.append(np.log(100), 2 * np.log(size) + of_noise * self._log_noise),
            np.pad(loadings, ((1, 0), (0, 0))),
        )

    def noise(self, depth: Floats, configuration: Integers) -> LogLinear:
        loadings = np.zeros((len(configuration), len(self.deviations)))
        loadings[:, 0], loadings[:, 1] = 1, depth[configuration]
        loadings[:, loadings.shape[1] - self._sites.shape[1] :] = self._sites[configuration]
        return LogLinear(self._log_noise + _NOISE_GROWTH[0] * depth[configuration], loadings)

    def misfit(self, depth: Floats) -> LogLinear:
        loadings = np.zeros((len(depth), len(self.deviations)))
        loadings[:, 0], loadings[:, 2], loadings[:, 3] = 0.5, 1, depth
        offset = 2 * np.log(_MISFIT[0]) + self._log_noise / 2 + _MISFIT_GROWTH[0] * depth
        return LogLinear(offset, loadings)


def _independent(trained: Trained) -> Mask:
    """Which trainings are news. Where no repeat ever scores differently, the seed does nothing."""
    again = np.diff(trained.configuration, prepend=-1) == 0
    same = again & (np.diff(trained.score, prepend=np.nan) == 0)
    if (same == again).all():
        return np.asarray(~again)
    if (seed := trained.trainings.seed) is None:
        return np.ones(len(again), dtype=bool)
    return np.asarray(~(same & (np.diff(seed[trained.rows], prepend=-1) == 0)))


def _seed_columns(trained: Trained, fitted: Integers) -> tuple[sparse.csr_array, Mask]:
    """An indicator for each seed, and for each seed at each site; and which are the latter.

    One that only a single training has is part of that training's noise, and is left out.
    """
    count, seed = len(trained.rows), trained.trainings.seed
    if seed is None:
        return sparse.csr_array((count, 0)), np.zeros(0, dtype=bool)
    on = np.column_stack([np.ones(count, bool), trained.design.active[trained.configuration]])
    rows, site = np.nonzero(on)
    pairs, column = np.unique(seed[trained.rows][rows] * on.shape[1] + site, return_inverse=True)
    indicators = sparse.csr_array((np.ones(len(rows)), (rows, column)))
    shared: Floats = indicators[fitted].sum(axis=0)
    kept = np.argsort(-shared, kind="stable")[:_MOST_SEED_COLUMNS]
    kept = kept[shared[kept] > 1]
    return indicators[:, kept], pairs[kept] % on.shape[1] > 0


def _helmert(table: Floats, group: Integers) -> tuple[Floats, Mask]:
    """Turns each group's rows into their mean and orthonormal contrasts, which are independent."""
    starts = np.flatnonzero(np.diff(group, prepend=-1))
    count = np.diff(starts, append=len(group))
    means = np.add.reduceat(table, starts) / count[:, None]
    centred = table - np.repeat(means, count, axis=0)
    before = (np.arange(len(group)) - np.repeat(starts, count))[:, None]
    # Each group's centred rows sum to 0, so the running sum starts afresh with every group.
    contrasts = (np.cumsum(centred, axis=0) - (before + 1) * centred) / np.sqrt(
        np.maximum(before * (before + 1), 1)
    )
    contrasts[starts] = means
    return contrasts, before[:, 0] == 0
