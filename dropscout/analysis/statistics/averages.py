"""Effects on average, all else equal.

On a grid, configurations that differ in nothing else are compared directly. An adaptive or random
sample has few such pairs and crowds where scores are good, so there a regression holds the other
columns constant. Raw means are never compared.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from dropscout.analysis.interval import Interval
from dropscout.analysis.statistics.critical import Floats, student_t, welch_satterthwaite
from dropscout.analysis.statistics.means import Means
from dropscout.analysis.statistics.seed_noise import FEWEST_DEGREES, Integers, Mask


@dataclass(frozen=True)
class Averages:
    """Contrasts between groups of configurations that may differ in the `varying` columns."""

    means: Means
    varying: Collection[str]
    same_sites: bool = False
    """Whether to compare only configurations with the same active sites."""

    def difference(self, these: Mask, those: Mask, comparisons: int) -> Interval | None:
        return self.contrast([these, those], [1, -1], comparisons)

    def contrast(
        self, groups: Sequence[Mask], coefficients: Sequence[float], comparisons: int
    ) -> Interval | None:
        """None where the design cannot tell the groups' effect from that of other columns."""
        if not all(group.any() for group in groups):
            return None
        members = np.concatenate([np.flatnonzero(group) for group in groups])
        label = np.repeat(np.arange(len(groups)), [group.sum() for group in groups])
        wanted = np.array(coefficients, dtype=float)
        found = self._matched(members, label, wanted) or self._regressed(members, label, wanted)
        if found is None:
            return None
        weights, variance, degrees = found
        estimate = float(weights @ self.means.mean[members])
        if not self.means.noise_known:
            return Interval(estimate, -np.inf, np.inf)
        terms = weights**2 * variance
        total = terms.sum()
        if self.means.examples is not None:
            total += self.means.examples.of_contrast(members, weights)
        degrees = welch_satterthwaite(total, terms.sum(), (terms / degrees).sum())
        half_width = student_t(self.means.tail / comparisons, float(degrees)) * float(total) ** 0.5
        return Interval(estimate, estimate - half_width, estimate + half_width)

    @cached_property
    def _context(self) -> Integers:
        design = self.means.design
        context = design.groups(self.varying)
        return context * len(design) + design.site_sets if self.same_sites else context

    @cached_property
    def _covariates(self) -> Floats:
        design = self.means.design
        others = design.covariates(self.varying)
        return np.column_stack([others, design.active]) if self.same_sites else others

    def _matched(
        self, members: Integers, label: Integers, wanted: Floats
    ) -> tuple[Floats, Floats, Floats] | None:
        context = pd.factorize(self._context[members])[0]
        slot = context * len(wanted) + label
        sizes = np.bincount(slot, minlength=(context.max() + 1) * len(wanted))
        whole = np.asarray(sizes.reshape(-1, len(wanted)).all(axis=1))
        covered = (np.bincount(label, whole[context]) / np.bincount(label)).max()
        # An adaptive search's matches are a biased subset, so they must cover every member.
        if not (whole.all() if self.means.trainings.table.adaptive else covered >= 0.5):
            return None
        weights = whole[context] * wanted[label] / sizes[slot] / whole.sum()
        return weights, self.means.variance[members], self.means.degrees[members]

    def _regressed(
        self, members: Integers, label: Integers, wanted: Floats
    ) -> tuple[Floats, Floats, Floats] | None:
        regressors = np.column_stack([np.eye(len(wanted))[label], self._covariates[members]])
        target = np.pad(wanted, (0, regressors.shape[1] - len(wanted)))
        gram = regressors.T @ regressors
        inverse = np.linalg.pinv(gram, 1e-10, hermitian=True)
        residual_degrees = len(members) - round(np.trace(inverse @ gram))
        if residual_degrees < FEWEST_DEGREES or not np.allclose(
            target @ inverse @ gram, target, atol=1e-5
        ):
            return None
        solver, score = regressors @ inverse, self.means.mean[members]
        residual = score - regressors @ (score @ solver)
        leverage = np.minimum((solver * regressors).sum(axis=1), 0.99)
        # Lack of fit counts as noise: the HC2 variance, and at least the mean squared error.
        misfit = np.maximum(residual**2 / (1 - leverage), residual @ residual / residual_degrees)
        variance = np.maximum(self.means.variance[members], misfit)
        return solver @ target, variance, np.full(len(members), float(residual_degrees))
