"""One model of how the score responds to sites, rates, settings and seeds, from every training.

It answers for any configuration made of values that the table has, trained or not. A trained one
moves from the smooth fit to its own mean as its trainings add up.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import special

from dropscout.analysis.interval import Interval
from dropscout.analysis.statistics.critical import Floats, tail_at_look
from dropscout.analysis.statistics.design import Design
from dropscout.analysis.statistics.fitting import EACH, STRATA, fit
from dropscout.analysis.statistics.luck import Luck
from dropscout.analysis.statistics.regression import centred_normals
from dropscout.analysis.statistics.rows import Rows
from dropscout.analysis.statistics.seed_noise import FEWEST_DEGREES, Mask
from dropscout.analysis.statistics.terms import Terms
from dropscout.analysis.statistics.trained import Trained
from dropscout.analysis.wording import counted, sentences
from dropscout.spaces.configuration import Configuration

Features = NDArray[np.float32]

_STEPS = np.linspace(0, 1, 16)


class ResponseModel:
    """Scores are turned so that higher is better, and a gain is positive when it improves.

    `comparisons` is the number of intervals that are to hold together.
    """

    def __init__(self, trainings: Rows, train_size: float | None = None) -> None:
        self.trained = trained = Trained.of(trainings, train_size)
        self.design = trained.design
        self.tail = tail_at_look(trainings.look)
        self._terms = Terms(self.design)
        self._features = self._terms.features(self.design)
        self.fit = found = fit(trained, self._terms, self._features)
        self.luck = Luck.of(trained, self._terms, self._features)
        self.depth = found.scale.depth(trained.mean)
        misfit = found.misfit(self.depth)
        self._trust = misfit / (misfit + found.noise / found.count)
        """[strata, configuration]: the weight of its own mean against the smooth fit."""
        self._doubt = misfit * (1 - self._trust)
        normals = centred_normals(np.random.default_rng(1), found.coefficients.shape)
        self._lucky = np.sqrt(self.luck.columns)[:, None] * normals

    def difference(
        self, this: Configuration, that: Configuration, comparisons: int = 1
    ) -> Interval | None:
        """How much better `this` is. None where the trainings cannot tell."""
        these, those = self.design.holding([this]), self.design.holding([that])
        if these is None or those is None:
            return None
        return self.contrast([these, those], [1, -1], comparisons)

    def contrast(
        self,
        designs: Sequence[Design],
        coefficients: Sequence[float],
        comparisons: int = 1,
        weights: Floats | None = None,
    ) -> Interval | None:
        """The mean over rows of a sum over `designs`, whose rows correspond.

        `coefficients` add up to 0. None where the trainings cannot tell the result from the effect
        of another site or setting.
        """
        if not (count := len(designs[0])):
            return None
        weights = np.full(count, 1 / count) if weights is None else weights
        design, weight = Design.joined(designs), np.outer(coefficients, weights).ravel()
        found = self.trained.find(design)
        known, new = found >= 0, np.flatnonzero(found < 0)
        of_known = np.bincount(found[known], weight[known], len(self.design))
        _, first, which = np.unique(design.key[new], return_index=True, return_inverse=True)
        of_new = np.bincount(which, weight[new], len(first))
        features = self._features_of(design.take(new[first]))
        if not self._estimable(of_new @ self._main_effects(features)):
            return None
        estimates = self._estimates[found]
        estimates[new] = self._predicted(features)[which]
        # The untrained twin of a configuration that collapsed may collapse too.
        depth = self.fit.scale.depth(estimates).reshape(-1, count).max(axis=0)
        misfit = self.fit.misfit(depth[new[first] % count]) @ of_new**2
        draws, own = self._summed(of_known, of_new, features)
        own += misfit + self.luck.own * (of_new @ of_new)
        own += self.luck.unpaired * (np.abs(coefficients).sum() / 2) ** 2
        tail = self.tail / comparisons
        gain = Interval(
            float(draws.mean()), quantile(draws, tail, own), -quantile(-draws, tail, own)
        )
        if len(designs) == 2:
            return self.possible(gain, float(estimates[count:] @ weights))
        low, high = self.trained.trainings.units.limits
        return self._if_noise_known(gain.within(low - high, high - low))

    def estimates(self, design: Design) -> Floats:
        """The posterior mean of each row."""
        found = self.trained.find(design)
        estimates = self._estimates[found]
        estimates[found < 0] = self._predicted(self._features_of(design.take(found < 0)))
        return estimates

    def draws(self, design: Design) -> Floats:
        """[row, strata, each]: joint posterior draws, the same whenever they are asked for."""
        found, fitted, features = self.trained.find(design), self.fit, self._features_of(design)
        smooth = fitted.level[:, None] + features @ fitted.coefficients
        seeds = fitted.seed_shares[found].toarray() @ fitted.seed_effects
        trust = np.where(found >= 0, self._trust[:, found], 0)[:, :, None]
        draws = smooth + trust * (self.trained.mean[found, None] - seeds - smooth)
        misfit = fitted.misfit(fitted.scale.depth(self._predicted(features)))
        own = np.sqrt(np.where(found >= 0, self._doubt[:, found], misfit) + self.luck.own)
        normals = [centred_normals(np.random.default_rng(k), (STRATA, EACH)) for k in design.key]
        draws += features @ self._lucky
        return np.asarray(draws.transpose(1, 0, 2) + own.T[:, :, None] * normals)

    def predictable(self, design: Design) -> Mask:
        """Which rows the trainings say something about, apart from the priors."""
        return self._estimable(self._main_effects(self._features_of(design)))

    def possible(self, gain: Interval, over: float) -> Interval:
        """A gain over the score `over`, within the metric's range."""
        trainings = self.trained.trainings
        return self._if_noise_known(trainings.units.possible_gain(gain, trainings.sign * over))

    @cached_property
    def noise_known(self) -> bool:
        """Whether there are enough trainings to tell noise from effects."""
        effects, unknown = self._unknown_directions.shape
        trainings = self.fit.count.sum()
        enough = trainings > len(self.design) or trainings - effects + unknown >= FEWEST_DEGREES
        return bool((enough and np.ptp(self.trained.score)) or self.luck.unpaired)

    def basis(self) -> str:
        """What the intervals count, and what they cannot."""
        trained, seed = self.trained, self.trained.trainings.seed
        halves = ", each scored on both halves of validation" * (len(trained.shares) > 1)
        source = f"One model is fitted to all {counted(len(trained.rows), 'training')}{halves}."
        if not self.noise_known:
            return (
                f"{source} They are too few or too alike to measure noise, so it has no interval."
            )
        counts = "Its intervals count noise between trainings and what the model fails to fit."
        seeds = single = None
        if seed is not None and self.design.used_sites:
            assumed = (
                "" if np.ptp(seed[trained.rows]) else ", by an assumed amount, as all share one"
            )
            seeds = f"They allow for a seed favouring a site{assumed}."
        if self.fit.count.max() == 1:
            single = "No configuration has repeats that differ, so one freak run can mislead it."
        return sentences(source, counts, seeds, single, self.luck.basis)

    def _if_noise_known(self, found: Interval) -> Interval:
        return found if self.noise_known else Interval(found.estimate, -np.inf, np.inf)

    def _features_of(self, design: Design) -> Features:
        return self._terms.features(design) if len(design) else self._features[:0]

    @cached_property
    def _mean_coefficients(self) -> Floats:
        return np.asarray(self.fit.coefficients.mean(axis=(0, 2)))

    def _predicted(self, features: Features) -> Floats:
        return np.asarray(self.fit.level.mean() + features @ self._mean_coefficients)

    @cached_property
    def _estimates(self) -> Floats:
        fitted = self.fit
        smooth = fitted.coefficients.mean(axis=2) @ self._features.T
        smooth += fitted.level.mean(axis=1)[:, None]
        own = self.trained.mean - (fitted.seed_shares @ fitted.seed_effects.mean(axis=2).T).T
        return np.asarray((smooth + self._trust * (own - smooth)).mean(axis=0))

    def _summed(
        self, of_known: Floats, of_new: Floats, features: Features
    ) -> tuple[Floats, Floats]:
        """Draws of a contrast's shared part, and the variance of its trained members' own parts."""
        fitted, own = self.fit, self._trust * of_known
        # The last row, which is not shrunk, is for the evaluation set's luck.
        rest = np.vstack([of_known - own, of_known], dtype=np.float32)
        smooth = rest @ self._features + of_new @ features
        draws = (
            (own @ self.trained.mean)[:, None]
            - own.sum(axis=1)[:, None] * fitted.level
            + (smooth[:-1, None] @ fitted.coefficients)[:, 0]
            - ((own @ fitted.seed_shares)[:, None] @ fitted.seed_effects)[:, 0]
            + smooth[-1] @ self._lucky
        )
        return draws, self._doubt @ of_known**2 + self.luck.own * (of_known @ of_known)

    def _main_effects(self, features: Features) -> Floats:
        return np.column_stack([np.ones(len(features)), features[:, self._terms.main]])

    @cached_property
    def _unknown_directions(self) -> Floats:
        effects = self._main_effects(self._features)
        values, vectors = np.linalg.eigh(effects.T @ effects)
        return np.asarray(vectors[:, values < 1e-10 * values[-1]])

    def _estimable(self, effects: Floats) -> Mask:
        return np.asarray((np.abs(effects @ self._unknown_directions) < 1e-4).all(axis=-1))


def quantile(draws: Floats, tail: float, extra: Floats | float) -> float:
    """A low quantile of [strata, each] draws with `extra` variance, as a mixture of normals."""
    mean = draws.sum(axis=1) / EACH
    deviation = np.sqrt(((draws - mean[:, None]) ** 2).sum(axis=1) / EACH + extra) + 1e-150
    ends = mean + special.ndtri(tail) * deviation
    points = ends.min() + _STEPS * (ends.max() - ends.min())
    shares = special.ndtr((points[:, None] - mean) / deviation).sum(axis=1) / STRATA
    return float(np.interp(np.log(tail), np.log(shares + 1e-300), points))
