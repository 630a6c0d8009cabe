"""A user's `build(params)` and `load()`, trained by our loop."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from dropscout.data.summary import DataSummary, SplitSummary
from dropscout.errors import InputError
from dropscout.models.sites.probe import call_model, map_tensors, run_example, seeded
from dropscout.models.sites.task import SitesTask, predictions
from dropscout.models.user_data import read_user_data
from dropscout.spaces.configuration import Params
from dropscout.spaces.guards import FIXED_SEED

Problem = Literal["classes", "one logit", "regression"]

_VIEWS = ("Squeeze", "Unsqueeze", "View", "Reshape", "Select")
_UNLIKELY_SEED = 736_215_904


class FactoryTask(SitesTask):
    """`params` are any that `build` accepts: the model's output tells what the labels mean."""

    def __init__(
        self, build: Callable[[dict[str, Any]], object], load: Callable[[], object], params: Params
    ) -> None:
        self._build = build
        data = read_user_data(load)
        self._splits = data.splits
        labels = {name: split.labels for name, split in data.splits.items()}
        counts = {name: SplitSummary(len(values)) for name, values in labels.items()}
        self.mistakes = dict(data.mistakes())
        with seeded():
            output = self._first_output(params)
        self._problem, self._targets = _interpret(labels, output)
        self.regression = self._problem == "regression"
        if self.regression:
            notice = "The labels are taken as regression targets, scored by mean squared error."
            self.summary = DataSummary(counts, data.hashes, notices=(*data.notices, notice))
        else:
            classes = tuple(map(str, range(max(2, output[0].numel()))))
            commonest = np.bincount(self._targets["train"]).argmax()
            majority = float(np.mean(self._targets["validation"] == commonest))
            self.summary = DataSummary(counts, data.hashes, classes, majority, data.notices)

    def new_module(self, params: Params) -> nn.Module:
        try:
            module = self._build(dict(params))
        except KeyError as error:
            raise InputError(
                f"model.factory raised KeyError: {error}; is that key missing from [space]?"
            ) from error
        if not isinstance(module, nn.Module):
            raise InputError(f"model.factory must return an nn.Module, not {type(module).__name__}")
        # Sites and sizes are probed on the CPU, and the loop moves the model to its device.
        return module.cpu()

    def batch(
        self, split: str, indices: NDArray[np.int64], params: Params, device: torch.device
    ) -> tuple[Any, Tensor]:
        inputs = map_tensors(self._splits[split].inputs(indices), lambda t: t.to(device))
        return inputs, torch.from_numpy(self._targets[split][indices]).to(device)

    def forward(self, modules: Sequence[nn.Module], inputs: Any) -> Tensor:
        outputs = super().forward(modules, inputs)
        if self._problem == "regression":
            return outputs
        if self._problem == "classes":
            # A model that squeezes its output loses the batch axis of a single example.
            return outputs.reshape(len(modules), -1, len(self.summary.labels))
        # Cross-entropy on (0, z) is the binary cross-entropy of z.
        return nn.functional.pad(outputs.reshape(len(modules), -1, 1), (1, 0))

    def _first_output(self, params: Params) -> Tensor:
        module, seed = self.new_module(params), torch.initial_seed()
        torch.default_generator.manual_seed(_UNLIKELY_SEED)
        another = self.new_module(params)
        if torch.initial_seed() == seed and _same_weights(module, another):
            self.mistakes[FIXED_SEED] = (
                f"model.factory sets torch's seed to {seed}, so every repeat would start from the "
                "same weights and the interval would be too narrow. Remove that line: each "
                "training is already seeded."
            )
        trained = {parameter for parameter in module.parameters() if parameter.requires_grad}
        if not trained:
            raise InputError("model.factory: the model has no parameter to train")
        if not trained.isdisjoint(another.parameters()):
            raise InputError(
                "model.factory must make a new model on each call: these share their weights, "
                "so each training would go on from the last"
            )
        train = self._splits["train"]
        count = min(3, len(train.labels))
        inputs = train.inputs(np.arange(count))
        output = predictions(run_example(lambda: call_model(module.eval(), inputs)))
        if output.shape[:1] != (count,):
            raise InputError(
                f"the model must give a row per example: for {count} it gave {tuple(output.shape)}"
            )
        return output


def _same_weights(first: nn.Module, second: nn.Module) -> bool:
    pairs = zip(first.parameters(), second.parameters(), strict=False)
    return all(nn.parameter.is_lazy(a) or torch.equal(a, b) for a, b in pairs)


def _interpret(
    labels: Mapping[str, NDArray[Any]], output: Tensor
) -> tuple[Problem, dict[str, NDArray[Any]]]:
    """The problem that the labels and the output's shape imply, and the targets for it."""
    rows = {name: values.reshape(len(values), -1) for name, values in labels.items()}
    if len({values.shape[1] for values in rows.values()}) > 1:
        raise InputError("data.factory: the splits' labels differ in shape")
    every = np.concatenate(list(rows.values())).astype(np.float64)
    width, outputs = every.shape[1], output[0].numel()
    binary = bool(np.isin(every, (0, 1)).all())
    problem: Problem
    if width == outputs == 1 and binary:
        problem, classes = "one logit", {name: values[:, 0] for name, values in rows.items()}
    elif width == outputs and binary and (every.sum(1) == 1).all():
        problem, classes = "classes", {name: values.argmax(1) for name, values in rows.items()}
    elif width == outputs:
        return "regression", {name: values.astype(np.float32) for name, values in rows.items()}
    elif width == 1 and (every == every.round()).all() and outputs in output.shape[1:]:
        if every.min() < 0 or every.max() >= outputs:
            raise InputError(
                f"labels run from {every.min():g} to {every.max():g}, but the model's {outputs} "
                f"outputs stand for classes 0 to {outputs - 1}"
            )
        problem, classes = "classes", {name: values[:, 0] for name, values in rows.items()}
    else:
        raise InputError(
            f"outputs of shape {tuple(output.shape[1:])} and labels of shape "
            f"{labels['train'].shape[1:]} are neither one class per example nor regression; "
            "for any other loss use model.objective"
        )
    _check_logits(output)
    return problem, {name: values.astype(np.int64) for name, values in classes.items()}


def _check_logits(output: Tensor) -> None:
    step = output.grad_fn
    while step is not None and step.name().startswith(_VIEWS):
        step = step.next_functions[0][0]
    if step is not None and step.name().startswith(("Softmax", "Sigmoid")):
        raise InputError("the model must return logits: remove its final softmax or sigmoid")
