"""What a model's outputs and the labels stand for, and the loss that follows from that."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from dropscout.errors import InputError

IGNORED = -100
"""The label of a token that counts for nothing, as in torch's cross-entropy."""

_VIEWS = ("Squeeze", "Unsqueeze", "View", "Reshape", "Select")


@dataclass(frozen=True)
class Answers:
    """A batch of N examples, in the one form that losses and metrics read."""

    values: Tensor
    """Logits, [N, classes] or [N, tokens, classes]; in regression [N, numbers]."""
    targets: Tensor
    """Classes, [N] or [N, tokens]; in regression [N, numbers]."""

    def losses(self, smoothing: float = 0.0) -> Tensor:
        """[N]: the mean squared error, or the cross-entropy summed over an example's tokens."""
        if self.targets.is_floating_point():
            return (self.values - self.targets).square().mean(1)
        if self.targets.ndim == 1:
            return F.cross_entropy(
                self.values, self.targets, reduction="none", label_smoothing=smoothing
            )
        tokens = Answers(self.values.flatten(0, 1), self.targets.flatten())
        return tokens.losses(smoothing).view_as(self.targets).sum(1)

    def counts(self) -> Tensor:
        """[N]: how many answers each of `losses` stands for."""
        if self.targets.is_floating_point() or self.targets.ndim == 1:
            return self.values.new_ones(len(self.values))
        return (self.targets != IGNORED).sum(1).float()


@dataclass(frozen=True)
class Problem:
    kind: Literal["classes", "one logit", "tokens", "regression", "unknown"] = "classes"
    classes_first: bool = False
    """Logits per token are [N, classes, ...], as a convolution gives them."""

    @property
    def has_classes(self) -> bool:
        return self.kind in ("classes", "one logit", "tokens")

    def read(self, output: Tensor, labels: Tensor) -> Answers:
        count, output = len(labels), output.float()
        if self.kind == "tokens":
            logits = output.movedim(1, -1) if self.classes_first else output
            if logits.shape[:-1] != labels.shape:
                raise InputError(
                    f"a batch has outputs of shape {tuple(output.shape)} for labels of shape "
                    f"{tuple(labels.shape)}: there must be one label for each position"
                )
            return Answers(logits.flatten(1, -2), labels.flatten(1).long())
        if not self.has_classes:
            return Answers(output.reshape(count, -1), labels.reshape(count, -1).float())
        if labels.ndim > 1:
            rows = labels.flatten(1).long()
            labels = rows.argmax(1) if rows.shape[1] > 1 else rows[:, 0]
        if output.ndim != 2:
            # A model that squeezes its output also loses the batch axis of a single example.
            output = output.reshape(count, -1)
        # Cross-entropy on (0, z) is the binary cross-entropy of z.
        return Answers(F.pad(output, (1, 0)) if self.kind == "one logit" else output, labels.long())


def predictions(output: object) -> Tensor:
    """The tensor itself, the `logits` of a mapping or an object, or the first of a tuple."""
    if isinstance(output, Tensor):
        return output
    if isinstance(output, Mapping):
        found = output.get("logits")
    elif hasattr(output, "logits") or not isinstance(output, tuple | list):
        found = getattr(output, "logits", None)
    else:
        found = next(iter(output), None)
    if not isinstance(found, Tensor):
        raise InputError(
            "the model must return a tensor, a tuple that starts with one, or something with "
            f"`logits`; it returned {type(output).__name__}"
        )
    return found


def interpret(every: NDArray[Any], labels: Tensor, output: Tensor) -> tuple[Problem, int]:
    """The problem, and its number of classes, from all labels and from one batch."""
    width, outputs = labels[0].numel(), output[0].numel()
    binary, whole = bool(((every == 0) | (every == 1)).all()), bool((every % 1 == 0).all())
    if width == outputs == 1 and binary:
        return Problem("one logit"), 2
    if width == outputs:
        one_hot = binary and (every.reshape(len(every), -1).sum(1) == 1).all()
        return (Problem("classes"), outputs) if one_hot else (Problem("regression"), 0)
    if whole and every[0].size == 1 and outputs in output.shape[1:]:
        return Problem("classes"), outputs
    if whole and output.shape[:-1] == labels.shape:
        return Problem("tokens"), output.shape[-1]
    if whole and output.ndim > 2 and output.shape[2:] == labels.shape[1:]:
        return Problem("tokens", classes_first=True), output.shape[1]
    return Problem("unknown"), 0


def check_classes(every: NDArray[Any], output: Tensor, problem: Problem, classes: int) -> None:
    counted = every[every != IGNORED] if problem.kind == "tokens" else every
    if not counted.size:
        raise InputError(f"every label is {IGNORED}, which stands for no label")
    if counted.min() < 0 or counted.max() >= classes:
        padding = f"; label padding with {IGNORED}" * (problem.kind == "tokens")
        raise InputError(
            f"labels run from {counted.min():g} to {counted.max():g}, but the model's {classes} "
            f"outputs stand for classes 0 to {classes - 1}{padding}"
        )
    step = output.grad_fn
    while step is not None and step.name().startswith(_VIEWS):
        step = step.next_functions[0][0]
    if step is not None and step.name().startswith(("Softmax", "Sigmoid")):
        raise InputError("the model must return logits: remove its final softmax or sigmoid")


def classes_of(labels: NDArray[Any]) -> NDArray[np.int64]:
    """Each example's class, from indices or one-hot rows."""
    rows = labels.reshape(len(labels), -1)
    return (rows.argmax(1) if rows.shape[1] > 1 else rows[:, 0]).astype(np.int64)
