"""Whether a loop that is not ours runs its model on any example that it has not trained on."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from dropscout.models.sites.trace import tensors_in

FEW_EXAMPLES = 50
MOST_EXAMPLES, MOST_FEATURES = 2_000_000, 4096
MOST_REPEATS = 0.01
"""Where more examples than this recur within a batch, new ones recur by chance."""


class HeldOut:
    """Compares hashes of the rows of a model's inputs. Where a row is no example, it gives up."""

    def __init__(self) -> None:
        self._pending: list[tuple[Tensor, bool]] = []
        self._trained: list[Tensor] = []
        self._evaluated: list[Tensor] = []
        self._room = MOST_EXAMPLES

    def passed(self, inputs: object, output: object, *, trains: bool) -> None:
        if self._room <= 0:
            return
        tensors = [tensor for tensor in tensors_in(inputs) if tensor.ndim]
        if not _are_examples(tensors, next(tensors_in(output), None)):
            self._room = 0
        elif (room := self._room - len(tensors[0])) > 0:
            hashes = [_hash_rows(tensor, index) for index, tensor in enumerate(tensors)]
            self._pending.append((sum(hashes[1:], hashes[0]), trains))
            self._room = room
        else:
            self._room = 0

    def updated(self) -> None:
        for hashes, trains in self._pending:
            (self._trained if trains else self._evaluated).append(hashes)
        self._pending = []

    def scored(self) -> None:
        self._evaluated += [hashes for hashes, _ in self._pending]
        self._pending = []

    def mistake(self) -> str | None:
        self.scored()
        if self._room <= 0 or not (self._trained and self._evaluated):
            return None
        try:
            batches = [hashes.cpu().numpy() for hashes in self._evaluated]
            trained = np.unique(np.concatenate([hashes.cpu().numpy() for hashes in self._trained]))
        # They were made inside `torch.func.vmap`.
        except RuntimeError:
            return None
        rows = np.concatenate(batches)
        evaluated = np.unique(rows)
        # A model of one graph takes all of it at each step, and only its labels are held out.
        is_one_batch = len(trained) <= max(map(len, self._trained))
        if is_one_batch or len(evaluated) < FEW_EXAMPLES or not np.isin(evaluated, trained).all():
            return None
        if sum(len(np.unique(batch)) for batch in batches) < (1 - MOST_REPEATS) * len(rows):
            return None
        return (
            f"All {len(evaluated):,} examples that the model was evaluated on are also training "
            "examples, which rewards memorising. Give the validation loader data that is held "
            "out, and split it off once, before training."
        )


def _are_examples(inputs: list[Tensor], output: Tensor | None) -> bool:
    if any(t.layout != torch.strided or t.is_nested or t.is_complex() for t in inputs):
        return False
    if len({len(tensor) for tensor in inputs}) != 1 or not all(t.numel() for t in inputs):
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
