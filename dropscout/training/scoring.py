"""Losses and scores, example by example."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from dropscout.models.task import Task
from dropscout.spaces.configuration import Params
from dropscout.training.examples import Subset


@dataclass(frozen=True)
class Scored:
    examples: NDArray[Any]
    """Whether each answer is right, or its squared error."""
    loss: float

    @property
    def score(self) -> float:
        return float(self.examples.mean(dtype=np.float64))


def example_losses(outputs: Tensor, targets: Tensor, regression: bool) -> Tensor:
    """[members, examples]"""
    members, examples = len(outputs), len(targets)
    if regression:
        errors = outputs.reshape(members, *targets.shape) - targets
        return errors.square().reshape(members, examples, -1).mean(2)
    losses = F.cross_entropy(outputs.flatten(0, 1), targets.repeat(members), reduction="none")
    return losses.view(members, examples)


@torch.no_grad()
def score_subset(
    task: Task, modules: Sequence[nn.Module], subset: Subset, params: Params, device: torch.device
) -> list[Scored]:
    """Each module's results, in the subset's order. The modules must be in evaluation mode."""
    order = task.evaluation_order(subset.split, subset.indices)
    size = task.evaluation_batch_size(params, len(modules))
    losses, scores = [], []
    for start in range(0, len(order), size):
        indices = subset.indices[order[start : start + size]]
        inputs, targets = task.batch(subset.split, indices, params, device)
        outputs = task.forward(modules, inputs)
        losses.append(example_losses(outputs, targets, task.regression).float())
        scores.append(losses[-1] if task.regression else outputs.argmax(2) == targets)
    examples = torch.cat(scores, 1).cpu().numpy()[:, np.argsort(order)]
    mean_losses = torch.cat(losses, 1).double().mean(1).tolist()
    return [Scored(row.copy(), loss) for row, loss in zip(examples, mean_losses, strict=True)]
