"""Which examples a training learns from and is scored on, and in what order."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dropscout.errors import InputError
from dropscout.models.dropout import derive_seed
from dropscout.models.task import Task
from dropscout.spaces.configuration import Params
from dropscout.training.protocol import Regime

TRAIN_SCORE_EXAMPLES = 1000


@dataclass(frozen=True)
class Subset:
    """Examples of one of the task's splits."""

    split: str
    indices: NDArray[np.int64]


class Examples:
    def __init__(self, task: Task, regime: Regime, params: Params) -> None:
        sizes = task.sizes
        if params["train_size"] > sizes["train"]:
            raise InputError(
                f"train_size is {params['train_size']}, but there are only {sizes['train']} "
                "training examples; 0 uses them all"
            )
        if regime.reserve and sizes["validation"] < 2:
            raise InputError("validation needs two examples or more, since half is reserved")
        # Prefixes of one permutation, so that a smaller training set lies within a larger one.
        shuffled = _permutation(sizes["train"], regime.data_seed, "train_size")
        self.train = shuffled[: params["train_size"] or None]
        self.batch_size: int = params["batch_size"]
        whole, rest = divmod(len(self.train), self.batch_size)
        # A last batch of one example would break batch normalisation.
        self.epoch_steps = max(1, whole + (rest > 1))
        self.total_steps = regime.epochs * self.epoch_steps

        shuffled = _permutation(sizes["validation"], regime.data_seed, "reserve")
        reserved = len(shuffled) // 2 if regime.reserve else 0
        self.validation = Subset("validation", np.sort(shuffled[reserved:]))
        self.train_sample = Subset("train", self.train[: min(TRAIN_SCORE_EXAMPLES, len(shuffled))])
        self.held_out: dict[str, Subset] = {}
        """Scored once, on the best checkpoint."""
        if reserved:
            self.held_out["reserved"] = Subset("validation", np.sort(shuffled[:reserved]))
        if sizes.get("test"):
            self.held_out["test"] = Subset("test", np.arange(sizes["test"]))

    def batches(self, seed: int, first_step: int) -> Iterator[NDArray[np.int64]]:
        """The training batches from a step on, without end."""
        epoch, first = divmod(first_step, self.epoch_steps)
        while True:
            order = self.train[_permutation(len(self.train), seed, "shuffle", epoch)]
            for batch in range(first, self.epoch_steps):
                yield order[batch * self.batch_size : (batch + 1) * self.batch_size]
            epoch, first = epoch + 1, 0


def _permutation(count: int, seed: int, purpose: str, index: int = 0) -> NDArray[np.int64]:
    return np.random.default_rng(derive_seed(seed, purpose, index)).permutation(count)
