"""What a training minimises, and what it is scored by."""

import copy
import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dropscout.errors import InputError
from dropscout.models.influence import of_groups
from dropscout.models.measures import Measure, named_measure, own_measure
from dropscout.models.outputs import Answers, Problem, predictions
from dropscout.spaces.configuration import Params

_NAMES_OF_LABELS = ("y_true", "label", "labels", "target", "targets")
"""scikit-learn's order would give some metrics, such as R2, a wrong value and no error."""


@dataclass(frozen=True)
class Wishes:
    """What a study asks for in place of the usual loss and metric."""

    loss: Callable[..., Any] | None = None
    metric: str | Callable[[Tensor, Tensor], Any] | None = None
    """A name, or the user's function. The next two describe a function."""
    name: str = "score"
    maximize: bool = True


@dataclass(frozen=True)
class Goal:
    """Stacked outputs and labels are [K, B, ...], for K networks and B examples."""

    problem: Problem = field(default_factory=Problem)
    measure: Measure = field(default_factory=lambda: named_measure(None, Problem(), 0))
    own_loss: Callable[..., Any] | None = None
    has_own_metric: bool = False

    @classmethod
    def of(cls, problem: Problem, classes: int, wishes: Wishes) -> "Goal":
        for key, function in ("model.loss", wishes.loss), ("model.metric", wishes.metric):
            if any(first.name in _NAMES_OF_LABELS for first in _arguments(function)[:1]):
                raise InputError(f"{key} is called with (outputs, labels), in that order")
        if callable(wishes.metric):
            measure = own_measure(wishes.metric, wishes.name, wishes.maximize)
        elif wishes.loss and (wishes.metric or ("" if problem.has_classes else "loss")) == "loss":
            measure = OWN_LOSS
        elif problem.kind == "unknown":
            raise InputError(
                f"model.metric: {wishes.metric} does not fit these outputs and labels; "
                "give a function of both"
            )
        else:
            measure = named_measure(wishes.metric, problem, classes)
        goal = cls(problem, measure, wishes.loss, callable(wishes.metric))
        if goal.is_scored_by_batch and goal.loss_takes_params:
            raise InputError(
                "model.loss takes params, so its values under different settings cannot be "
                "compared: set model.metric to a metric or to a function"
            )
        return goal

    @property
    def is_scored_by_batch(self) -> bool:
        """A user's loss gives one number for a batch."""
        return self.measure == OWN_LOSS

    @cached_property
    def loss_takes_params(self) -> bool:
        arguments = _arguments(self.own_loss)
        required = [a for a in arguments if a.default is a.empty and a.kind < a.VAR_POSITIONAL]
        return len(required) > 2 or [a.name for a in arguments][2:3] == ["params"]

    def on(self, device: torch.device) -> "Goal":
        """A loss that is a module may hold tensors, such as the classes' weights."""
        if not isinstance(self.own_loss, nn.Module):
            return self
        return replace(self, own_loss=copy.deepcopy(self.own_loss).to(device))

    def check(self, params: Params) -> None:
        smooths = self.loss_takes_params if self.own_loss else self.problem.has_classes
        if params["label_smoothing"] and not smooths:
            raise InputError(
                "space.label_smoothing would do nothing: it needs classes under the usual loss, "
                "or a model.loss(outputs, labels, params) that reads it"
            )

    def try_on(self, output: Any, labels: Tensor, params: Params) -> None:
        """A user's function that cannot take this batch would fail every training."""
        key = "model.loss"
        try:
            if self.own_loss and not self.loss(output, labels, params).requires_grad:
                raise InputError("model.loss must compute its result from the model's outputs")
            key = "model.metric"
            if self.has_own_metric:
                self.measure.of(predictions(output).detach().float().numpy(), labels.numpy())
        except InputError:
            raise
        except (RuntimeError, TypeError, ValueError, IndexError, KeyError, AttributeError) as error:
            hint = "; is that key missing from [space]?" * isinstance(error, KeyError)
            raise InputError(f"{key}(outputs, labels) fails on a batch: {error!r}{hint}") from error

    def loss(self, output: Any, labels: Tensor, params: Params) -> Tensor:
        """Of one network."""
        if self.own_loss:
            extra = [params] if self.loss_takes_params else []
            loss = self.own_loss(output, labels, *extra)
            if not isinstance(loss, Tensor):
                raise InputError(f"model.loss must return a tensor, not {type(loss).__name__}")
            return loss.mean() if loss.ndim else loss
        answers = self.problem.read(predictions(output), labels)
        if not self.problem.has_classes:
            return F.mse_loss(answers.values, answers.targets)
        smoothing = params["label_smoothing"]
        if self.problem.kind == "tokens":
            return answers.losses(smoothing).sum() / answers.counts().sum().clamp(min=1)
        return F.cross_entropy(answers.values, answers.targets, label_smoothing=smoothing)

    def stacked_losses(self, outputs: Any, labels: Tensor, params: Params) -> Tensor:
        """[K]"""
        if self.own_loss:
            losses: Tensor = torch.vmap(partial(self.loss, params=params))(outputs, labels)
            return losses
        answers = self.problem.read(predictions(outputs).flatten(0, 1), labels.flatten(0, 1))
        losses = answers.losses(params["label_smoothing"]).view(len(labels), -1)
        if self.problem.kind != "tokens":
            return losses.mean(1)
        return losses.sum(1) / answers.counts().view_as(losses).sum(1).clamp(min=1)

    def columns(self, output: Tensor, labels: Tensor, own_losses: Tensor | None) -> list[Tensor]:
        """For each example its loss, how many answers that is over, and what the metric keeps."""
        as_given = Answers(output.float(), labels)
        answers = as_given if self.problem.kind == "unknown" else self.problem.read(output, labels)
        if own_losses is None:
            losses = [answers.losses(), answers.counts()]
        else:
            losses = [own_losses.float(), torch.ones_like(own_losses).float()]
        if self.is_scored_by_batch:
            return losses
        return [*losses, *self.measure.keep(as_given if self.has_own_metric else answers)]


def _arguments(function: Any) -> list[inspect.Parameter]:
    options: dict[str, Any] = {}
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        # An annotation may name what was never imported.
        options["annotation_format"] = Format.STRING
    try:
        signature = inspect.signature(getattr(function, "forward", function), **options)
        return list(signature.parameters.values())
    except (TypeError, ValueError):
        return []


def _mean(losses: Any, batches: Any) -> float:
    return float(losses.mean(dtype=float))


def _nothing(answers: Answers) -> tuple[Tensor, ...]:
    return ()


OWN_LOSS = Measure("loss", False, _nothing, _mean, of_groups)
"""Its columns are the loss of each example's batch, and the batch's number."""
