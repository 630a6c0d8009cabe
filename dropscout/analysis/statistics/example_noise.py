"""Noise from the finite evaluation set: the part that no number of seeds removes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dropscout.analysis.statistics.critical import Floats, student_t
from dropscout.analysis.statistics.seed_noise import Integers


@dataclass(frozen=True)
class PairedExamples:
    """From each example's scores, averaged over either half of a configuration's seeds.

    The two halves covary only through what the configuration does to an example on every seed, so
    seed noise is not counted a second time.
    """

    first: NDArray[np.float32]
    second: NDArray[np.float32]
    """Configurations by examples, each row centred."""

    @classmethod
    def of(
        cls, scores: Sequence[NDArray[Any]], configuration: Integers, half: Integers
    ) -> PairedExamples:
        counts = np.zeros((2, configuration.max() + 1, 1), dtype=np.float32)
        sums = np.zeros((*counts.shape[:2], len(scores[0])), dtype=np.float32)
        for row, examples in enumerate(scores):
            sums[half[row], configuration[row]] += examples
            counts[half[row], configuration[row]] += 1
        sums /= np.maximum(counts, 1)
        sums -= sums.mean(axis=2, keepdims=True)
        for side in (0, 1):
            np.copyto(sums[side], sums[1 - side], where=counts[side] == 0)
        return cls(sums[0], sums[1])

    def of_contrast(self, members: Integers, weights: Floats) -> float:
        light = weights.astype(np.float32)
        product = (light @ self.first[members]) @ (light @ self.second[members])
        return max(0.0, float(product / self.first.shape[1] ** 2))

    def of_differences(self, these: Integers, those: Integers) -> Floats:
        both = np.concatenate([these, those])
        gram = (self.first[both] @ self.second[both].T).astype(float)
        own = np.diag(gram)
        variance = (own[:, None] + own - gram - gram.T)[: len(these), len(these) :]
        return np.asarray(np.maximum(variance, 0) / self.first.shape[1] ** 2)


@dataclass(frozen=True)
class UnpairedExamples:
    """From one variance per configuration, such as the binomial one.

    The two sides of a comparison count as independent, although models tend to miss the same
    examples, and averaging within a side removes nothing. Both err on the wide side.
    """

    variance: Floats
    recorded: bool = False
    """Whether each variance is that of a paired difference from the baseline, kept by a run."""

    def of_contrast(self, members: Integers, weights: Floats) -> float:
        terms = weights * np.sqrt(self.variance[members])
        return float(terms[terms > 0].sum() ** 2 + terms[terms < 0].sum() ** 2)

    def of_differences(self, these: Integers, those: Integers) -> Floats:
        return np.asarray(self.variance[these, None] + self.variance[those])


Examples = PairedExamples | UnpairedExamples


def widened_folds(scores: Floats) -> Floats:
    """Folds' scores, spread out so that they can be treated as independent examples.

    Folds share most of their training data (Nadeau and Bengio 2003), and few tell their variance.
    """
    if (count := len(scores)) < 2:
        return scores
    variance = (1 / count + 1 / (count - 1)) * count**2 / (count - 1)
    return scores * math.sqrt(variance) * student_t(0.025, count - 1) / student_t(0.025, math.inf)


def own_variance(examples: Examples | None, configuration: int) -> float:
    """What the evaluation set adds to one score by itself; 0 where that is unknown."""
    if examples is None or (isinstance(examples, UnpairedExamples) and examples.recorded):
        return 0.0
    return examples.of_contrast(np.array([configuration]), np.ones(1))


def smallest_gain(examples: int, seeds: int) -> float:
    """The gain in accuracy that a confirmation shows four times in five, before anything is known.

    Two trainings are taken to disagree on a fifth of the examples, which seeds average out, and two
    configurations to differ on a hundredth on every seed, which they do not.
    """
    return 2.8 * math.sqrt((0.2 / seeds + 0.01) / max(1, examples))


def typical_variance(examples: Examples | None, ranked: Integers) -> float:
    """What the evaluation set adds to one of the best scores, as it is compared with the others."""
    if examples is None or len(ranked) < 2:
        return 0.0
    return float(np.median(examples.of_differences(ranked[:1], ranked[1:12]))) / 2
