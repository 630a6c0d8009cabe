"""Whether a loop that is not ours scores its model on examples that it has trained on."""

import weakref
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import torch
from torch import Tensor, nn

from dropscout.models.sites.trace import tensors_in
from dropscout.training.watching.learning import weight_sum

FEW_EXAMPLES = 50
MOST_EXAMPLES, MOST_FEATURES = 1_000_000, 4096
MOST_REPEATS = 0.01
"""Where more examples than this recur within a batch, new ones recur by chance."""


@dataclass
class _Learner:
    """A model since its weights were last set afresh, as they are for each fold."""

    module: weakref.ref[nn.Module]
    trained: set[int] = field(default_factory=set)
    largest_batch: int = 0
    evaluated_at: float | None = None
    """The sum of its weights, while it is being evaluated."""


class HeldOut:
    """Compares hashes of the rows of a model's inputs. Where a row is no example, it gives up."""

    def __init__(self) -> None:
        self._learners: dict[Hashable, _Learner] = {}
        self._room = MOST_EXAMPLES
        self._trained: dict[Hashable, list[int]] = {}
        self._evaluated: list[tuple[Hashable, list[int]]] = []
        """Both since the last update."""
        self._unseen: set[int] = set()
        """The examples of each evaluation that had any which were not trained on."""
        self._known: set[int] = set()
        """Those of the last evaluation, if all were trained on."""

    def passed(
        self, identity: Hashable, module: nn.Module, inputs: object, output: object, *, trains: bool
    ) -> None:
        """Copies of one model have the same `identity`."""
        if self._room <= 0 or not (rows := _hashes(inputs, output)):
            self._room = 0
            return
        self._room -= len(rows)
        learner = self._learners.get(identity)
        if not trains:
            self._evaluated.append((identity, rows))
            if learner and learner.evaluated_at is None and (trained := learner.module()):
                learner.evaluated_at = _all_weights(trained)
            return
        self._end_evaluation()
        is_same = learner and learner.module() is module
        if learner and is_same and learner.evaluated_at is not None:
            is_same, learner.evaluated_at = learner.evaluated_at == _all_weights(module), None
        if not is_same:
            self._learners[identity] = _Learner(weakref.ref(module))
        # Of two passes in one step, one may be on unlabelled data.
        self._trained[identity] = [] if identity in self._trained else rows

    def updated(self) -> None:
        self._end_evaluation()
        for identity, rows in self._trained.items():
            learner = self._learners[identity]
            learner.trained.update(rows)
            learner.largest_batch = max(learner.largest_batch, len(rows))
        self._trained = {}

    def mistake(self) -> str | None:
        # No update followed, so this was an evaluation without `eval()` and `no_grad()`.
        self._evaluated += self._trained.items()
        self._end_evaluation()
        trained = set().union(*(learner.trained for learner in self._learners.values()))
        # A model may be validated, refitted on everything, and then scored on that.
        was_validated = self._unseen and (self._known == trained or not self._unseen <= trained)
        if self._room <= 0 or len(self._known) < FEW_EXAMPLES or was_validated:
            return None
        return (
            f"All {len(self._known):,} examples that the model was last evaluated on are also "
            "training examples, which rewards memorising. Split off the validation data once, "
            "before training, and build a new model for each fold."
        )

    def _end_evaluation(self) -> None:
        batches, self._evaluated = self._evaluated, []
        if not batches:
            return
        distinct = sum(len(set(rows)) for _, rows in batches)
        by_chance = distinct < (1 - MOST_REPEATS) * sum(len(rows) for _, rows in batches)
        self._known = {row for _, rows in batches for row in rows}
        if by_chance or not all(self._knows(*batch) for batch in batches):
            self._unseen |= self._known
            self._known = set()

    def _knows(self, identity: Hashable, rows: list[int]) -> bool:
        learner = self._learners.get(identity)
        # A model of one graph takes all of it at each step, and only its labels are held out.
        if not learner or len(learner.trained) <= learner.largest_batch:
            return False
        return bool(rows) and learner.trained.issuperset(rows)


def _all_weights(module: nn.Module) -> float:
    return float(sum(map(weight_sum, module.parameters())))


def _hashes(inputs: object, output: object) -> list[int]:
    tensors = [tensor for tensor in tensors_in(inputs) if tensor.ndim]
    if not _are_examples(tensors, next(tensors_in(output), None)):
        return []
    hashes = [_hash_rows(tensor, index) for index, tensor in enumerate(tensors)]
    try:
        return list(sum(hashes[1:], hashes[0]).tolist())
    # They were made inside `torch.func.vmap`.
    except RuntimeError:
        return []


def _are_examples(inputs: list[Tensor], output: Tensor | None) -> bool:
    if any(t.layout != torch.strided or t.is_nested or t.is_complex() for t in inputs):
        return False
    if len({len(tensor) for tensor in inputs}) != 1 or not all(t.numel() for t in inputs):
        return False
    # A lone index, such as a user's, has labels on both sides of the split.
    if len(inputs) == 1 and inputs[0][0].numel() == 1 and not inputs[0].is_floating_point():
        return False
    # An autoencoder may be scored on what was missing from the rows that it trained on.
    return output is None or output.is_nested or output.shape != inputs[0].shape


def _hash_rows(tensor: Tensor, index: int) -> Tensor:
    """In whole numbers, so that a row's hash does not depend on its batch."""
    rows = tensor.detach().reshape(len(tensor), -1)
    rows = rows[:, :: 1 + rows.shape[1] // MOST_FEATURES]
    bits = rows.float().contiguous().view(torch.int32) if rows.is_floating_point() else rows
    return (bits.long() * _factors(index, tensor.device)[: rows.shape[1]]).sum(1)


@cache
def _factors(index: int, device: torch.device) -> Tensor:
    odd = np.random.default_rng(index).integers(2**62, size=MOST_FEATURES) | 1
    return torch.from_numpy(odd).to(device)
