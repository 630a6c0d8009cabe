"""Trainings grouped into configurations, each with its mean score and its noise."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from dropscout.analysis.results import Score
from dropscout.analysis.statistics.critical import Floats, tail_at_look
from dropscout.analysis.statistics.design import Design
from dropscout.analysis.statistics.example_noise import (
    Examples,
    PairedExamples,
    UnpairedExamples,
    typical_variance,
    widened_folds,
)
from dropscout.analysis.statistics.rows import Rows
from dropscout.analysis.statistics.scatter import scatter
from dropscout.analysis.statistics.seed_noise import (
    FEWEST_DEGREES,
    Integers,
    Mask,
    Spread,
    pool,
    summarise_repeats,
)
from dropscout.analysis.wording import counted, sentences
from dropscout.errors import InputError
from dropscout.spaces.columns import EXAMPLE_NOISE

SeedSource = Literal[
    "paired", "repeats", "confirmation", "scatter", "unknown", "identical", "alike"
]

_SEED_SENTENCES: dict[SeedSource, str] = {
    "paired": "Seed noise is measured from repeated trainings, paired by seed.",
    "repeats": "Seed noise is measured from repeated trainings.",
    "confirmation": "Seed noise is taken from the confirmation's repeated trainings.",
    "scatter": "Seed noise could not be measured for want of repeated trainings, so the scatter "
    "of scores among similar configurations stands in for it. One freak run can mislead that.",
    "unknown": "No configuration was trained twice, so seed noise is unknown and not counted.",
    "identical": "Repeated trainings scored exactly the same, so they say nothing of seed noise.",
    "alike": "Every configuration scored exactly the same on each seed, as if none took effect.",
}


@dataclass(frozen=True)
class Means:
    """Arrays have an entry per configuration. Scores are turned so that higher is better."""

    trainings: Rows
    column: str
    design: Design
    rows: Integers
    """The complete trainings."""
    configuration: Integers
    """The configuration of each of `rows`."""
    count: Integers
    failed: Integers
    observed: Floats
    mean: Floats
    """`observed`, net of what shared seeds add to every score."""
    best: Floats
    """The best single training, or `mean` if that is higher."""
    variance: Floats
    """Of `mean`, from seeds."""
    degrees: Floats
    """The degrees of freedom of `variance`."""
    seed_source: SeedSource
    examples: Examples | None

    @property
    def tail(self) -> float:
        return tail_at_look(
            self.trainings.look, self.trainings.table.stopping if self.fresh else "fixed"
        )

    @property
    def noise_known(self) -> bool:
        # Paired example noise is far smaller than seed noise, so alone it gives no interval.
        if self.seed_source == "unknown":
            return self.examples_unpaired
        return self.seed_source not in ("identical", "alike")

    @cached_property
    def no_dropout(self) -> Mask:
        return np.asarray(self.design.size == 0)

    @cached_property
    def family(self) -> int:
        """The number of verdicts whose error rates are to hold together."""
        sides = (self.design.having(factor) for factor in self.trainings.table.factors)
        return max(1, sum(bool(on.any() and not on.all()) for on in sides))

    def top(self, among: Mask) -> int:
        return int(np.argmax(np.where(among, self.mean, -np.inf)))

    def rows_of(self, configuration: int) -> Integers:
        return self.rows[np.flatnonzero(self.configuration == configuration)]

    def score(self, configuration: int) -> Score:
        rows = self.rows_of(configuration)
        trials, scores = self.trainings.trial[rows], self.trainings.scores(self.column)[0][rows]
        return Score(
            self.design.configuration(configuration),
            self.trainings.sign * float(self.observed[configuration]),
            len(trials),
            tuple(trials[trials >= 0].tolist()),
            float(scores.std(ddof=1)) if len(rows) > 1 else None,
        )

    def margin(self) -> float:
        """The smallest gain worth having."""
        table, baseline = self.trainings.table, self.top(self.no_dropout | ~self.no_dropout.any())
        return margin_of(table.margin, table.metric, float(self.mean[baseline]))

    def basis(self) -> str:
        """What intervals on these scores count, and what they cannot."""
        table = self.trainings.table
        size = table.examples.get(self.column)
        examples = counted(size, f"{self.column} example") if size else "the evaluation examples"
        if self.examples is not None and table.fold_scores and not size:
            noise = "The luck of the folds is counted, paired by fold."
        elif self.examples is not None and not self.examples_unpaired:
            noise = f"The luck of {examples} is counted, paired by example."
        elif self.examples is not None and size:
            noise = (
                f"The luck of an evaluation set of {counted(size, 'example')} is counted without "
                "pairing, which errs on the wide side."
            )
        else:
            noise = "The luck of the evaluation set is not counted: results hold for this one."
        return sentences(_SEED_SENTENCES[self.seed_source], noise)

    @property
    def examples_unpaired(self) -> bool:
        return isinstance(self.examples, UnpairedExamples) and not self.examples.recorded

    @cached_property
    def fresh(self) -> bool:
        """Whether these are a confirmation's trainings."""
        return bool(self.trainings.confirming[self.rows].all())


