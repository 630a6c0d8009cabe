"""Which examples a training learns from and is scored on, and in what order."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dropscout.errors import InputError
from dropscout.models.dropout import derive_seed
from dropscout.models.task import Task
from dropscout.spaces.configuration import Params
from dropscout.training.protocol import Regime

TRAIN_SCORE_EXAMPLES, FEWEST_TRAIN_SCORE_EXAMPLES = 1000, 200

Halves = tuple[NDArray[np.int64], NDArray[np.int64]]
"""The examples that the search sees, and the reserved ones."""


@dataclass(frozen=True)
class Subset:
    """Examples of one of the task's splits."""

    split: str
    indices: NDArray[np.int64]


@dataclass(frozen=True)
class Fold:
    """What one network learns from and is scored on. Without cross-validation there is one."""

    train: NDArray[np.int64]
    scored: Mapping[str, Subset]
    """`validation`, a sample of `train` and, where they exist, `reserved` and `test`."""


class Examples:
    def __init__(self, task: Task, regime: Regime, params: Params) -> None:
        sizes = task.sizes
        # Prefixes of one permutation, so that a smaller training set lies within a larger one.
        shuffled = _permutation(sizes["train"], regime.data_seed, "train_size")
        cuts = _cross_validation(task, regime) if regime.folds else [_holdout(task, regime)]
        pools = [
            shuffled[~np.isin(shuffled, np.concatenate(cut))] if regime.folds else shuffled
            for cut in cuts
        ]
        # All folds take the same steps, which costs some of them one example.
        available = min(map(len, pools))
        if params["train_size"] > available:
            raise InputError(
                f"train_size is {params['train_size']}, but there are only {available} "
                "training examples; 0 uses them all"
            )
        size = params["train_size"] or available
        self.batch_size: int = params["batch_size"]
        whole, rest = divmod(size, self.batch_size)
        # A last batch of one example would break batch normalisation.
        self.epoch_steps = max(1, whole + (rest > 1))
        self.total_steps = regime.epochs * self.epoch_steps

        split = "train" if regime.folds else "validation"
        affordable = max(int(size * task.train_score_share), FEWEST_TRAIN_SCORE_EXAMPLES)
        self.folds: list[Fold] = []
        for pool, (searched, reserved) in zip(pools, cuts, strict=True):
            sampled = min(TRAIN_SCORE_EXAMPLES, len(searched) + len(reserved), size, affordable)
            scored = {
                "validation": Subset(split, searched),
                "train": Subset("train", pool[:sampled]),
            }
            if len(reserved):
                scored["reserved"] = Subset(split, reserved)
            if sizes.get("test"):
                scored["test"] = Subset("test", np.arange(sizes["test"]))
            self.folds.append(Fold(pool[:size], scored))
        self.held_out = [name for name in ("reserved", "test") if name in self.folds[0].scored]
        """Scored once, on the best checkpoint."""

    def count(self, name: str) -> int:
        return sum(len(fold.scored[name].indices) for fold in self.folds)

    def batches(self, seed: int, first_step: int, fold: int = 0) -> Iterator[NDArray[np.int64]]:
        """The training batches from a step on, without end."""
        train = self.folds[fold].train
        epoch, first = divmod(first_step, self.epoch_steps)
        while True:
            order = train[_permutation(len(train), seed, "shuffle", epoch)]
            for batch in range(first, self.epoch_steps):
                yield order[batch * self.batch_size : (batch + 1) * self.batch_size]
            epoch, first = epoch + 1, 0


def _holdout(task: Task, regime: Regime) -> Halves:
    count = task.sizes["validation"]
    if regime.reserve and count < 2:
        raise InputError("validation needs two examples or more, since half is reserved")
    shuffled = _permutation(count, regime.data_seed, "reserve")
    reserved = count // 2 if regime.reserve else 0
    return np.sort(shuffled[reserved:]), np.sort(shuffled[:reserved])


def _cross_validation(task: Task, regime: Regime) -> list[Halves]:
    """Examples are dealt out class by class, so that each part has the same shares."""
    count, parts = task.sizes["train"], regime.folds * (1 + regime.reserve)
    if count < parts:
        raise InputError(f"data.folds: {count} examples are too few for {regime.folds} folds")
    order = _permutation(count, regime.data_seed, "folds")
    if (classes := task.classes("train")) is not None:
        order = order[np.argsort(classes[order], kind="stable")]
    hands = [np.sort(order[part::parts]) for part in range(parts)] + [order[:0]] * regime.folds
    return [(hands[fold], hands[regime.folds + fold]) for fold in range(regime.folds)]


def _permutation(count: int, seed: int, purpose: str, index: int = 0) -> NDArray[np.int64]:
    return np.random.default_rng(derive_seed(seed, purpose, index)).permutation(count)
