"""Generated learning curves, of shapes that the real ones at hand do not have."""

import numpy as np
from numpy.typing import NDArray

SHAPES = ("step decay", "cosine decay", "warm-up", "noisy", "power-law loss")
EPOCHS = 30


def generate(shape: str, count: int, seed: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each training's dropout rate, and its curve: a loss if the shape says so, else accuracy.

    The best trainings look poor early on. Dropout slows learning and is best at 0.3, and under a
    decay the high learning rates, which end best, stay furthest below their final score.
    """
    random = np.random.default_rng(seed)
    rates = random.choice([0, 0.1, 0.2, 0.3, 0.4, 0.5], (count, 1))
    learning_rates = random.uniform(0.1, 1, (count, 1))
    done = np.arange(1, EPOCHS + 1) / EPOCHS
    final = 0.8 - 0.3 * (rates - 0.3) ** 2 + 0.02 * learning_rates
    final += random.normal(0, 0.015, (count, 1))
    warm_up = random.uniform(0, 0.4, (count, 1)) if shape == "warm-up" else 0
    progress = np.maximum(done - warm_up, 0) * (15 + 20 * learning_rates) / (1 + 3 * rates)
    noise = random.normal(0, 0.02 if shape == "noisy" else 0.003, (count, EPOCHS))
    if shape == "power-law loss":
        return rates[:, 0], (1.5 - final + 8 / (1 + progress) ** 2) * (1 + noise)
    decays = {"step decay": done <= 0.75, "cosine decay": (1 + np.cos(np.pi * done)) / 2}
    heat = learning_rates * decays.get(shape, 0)
    return rates[:, 0], final - (final - 1 / 3) * np.exp(-progress) - 0.1 * heat + noise * (
        1 + heat
    )