def margin_of(given: float | None, metric: str, score: float) -> float:
    """The smallest gain worth having, near a good `score`."""
    if given is not None:
        return given
    if metric == "accuracy":
        return 0.5 if abs(score) > 1 else 0.005
    return 0.01 * abs(score)


def explored(trainings: Rows, train_size: float | None = None) -> Means:
    """The exploration at one training size: by default the largest that has results."""
    table = trainings.table
    usable = trainings.complete & np.isfinite(trainings.scores(table.column)[0])
    if not usable.any():
        errors = trainings.errors(trainings.failed)
        reason = f"; the first failed with: {errors[0]}" if errors else ""
        raise InputError(f"{table.name} has no complete training to analyse{reason}")
    among = ~trainings.confirming if (usable & ~trainings.confirming).any() else usable
    if train_size is None:
        train_size = trainings.train_size[usable & among].max()
    return _gather(trainings, among & (trainings.train_size == train_size), table.column)


def confirmed(trainings: Rows) -> Means | None:
    """The latest confirmation, once each of its configurations has had its seeds."""
    rows = trainings.finalists
    done = rows & trainings.complete
    if not done.any():
        return None
    tried = np.bincount(trainings.configuration[rows])
    tried = tried[tried > 0]
    named = (trainings.table.study or {}).get("search", {}).get("confirm_seeds")
    if tried.min() < (named or 2):
        return None
    column = trainings.table.column
    if column == "validation" and np.isfinite(trainings.optional("reserved", np.nan)[done]).all():
        column = "reserved"
    means = _gather(trainings, rows, column)
    # A confirmation that lacks a side of the comparison cannot replace an exploration with both.
    for factor in trainings.table.factors:
        sides = trainings.design.having(factor)[trainings.complete]
        if len(np.unique(means.design.having(factor))) < len(np.unique(sides)):
            return None
    return means


def example_errors(trainings: Rows) -> Floats:
    """For each row, the standard error that the evaluation set adds to its gain over the baseline.

    NaN without per-example scores. A table that records these needs no such scores for its verdict.
    """
    errors = np.full(len(trainings.state), np.nan)
    for means in (explored(trainings), confirmed(trainings)):
        if means and isinstance(means.examples, PairedExamples):
            baseline = np.array([means.top(means.no_dropout | ~means.no_dropout.any())])
            variance = means.examples.of_differences(np.arange(len(means.mean)), baseline)
            errors[means.rows] = np.sqrt(variance[means.configuration, 0]) * (
                means.configuration != baseline
            )
    return errors


