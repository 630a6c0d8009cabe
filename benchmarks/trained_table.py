"""A table of real trainings, to replay studies on: every configuration of `TABLES` on each seed.

    python -m benchmarks.trained_table    # the best configurations, and each site alone

`benchmarks.train_table` made it. Scores are accuracies at the epoch that was best on validation.
"""

from functools import cache
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from dropscout.spaces.configuration import Configuration
from dropscout.training.protocol import Evaluation, Outcome

FILE = Path(__file__).with_suffix(".npz")
SITES = ["embedding", "recurrent", "inter_attention", "mlp"]
TABLES: dict[str, dict[str, Any]] = {
    "data": {"synthetic": 1000, "synthetic_vectors": True},
    "model": {"name": "bilstm"},
    "training": {"epochs": 12},
    "space": {"hidden_size": 12, "batch_size": 100, "learning_rate": [0.005, 0.015, 0.045]},
    "dropout": {"sites": SITES, "rates": [0.1, 0.3, 0.5]},
}
HALVES = ("validation", "reserved")
EXAMPLES = 1000
"""In each half."""


def configurations() -> list[Configuration]:
    """In the file's order, and with the one setting that varies."""
    subsets = (sites for n in range(len(SITES)) for sites in combinations(SITES, n + 1))
    placements = [dict.fromkeys(sites, r) for sites in subsets for r in TABLES["dropout"]["rates"]]
    return [
        Configuration(dropout, {"learning_rate": learning_rate})
        for learning_rate in TABLES["space"]["learning_rate"]
        for dropout in [{}, *placements]
    ]


class TrainedTable:
    """A configuration is looked up by its placement and learning rate, whatever else it has."""

    def __init__(self, path: Path = FILE) -> None:
        with np.load(path) as file:
            self._arrays = dict(file)
        self.configurations = configurations()
        self.seeds = range(len(self._arrays["validation_curves"]))
        self._columns = {_key(c): column for column, c in enumerate(self.configurations)}
        shape = EXAMPLES, len(self.seeds), len(self.configurations)
        self._right = {
            half: np.unpackbits(self._arrays[half]).reshape(shape).transpose(1, 2, 0).astype(bool)
            for half in HALVES
        }

    def outcome(self, configuration: Configuration, seed: int) -> Outcome:
        """With its curve, and the score and per-example results of both halves."""
        cell = seed, self._columns[_key(configuration)]
        points = zip(
            self._arrays["steps"].tolist(),
            (self._arrays["validation_curves"][cell] / EXAMPLES).tolist(),
            (self._arrays["train_curves"][cell] / EXAMPLES).tolist(),
            self._arrays["loss_curves"][cell].tolist(),
            strict=True,
        )
        curve = tuple(
            Evaluation(step, validation, epoch, train, validation_loss=loss)
            for epoch, (step, validation, train, loss) in enumerate(points, 1)
        )
        examples = {half: self._right[half][cell] for half in HALVES}
        scores = {half: float(right.mean()) for half, right in examples.items()}
        best = max(curve, key=lambda point: point.validation)
        return Outcome("complete", 1.0, curve, best.step, scores, examples)

    def mean(self, configuration: Configuration, half: str = "reserved") -> float:
        """Over all seeds. The reserved half chose no epoch, so its mean is not flattered."""
        return float(self._right[half][:, self._columns[_key(configuration)]].mean())


@cache
def load() -> TrainedTable:
    return TrainedTable()


def _key(configuration: Configuration) -> tuple[object, float]:
    return configuration.placement, configuration.params["learning_rate"]


def main() -> None:
    table = load()
    ranked = sorted(table.configurations, key=table.mean, reverse=True)
    print(f"{len(ranked)} configurations on {len(table.seeds)} seeds")
    print("rank  reserved (sd)  validation")
    for rank, c in enumerate(ranked, 1):
        if rank <= 10 or len(c.dropout) <= 1:
            spread = np.std([table.outcome(c, s).scores["reserved"] for s in table.seeds], ddof=1)
            scores = f"{table.mean(c):.2%} ({100 * spread:.2f})  {table.mean(c, 'validation'):.2%}"
            print(f"{rank:4}  {scores}  {c.params['learning_rate']}  {c.dropout}")


if __name__ == "__main__":
    main()
