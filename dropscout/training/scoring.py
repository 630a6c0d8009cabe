"""Scoring networks on a subset of the examples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from statistics import fmean
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from dropscout.models.batches import change_tensors
from dropscout.models.goal import Goal
from dropscout.models.influence import fixed_order
from dropscout.models.measures import Measure
from dropscout.models.outputs import IGNORED, predictions
from dropscout.models.task import Task
from dropscout.spaces.configuration import Params
from dropscout.training.examples import Subset

LEAST_LOSS_BATCHES, LARGEST_LOSS_BATCH = 50, 64
"""Where the score is a user's loss, its noise shows only in how the batches differ."""


@dataclass(frozen=True)
class Scored:
    """One training's result on one split. Each list has an entry for each fold."""

    scores: list[float]
    losses: list[float]
    columns: list[list[Tensor]]
    """What the metric keeps of the examples."""

    @classmethod
    def joined(cls, folds: Sequence["Scored"]) -> "Scored":
        return cls(
            [score for fold in folds for score in fold.scores],
            [loss for fold in folds for loss in fold.losses],
            [columns for fold in folds for columns in fold.columns],
        )

    @property
    def score(self) -> float:
        return fmean(self.scores)

    @property
    def loss(self) -> float:
        return fmean(self.losses)

    def examples(self, measure: Measure, *, in_every_fold: bool = False) -> NDArray[Any]:
        """A value for each example. Their mean is the score."""
        each = [measure.of_each(*(column.numpy() for column in fold)) for fold in self.columns]
        if len(each) == 1:
            return each[0]
        values = np.mean(each, axis=0) if in_every_fold else np.concatenate(each)
        # Folds differ in size by one example, and count alike.
        return np.asarray(values - values.mean() + self.score, np.float32)


@dataclass(frozen=True)
class Scorer:
    task: Task
    goal: Goal
    params: Params
    device: torch.device

    def batch_size(self, subset: Subset, networks: int) -> int:
        if self.goal.is_scored_by_batch:
            return int(np.clip(len(subset.indices) // LEAST_LOSS_BATCHES, 1, LARGEST_LOSS_BATCH))
        return self.task.evaluation_batch_size(self.params, networks, self.device)

    @torch.no_grad()
    def score(
        self, forwards: Sequence[Callable[[Any], Any]], stacked: int, subset: Subset
    ) -> list[Scored]:
        """Each of `forwards` gives the outputs of `stacked` networks or, if that is 0, of one."""
        networks, count = len(forwards) * (stacked or 1), len(subset.indices)
        size = self.batch_size(subset, stacked or 1)
        by_batch = self.goal.is_scored_by_batch
        order = (
            fixed_order(count)
            if by_batch
            else self.task.evaluation_order(subset.split, subset.indices)
        )
        batches = []
        for start in range(0, count, size):
            indices = subset.indices[order[start : start + size]]
            inputs, labels = self.task.batch(subset.split, indices, self.params, self.device)
            labels = labels.to(self.device, non_blocking=True)
            # A model may change its inputs, so only the last gets the batch itself.
            copies = chain((change_tensors(inputs, torch.clone) for _ in forwards[1:]), [inputs])
            each = [
                self._columns(forward(own), labels, stacked)
                for forward, own in zip(forwards, copies, strict=True)
            ]
            columns = [torch.cat(parts) for parts in zip(*each, strict=True)]
            batches.append([torch.unflatten(column, 0, (networks, -1)) for column in columns])
        places = torch.from_numpy(np.argsort(order))
        losses, counts, *kept = (
            _joined(parts).cpu()[:, places] for parts in zip(*batches, strict=True)
        )
        if by_batch:
            kept = [losses, (places // size).expand(networks, -1)]
        mean_losses = (losses.double().sum(1) / counts.sum(1)).tolist()
        scored = []
        for row, loss in enumerate(mean_losses):
            columns = [column[row].clone() for column in kept]
            score = self.goal.measure.of(*(column.numpy() for column in columns))
            scored.append(Scored([score], [loss], [columns]))
        return scored

    def _columns(self, outputs: Any, labels: Tensor, stacked: int) -> list[Tensor]:
        output, count, own_losses = predictions(outputs), len(labels), None
        labels = labels.expand(stacked, *labels.shape) if stacked else labels
        if self.goal.own_loss:
            loss = self.goal.stacked_losses if stacked else self.goal.loss
            own_losses = loss(outputs, labels, self.params).reshape(-1).repeat_interleave(count)
        if count == 1:
            # A model that squeezes its output loses the batch axis of a single example.
            axis = int(stacked > 0)
            output = output if output.shape[axis : axis + 1] == (1,) else output.unsqueeze(axis)
        if stacked:
            output, labels = output.flatten(0, 1), labels.flatten(0, 1)
        return self.goal.columns(output, labels, own_losses)


def _joined(batches: Sequence[Tensor]) -> Tensor:
    """[networks, examples, ...]. Batches of shorter sequences are padded."""
    if len({batch.shape[2:] for batch in batches}) > 1:
        # Only a lone example's squeezed output lacks axes.
        axes = max(batch.ndim for batch in batches)
        batches = [batch[(..., *[None] * (axes - batch.ndim))] for batch in batches]
        longest = np.max([batch.shape[2:] for batch in batches], axis=0)
        value = 0 if batches[0].is_floating_point() else IGNORED
        batches = [
            F.pad(b, [n for gap in (longest - b.shape[2:])[::-1] for n in (0, gap)], value=value)
            for b in batches
        ]
    return torch.cat(list(batches), 1)