def _gather(trainings: Rows, among: Mask, column: str) -> Means:
    rows = np.flatnonzero(among & trainings.complete)
    kept, first, configuration = np.unique(
        trainings.configuration[rows], return_index=True, return_inverse=True
    )
    design = trainings.design.take(rows[first])
    score = trainings.scores(column)[0][rows]
    seed = _seeds(trainings, rows)
    mean, own, paired = summarise_repeats(configuration, seed, score)
    source: SeedSource = "paired" if paired else "repeats"
    spread = pool(mean, own)
    half = (np.arange(len(rows)) if seed is None else seed) % 2
    examples = _example_noise(trainings, column, rows, configuration, half, mean)
    if own.degrees.sum() < FEWEST_DEGREES and not trainings.confirming[rows].any():
        if borrowed := _confirmation_spread(trainings, column, seed is not None and not seed.any()):
            source, spread = "confirmation", Spread.even(len(mean), *borrowed)
        elif 2 * len(mean) > len(rows) and (rough := scatter(design, mean)):
            excess = max(rough[0] - typical_variance(examples, np.argsort(-mean)), 0)
            source, spread = "scatter", Spread.even(len(mean), excess, rough[1])
    if spread is None:
        source, spread = "unknown", Spread.even(len(mean), 0, 1)
    count = np.bincount(configuration)
    if count.max() > 1 and _is_constant_within(configuration, score):
        source = "identical"
    elif (
        len(mean) > 1
        and seed is not None
        and len(rows) > seed.max() + 1
        and _is_constant_within(seed, score)
    ):
        source = "alike"
    best = np.full(len(mean), -np.inf)
    np.maximum.at(best, configuration, score)
    failed = np.bincount(
        trainings.configuration[among & trainings.failed], minlength=kept.max() + 1
    )
    return Means(
        trainings=trainings,
        column=column,
        design=design,
        rows=rows,
        configuration=configuration,
        count=count,
        failed=failed[kept],
        observed=np.asarray(np.bincount(configuration, score) / count, dtype=float),
        mean=mean,
        best=np.maximum(best, mean),
        # Without a floor, rounding alone could make a lead of equal scores look certain.
        variance=np.maximum(spread.variance, _rounding_variance(score, int(count.max()) > 1))
        / count,
        degrees=spread.degrees,
        seed_source=source,
        examples=examples,
    )


def _rounding_variance(score: Floats, repeated: bool) -> float:
    """Repeats that were written with few decimals can agree by rounding alone."""
    steps = (10.0**-decimals for decimals in range(2, 7) if repeated)
    written = (step for step in steps if np.abs(score / step - (score / step).round()).max() < 1e-6)
    size = float(np.abs(score).max())
    return max(min(next(written, 0.0), size / 10) ** 2 / 12, (1e-10 * size) ** 2)


def _is_constant_within(groups: Integers, score: Floats) -> bool:
    one_of_each = np.zeros(groups.max() + 1)
    one_of_each[groups] = score
    return bool(np.allclose(score, one_of_each[groups], rtol=1e-6, atol=0))


def _seeds(trainings: Rows, rows: Integers | Mask) -> Integers | None:
    if trainings.seed is None:
        return None
    return np.unique(trainings.seed[rows], return_inverse=True)[1]


def _confirmation_spread(
    trainings: Rows, column: str, one_seed: bool
) -> tuple[float, float] | None:
    """The median seed variance of the finalists, and its degrees of freedom.

    If the exploration used `one_seed`, what a seed adds to all scores cancels and is left out.
    """
    rows = trainings.confirming & trainings.complete
    if not rows.any():
        return None
    configuration = np.unique(trainings.configuration[rows], return_inverse=True)[1]
    seed = _seeds(trainings, rows) if one_seed else None
    mean, own, _ = summarise_repeats(configuration, seed, trainings.scores(column)[0][rows])
    if (spread := pool(mean, own)) is None:
        return None
    return float(np.median(spread.variance)), float(np.median(spread.degrees))


def _example_noise(
    trainings: Rows,
    column: str,
    rows: Integers,
    configuration: Integers,
    half: Integers,
    mean: Floats,
) -> Examples | None:
    table, trials = trainings.table, trainings.trial[rows].tolist()
    scores = table.example_scores.get(column, {})
    if scores and all(trial in scores for trial in trials):
        return PairedExamples.of([scores[trial] for trial in trials], configuration, half)
    if table.fold_scores and all(trial in table.fold_scores for trial in trials):
        folds = [table.fold_scores[trial] for trial in trials]
        return PairedExamples.of(list(map(widened_folds, folds)), configuration, half)
    recorded = trainings.optional(EXAMPLE_NOISE, np.nan)[rows]
    if table.column == "validation" and np.isfinite(recorded).all():
        return UnpairedExamples(
            np.bincount(configuration, recorded**2) / np.bincount(configuration), recorded=True
        )
    if trainings.units.accuracy and (size := table.examples.get(column)):
        whole = 100 / trainings.units.scale
        # Adding half a success and half a failure (Jeffreys) keeps
        # a perfect score from looking certain.
        share = (np.clip(np.abs(mean) / whole, 0, 1) * size + 0.5) / (size + 1)
        return UnpairedExamples(whole**2 * share * (1 - share) / size)
    return None
