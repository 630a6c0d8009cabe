"""Learning curves of small MLPs on scikit-learn's data sets, under three schedules.

A source takes a few seconds to train. The seed draws the split, the weights and the settings.
"""

from functools import cache, partial
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.datasets import load_diabetes, load_digits, make_classification
from torch.nn import functional as F

SOURCES = {
    "digits": ("digits", "constant", "accuracy"),
    "digits loss": ("digits", "constant", "loss"),
    "digits step": ("digits", "step", "accuracy"),
    "digits one-cycle": ("digits", "one-cycle", "accuracy"),
    "digits one-cycle loss": ("digits", "one-cycle", "loss"),
    "diabetes loss": ("diabetes", "constant", "loss"),
    "clusters": ("clusters", "constant", "accuracy"),
    "clusters one-cycle loss": ("clusters", "one-cycle", "loss"),
}
DATA = {
    "digits": partial(load_digits, return_X_y=True),
    "diabetes": partial(load_diabetes, return_X_y=True),
    "clusters": partial(make_classification, 1256, n_informative=6, flip_y=0.1, random_state=0),
}
SITES = ("input", "first", "second")
TRAININGS, EPOCHS, WIDTH = 150, 30, 48
EXAMPLES, BATCH = 256, 32


def load(source: str, seed: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each training's rates and its curve. Losses are negated."""
    data, schedule, metric = SOURCES[source]
    rates, accuracies, losses = _train(data, schedule, seed)
    return rates, accuracies if metric == "accuracy" else -losses


def _examples(data: str) -> tuple[torch.Tensor, torch.Tensor]:
    x, y = DATA[data]()
    x = torch.tensor((x - x.mean(0)) / x.std(), dtype=torch.float32)
    y = torch.tensor(y) if data != "diabetes" else torch.tensor((y - y.mean()) / y.std()).float()
    order = torch.randperm(len(x))[: EXAMPLES + 1000]
    return x[order], y[order]


def _share_of_peak(schedule: str, done: float) -> float:
    if schedule == "step":
        return 0.1 ** ((done >= 0.5) + (done >= 0.75))
    if schedule == "one-cycle":
        return done / 0.3 if done < 0.3 else (1 + np.cos(np.pi * (done - 0.3) / 0.7)) / 2
    return 1.0


@cache
def _train(data: str, schedule: str, seed: int) -> tuple[NDArray[np.float64], ...]:
    """All trainings at once, by Adam, each with its own weights, rates and learning rate."""
    torch.manual_seed(seed)
    x, y = _examples(data)
    rates = torch.randint(1, 6, (TRAININGS, 3)) * (torch.rand(TRAININGS, 3) < 0.45) / 10
    peaks = 10 ** torch.empty(TRAININGS, 1, 1).uniform_(-3.3, -1.5)
    widths = x.shape[1], WIDTH, WIDTH, 1 if data == "diabetes" else int(y.max()) + 1
    # Adam's steps do not depend on a gradient's scale, so scaling the weights scales its rate.
    layers = [
        (torch.empty(TRAININGS, inputs + 1, outputs).uniform_(-1, 1) / inputs**0.5 / peaks)
        for inputs, outputs in pairwise(widths)
    ]
    optimizer = torch.optim.Adam([layer.requires_grad_() for layer in layers], fused=True)

    def losses_and_outputs(rows: torch.Tensor, training: bool) -> tuple[torch.Tensor, torch.Tensor]:
        values = x[rows].expand(TRAININGS, -1, -1)
        for site, layer in enumerate(layers):
            values = values.relu() if site else values
            if training:
                rate = rates[:, site, None, None]
                values = values * ((torch.rand(values.shape) >= rate) / (1 - rate))
            weights = peaks * layer
            values = torch.baddbmm(weights[:, :1], values, weights[:, 1:])
        if data == "diabetes":
            return (values[..., 0] - y[rows]).square().mean(1), values
        labels = y[rows].expand(TRAININGS, -1)
        return F.cross_entropy(values.mT, labels, reduction="none").mean(1), values

    held_out, steps, points = torch.arange(EXAMPLES, len(x)), EXAMPLES // BATCH, []
    for epoch in range(EPOCHS):
        for step, rows in enumerate(torch.randperm(EXAMPLES).split(BATCH)):
            optimizer.param_groups[0]["lr"] = _share_of_peak(
                schedule, (epoch + step / steps) / EPOCHS
            )
            optimizer.zero_grad()
            losses_and_outputs(rows, training=True)[0].sum().backward()
            optimizer.step()
        with torch.no_grad():
            losses, outputs = losses_and_outputs(held_out, training=False)
        points.append(torch.stack([(outputs.argmax(2) == y[held_out]).float().mean(1), losses]))
    accuracies, losses = torch.stack(points, 2).double().numpy()
    return rates.double().numpy().round(1), accuracies, losses
