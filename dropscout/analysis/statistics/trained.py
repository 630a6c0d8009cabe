"""Every scored training of a study, of whichever stage, grouped by configuration.

Pruned trainings are the poor ones, so leaving them out would hide harm. Each counts at the score
that its curve was heading for.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dropscout.analysis.results import Score
from dropscout.analysis.statistics.critical import Floats
from dropscout.analysis.statistics.design import Design
from dropscout.analysis.statistics.rows import Rows
from dropscout.analysis.statistics.seed_noise import Integers, Mask


@dataclass(frozen=True)
class Trained:
    """Scores are turned so that higher is better. No order depends on that of the table's rows."""

    trainings: Rows
    train_size: float
    design: Design
    """A row per configuration, in the order of their keys."""
    rows: Integers
    """The trainings, by configuration."""
    configuration: Integers
    """Of each of `rows`."""
    shares: Mapping[str, float]
    """Score column -> its weight in `score`."""
    score: Floats
    """Of each of `rows`, on both halves of validation if every complete training has both."""
    shown_score: Floats
    """Of each of `rows`, in the table's own column, which reports show."""

    @classmethod
    def of(cls, trainings: Rows, train_size: float | None = None) -> Trained:
        """At one training size: by default the largest that has results."""
        table = trainings.table
        usable = trainings.complete & np.isfinite(trainings.scores(table.column)[0])
        size = trainings.train_size[usable].max() if train_size is None else train_size
        usable &= trainings.train_size == size
        columns = [table.column]
        reserved = trainings.optional("reserved", np.nan)[usable]
        if table.column == "validation" and not np.isnan(reserved).any():
            columns.append("reserved")
        sizes = np.array([table.examples.get(column, 0) for column in columns], dtype=float)
        sizes = sizes if sizes.all() else np.ones(len(columns))
        shares = dict(zip(columns, (sizes / sizes.sum()).tolist(), strict=True))
        score = np.sum([w * trainings.scores(column)[0] for column, w in shares.items()], axis=0)
        shown = trainings.scores(table.column)[0]
        score = np.where(np.isnan(score), shown + (score - shown)[usable].mean(), score)
        gains = trainings.forgone_gains
        score, shown = score + gains, shown + gains
        rows = np.flatnonzero(np.isfinite(score) & (trainings.train_size == size))
        keys = trainings.design.key
        seed = np.zeros(len(keys)) if trainings.seed is None else trainings.seed
        rows = rows[np.lexsort((score[rows], seed[rows], keys[rows]))]
        _, first, configuration = np.unique(keys[rows], return_index=True, return_inverse=True)
        design = trainings.design.take(rows[first])
        scores = score[rows], shown[rows]
        return cls(trainings, float(size), design, rows, configuration, shares, *scores)

    @cached_property
    def count(self) -> Integers:
        return np.bincount(self.configuration)

    @cached_property
    def starts(self) -> Integers:
        """Where each configuration begins in `rows`."""
        return np.cumsum(self.count) - self.count

    @cached_property
    def mean(self) -> Floats:
        return self.means_of(self.score)

    @cached_property
    def observed(self) -> Floats:
        return self.means_of(self.shown_score)

    @cached_property
    def offset(self) -> float:
        """By how much the table's own column is above `score`."""
        return float((self.observed - self.mean) @ self.count / len(self.rows))

    @cached_property
    def reliable(self) -> Mask:
        """Which may be named as a best: those that finished, and that rarely fail."""
        failed = self.find(self.trainings.design.take(self.trainings.failed))
        finished = np.bincount(self.configuration, self.trainings.complete[self.rows])
        failures = np.bincount(failed[failed >= 0], minlength=len(self.count))
        return np.asarray((finished > 0) & (3 * failures <= self.count))

    def find(self, design: Design) -> Integers:
        """The configuration that each row is; -1 for one that was never trained."""
        found = np.minimum(np.searchsorted(self.design.key, design.key), len(self.design) - 1)
        return np.where(self.design.key[found] == design.key, found, -1)

    def means_of(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self.configuration, values) / self.count)

    def top(self, among: Mask) -> int:
        return int(np.argmax(np.where(among, self.observed, -np.inf)))

    def shown(self, configuration: int) -> Score:
        start, count = self.starts[configuration], int(self.count[configuration])
        own = slice(start, start + count)
        trials = np.sort(self.trainings.trial[self.rows[own]])
        value = self.trainings.sign * float(self.observed[configuration])
        return Score(
            self.design.configuration(configuration),
            value,
            count,
            tuple(trials[trials >= 0].tolist()),
            float(self.shown_score[own].std(ddof=1)) if count > 1 else None,
        )
