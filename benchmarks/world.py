"""A simulated sentence-pair study whose truth is known, with each example right or wrong.

Its noise is that of the reproduction's tables: two trainings disagree on about a fifth of the
examples, and a site makes the same examples easier or harder on every seed.
"""

import functools
import math
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from dropscout.spaces.configuration import Configuration, Params
from dropscout.training.protocol import Outcome

SITES = ("embedding", "recurrent", "intra_attention", "inter_attention", "mlp")
SPACES: dict[str, dict[str, Any]] = {
    "usual": {"l2": [1e-6, 1e-5, 1e-4], "learning_rate": [1e-3, 2e-3]},
    "wide": {
        "l2": {"low": 1e-7, "high": 1e-3, "log": True},
        "learning_rate": {"low": 1e-4, "high": 1e-2, "log": True},
        "batch_size": [16, 32, 64, 128],
        "hidden_size": [50, 100, 200, 300],
    },
}
TOP = 75.0
"""The accuracy in percent at the best settings, without dropout."""
SEED_NOISE, TRAINING_NOISE = 0.3, 0.25
SHARED_HARDNESS = 0.72
"""The share of an example's hardness that is the same for every training."""

Rates = Mapping[str, float]


@dataclass(frozen=True)
class World:
    gain: float
    """In points: what the best placement, `embedding` at 0.3, is worth. At 0 none matters."""
    examples: int
    """In both halves of validation together."""
    seed: int
    site_by_seed: float = 0.0
    """The deviation, in points, of what a seed adds to the trainings that have a site."""

    def truth(self, dropout: Rates, params: Params) -> float:
        """In points of accuracy."""
        return TOP + self.settings_effect(params) + self.dropout_effect(dropout)

    def settings_effect(self, params: Params) -> float:
        rate, l2 = params["learning_rate"], params["l2"]
        if "batch_size" not in params:
            return {1e-6: -0.3, 1e-5: 0.0, 1e-4: -0.6}[l2] - (rate < 1.5e-3)
        batch, size = params["batch_size"] / 32, params["hidden_size"] / 200
        mistuned = math.log10(rate / 2e-3) - 0.3 * math.log10(batch)
        penalties = 0.4 * math.log10(l2 / 1e-5) ** 2 + 0.25 * math.log2(batch) ** 2
        return -5 * mistuned**2 - penalties - 0.4 * math.log2(size) ** 2

    def dropout_effect(self, dropout: Rates) -> float:
        """`recurrent` gives half as much in `embedding`'s place; other sites and pairs hurt."""
        rates = [dropout.get(site, 0.0) for site in SITES]
        first, second = rates[0] / 0.3, rates[1] / 0.25
        helps = first * (2 - first) + 0.5 * second * (2 - second) * (1 - 0.99 * min(first, 1))
        pairs = sum(rates) ** 2 - sum(rate**2 for rate in rates)
        return self.gain * (helps - 0.8 * sum(rates[2:]) - 2 * pairs)

    def train(self, configuration: Configuration, seed: int) -> Outcome:
        dropout, params = configuration.dropout, configuration.params
        key = repr((sorted(dropout.items()), sorted(params.items())))
        rates = np.array([dropout.get(site, 0.0) for site in SITES])
        luck = self._random(seed, "seed").standard_normal(1 + len(SITES))
        level = self.truth(dropout, params) + SEED_NOISE * luck[0]
        level += TRAINING_NOISE * self._random(seed, key).standard_normal()
        level += self.site_by_seed * luck[1:] @ (rates > 0)
        weights = np.append(math.sqrt(SHARED_HARDNESS), 0.2 * np.sqrt(rates / 0.3))
        own = 1 - SHARED_HARDNESS
        limit = math.sqrt(weights @ weights + own) * ndtri(np.clip(level, 34, 99) / 100)
        right = {
            half: weights @ hardness
            + math.sqrt(own) * self._random(seed, key + half).standard_normal(hardness.shape[1])
            < limit
            for half, hardness in self._hardness.items()
        }
        scores = {half: float(answers.mean()) for half, answers in right.items()}
        return Outcome("complete", 1.0, scores=scores, examples=right)

    @functools.cached_property
    def _hardness(self) -> dict[str, NDArray[np.float64]]:
        shape = 1 + len(SITES), self.examples // 2
        return {h: self._random(0, h).standard_normal(shape) for h in ("validation", "reserved")}

    def _random(self, seed: int, purpose: str) -> np.random.Generator:
        return np.random.default_rng([self.seed, seed, zlib.crc32(purpose.encode())])
