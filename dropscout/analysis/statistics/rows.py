"""A table's rows as arrays: which count, which stage they belong to, and what they scored."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dropscout.analysis.forecast import forgone_gains
from dropscout.analysis.statistics.critical import Floats
from dropscout.analysis.statistics.design import Design, numbered
from dropscout.analysis.statistics.seed_noise import Integers, Mask
from dropscout.analysis.table import TrialTable
from dropscout.analysis.wording import Units


@dataclass(frozen=True)
class Rows:
    table: TrialTable

    def optional(self, name: str, default: Any) -> NDArray[Any]:
        frame = self.table.frame
        if name not in frame or name in self.table.params:
            return np.full(len(frame), default)
        kind = object if isinstance(default, str) else float
        return np.asarray(frame[name].to_numpy(kind, na_value=default))

    @cached_property
    def units(self) -> Units:
        return Units.of(self.table)

    @property
    def sign(self) -> int:
        return 1 if self.table.maximize else -1

    @cached_property
    def design(self) -> Design:
        return Design.of(self.table)

    @cached_property
    def configuration(self) -> Integers:
        return self.design.groups()

    @cached_property
    def trial(self) -> Integers:
        return self.optional("trial", -1).astype(np.intp)

    @cached_property
    def seed(self) -> Integers | None:
        if "seed" not in self.table.frame:
            return None
        return numbered(self.table.frame["seed"].to_numpy())[0]

    @cached_property
    def look(self) -> int:
        return int(self.optional("look", 1).max(initial=1))

    @cached_property
    def state(self) -> NDArray[Any]:
        """A training that claims to be complete but has no score has failed."""
        state = self.optional("state", "complete")
        unscored = np.isnan(self.optional(self.table.column, np.nan))
        return np.where((state == "complete") & unscored, "failed", state)

    @cached_property
    def complete(self) -> Mask:
        return np.asarray(self.state == "complete")

    @cached_property
    def failed(self) -> Mask:
        """Without those that succeeded when they were tried again."""
        failed = np.asarray(self.state == "failed")
        if self.seed is None or not failed.any():
            return failed
        key = self.configuration * len(failed) + self.seed
        return np.asarray(failed & ~np.isin(key, key[self.complete]))

    @cached_property
    def forgone_gains(self) -> Floats:
        """What each row had still to gain: 0 if it is complete, NaN if there is no telling."""
        gains = forgone_gains(self.table)
        pruned = pd.Series(self.trial).map(gains).to_numpy(float) if gains else np.nan
        return np.where(self.complete, 0, pruned)

    def errors(self, rows: Mask) -> list[str]:
        """The last line of each message among the rows."""
        messages = (str(error).strip() for error in self.optional("error", "")[rows])
        return [message.splitlines()[-1] for message in messages if message]

    @cached_property
    def confirming(self) -> Mask:
        return np.asarray(self.optional("stage", "explore") == "confirm")

    @cached_property
    def finalists(self) -> Mask:
        """The rows of the latest confirmation."""
        if self.table.finalists:
            return self.confirming & np.isin(self.trial, self.table.finalists)
        return self.confirming

    @cached_property
    def train_size(self) -> Floats:
        """0 where it is unknown. In a table, 0 stands for all the data and becomes infinity."""
        sizes = self.design.numbers("train_size") if "train_size" in self.table.params else None
        return np.zeros(len(self.design)) if sizes is None else np.where(sizes > 0, sizes, np.inf)

    def scores(self, column: str) -> tuple[Floats, Mask]:
        """Scores turned so that higher is better, and which trainings diverged.

        A diverged training counts at the limit past which it lies: leaving it out would flatter
        its configuration, and its own value would swamp every mean.
        """
        score = self.sign * self.optional(column, np.nan)
        finite = score[self.complete & np.isfinite(score)]
        if not len(finite):
            return np.full(len(score), np.nan), np.zeros(len(score), dtype=bool)
        quartiles = np.quantile(finite, [0.25, 0.5, 0.75], method="higher")
        worse, median, better = np.abs(quartiles)
        # The second term holds where so many diverged that the worse quartile is among them.
        distance = min(10 * max(worse, better), 1000 * max(median, better))
        fence = quartiles[1] - distance if distance else -np.inf
        diverged = self.complete & (np.isinf(score) | (score < fence))
        return np.where(diverged, max(fence, finite.min()), score), diverged
