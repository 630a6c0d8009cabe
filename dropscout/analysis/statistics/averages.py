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
from dropscout.analysis.statistics.cells import Cells
from dropscout.analysis.statistics.critical import Floats, student
from dropscout.analysis.statistics.seed_noise import FEWEST_DEGREES, Integers, Mask


@dataclass(frozen=True)
class Averages:
    """Contrasts between groups of configurations that may differ in the `varying` columns."""

    cells: Cells
    varying: Collection[str]
    within_placement: bool = False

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
        estimate = float(weights @ self.cells.mean[members])
        if not self.cells.noise_known:
            return Interval(estimate, -np.inf, np.inf)
        terms = weights**2 * variance
        total = float(terms.sum())
        if self.cells.examples is not None:
            total += self.cells.examples.of_contrast(members, weights)
        doubt = terms.sum() * (terms / degrees).sum() / max(total, 1e-100) ** 2
        reach = student(self.cells.tail / comparisons, 1 / max(doubt, 1e-6)) * total**0.5
        return Interval(estimate, estimate - reach, estimate + reach)

    @cached_property
    def _context(self) -> Integers:
        design = self.cells.design
        context = design.groups(self.varying)
        return context * len(design) + design.placements if self.within_placement else context

    @cached_property
    def _covariates(self) -> Floats:
        design = self.cells.design
        others = design.covariates(self.varying)
        return np.column_stack([others, design.active]) if self.within_placement else others

    def _matched(
        self, members: Integers, label: Integers, wanted: Floats
    ) -> tuple[Floats, Floats, Floats] | None:
        context = pd.factorize(self._context[members])[0]
        slot = context * len(wanted) + label
        sizes = np.bincount(slot, minlength=(context.max() + 1) * len(wanted))
        whole = np.asarray(sizes.reshape(-1, len(wanted)).all(axis=1))
        covered = (np.bincount(label, whole[context]) / np.bincount(label)).max()
        # Matches that an adaptive search happened to make count only if they leave out nothing.
        if not (whole.all() if self.cells.trainings.table.adaptive else covered >= 0.5):
            return None
        weights = whole[context] * wanted[label] / sizes[slot] / whole.sum()
        return weights, self.cells.variance[members], self.cells.degrees[members]

    def _regressed(
        self, members: Integers, label: Integers, wanted: Floats
    ) -> tuple[Floats, Floats, Floats] | None:
        regressors = np.column_stack([np.eye(len(wanted))[label], self._covariates[members]])
        target = np.pad(wanted, (0, regressors.shape[1] - len(wanted)))
        gram = regressors.T @ regressors
        inverse = np.linalg.pinv(gram, 1e-10, hermitian=True)
        free = len(members) - round(np.trace(inverse @ gram))
        if free < FEWEST_DEGREES or not np.allclose(target @ inverse @ gram, target, atol=1e-5):
            return None
        solver, score = regressors @ inverse, self.cells.mean[members]
        residual = score - regressors @ (score @ solver)
        leverage = np.minimum((solver * regressors).sum(axis=1), 0.99)
        # What the regression fails to explain counts as noise, on no less than the average scale.
        misfit = np.maximum(residual**2 / (1 - leverage), residual @ residual / free)
        variance = np.maximum(self.cells.variance[members], misfit)
        return solver @ target, variance, np.full(len(members), float(free))
