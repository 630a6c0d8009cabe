"""A user's `build(params)` and `load()`, trained by our loop."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from dropscout.data.summary import DataSummary, SplitSummary
from dropscout.errors import InputError
from dropscout.models.batches import DeviceCopies, moved
from dropscout.models.dropout import Masks
from dropscout.models.goal import Goal, Wishes
from dropscout.models.outputs import IGNORED, check_classes, classes_of, interpret, predictions
from dropscout.models.sites.probe import call_model, run_example, seeded
from dropscout.models.sites.task import EXAMPLE_BATCH, SitesTask
from dropscout.models.sites.trace import tensors_in
from dropscout.models.task import Model, Together
from dropscout.models.user_data import read_user_data
from dropscout.models.vmapped import Vmapped, agrees, markers_for
from dropscout.spaces.configuration import Configuration, Params
from dropscout.spaces.guards import FIXED_SEED
from dropscout.spaces.recipe import RECIPE

CPU = torch.device("cpu")
EVALUATED_NUMBERS = {"cpu": 2**21, "cuda": 2**25}
"""In a layer's output for a whole evaluation batch: a CPU's cache, or a small part of a GPU."""
LARGEST_EVALUATION_BATCH = 2048
MOST_DEVICE_BYTES = 2**30
"""A tensor dataset up to this size is kept on the GPU."""
_UNLIKELY_SEED = 736_215_904


class FactoryTask(SitesTask):
    """`params` are any that `build` accepts: the model's output tells what the labels mean."""

    mixes_kinds = False

    def __init__(
        self,
        build: Callable[[dict[str, Any]], object],
        load: Callable[[], object],
        params: Params,
        wishes: Wishes | None = None,
        collate: Callable[[list[Any]], Any] | None = None,
        folds: int = 0,
    ) -> None:
        self._build = build
        data = read_user_data(load, collate, folds)
        self._splits = data.splits
        arrays = {id(a): a.nbytes for split in data.splits.values() for a in split.arrays}
        self.device_bytes = size if (size := sum(arrays.values())) <= MOST_DEVICE_BYTES else 0
        self._on_device = DeviceCopies()
        self.mistakes = dict(data.mistakes())
        with seeded():
            classes = self._set_goal(params, wishes or Wishes())
        counts = {name: SplitSummary(len(split.labels)) for name, split in data.splits.items()}
        counts.setdefault("validation", counts["train"])
        notices, majority = list(data.notices), None
        if self.goal.problem.kind == "regression" and not self.goal.own_loss:
            notices.append(
                f"The labels are taken as regression targets, scored by {self.goal.measure.name}."
            )
        train = self.classes("train")
        if train is not None and train.min() >= 0:
            scored = train if folds else self.classes("validation")
            majority = float(np.mean(scored == np.bincount(train).argmax()))
        names = () if train is None else tuple(map(str, range(classes)))
        self.summary = DataSummary(counts, data.hashes, names, majority, tuple(notices))
        self._widths = {self.pack_key(params): self._widest_output(params)}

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
        examples = self._splits[split]
        if device.type == "cpu":
            return examples.batch(indices)
        if examples.arrays and self.device_bytes:
            rows = torch.from_numpy(examples.rows[indices]).to(device, non_blocking=True)
            inputs = [self._on_device.of(a, device).index_select(0, rows) for a in examples.arrays]
            return inputs, torch.from_numpy(examples.labels[indices])
        inputs, labels = examples.batch(indices)
        return moved(inputs, device), labels

    def classes(self, split: str) -> NDArray[np.int64] | None:
        has_one = self.goal.problem.kind in ("classes", "one logit")
        return classes_of(self._splits[split].labels) if has_one else None

    def together(
        self, models: Sequence[Model], masks: Sequence[Masks], device: torch.device
    ) -> Together | None:
        configurations = [each.configuration for each in masks]
        # A training alone, with or without folds, runs as its owner would run it.
        if len({id(configuration) for configuration in configurations}) == 1:
            return None
        markers = markers_for(sorted({site for each in configurations for site in each.dropout}))
        kinds = {site: kind for each in configurations for site, kind in each.kinds.items()}
        marked = Configuration(markers, configurations[0].params, kinds)
        by_module = {model.module: each for model, each in zip(models, masks, strict=True)}
        indices = np.arange(min(EXAMPLE_BATCH, self.sizes["train"]))
        with seeded():
            template = self.build(marked, Masks(marked, 0, CPU)).module
            example = self._splits["train"].batch(indices)
            if not agrees(template, markers, by_module, self.goal, example):
                return None
        return Vmapped(template, markers, by_module, device)

    def pack_key(self, params: Params) -> Hashable:
        return repr(sorted(item for item in params.items() if item[0] not in RECIPE))

    def mixes_seeds(self, device: torch.device) -> bool:
        return self._splits["train"].is_uniform

    def largest_useful_pack(self, params: Params, device: torch.device) -> None:
        return None

    def evaluation_batch_size(self, params: Params, members: int, device: torch.device) -> int:
        if not all(split.is_uniform for split in self._splits.values()):
            # Padding may reach the model's output, so it is to be as in training.
            return int(params["batch_size"])
        if (key := self.pack_key(params)) not in self._widths:
            self._widths[key] = self._widest_output(params)
        numbers = EVALUATED_NUMBERS.get(device.type, EVALUATED_NUMBERS["cuda"])
        fitting = min(numbers // (members * self._widths[key]), LARGEST_EVALUATION_BATCH)
        return int(max(params["batch_size"], fitting))

    def _widest_output(self, params: Params) -> int:
        """For one example, of any layer. A sequence may also attend to itself."""
        sizes = [1]

        def note(module: nn.Module, inputs: object, output: object) -> None:
            for tensor in tensors_in(output):
                sizes.append(
                    max(tensor.numel(), tensor.shape[1] ** 2 * 8 * count if tensor.ndim == 3 else 0)
                )

        count = min(EXAMPLE_BATCH, self.sizes["train"])
        with seeded(), torch.no_grad():
            module = self.new_module(params).eval()
            for part in module.modules():
                if not isinstance(part, torch.jit.ScriptModule):
                    part.register_forward_hook(note)
            call_model(module, self.example(params))
        return max(1, max(sizes) // count)

    def _set_goal(self, params: Params, wishes: Wishes) -> int:
        """Returns the number of classes."""
        train = self._splits["train"]
        inputs, labels = train.batch(np.arange(min(3, len(train.labels))))
        module = self._checked_module(params).eval()
        returned = run_example(lambda: call_model(module, inputs))
        output = predictions(returned)
        if output.shape[:1] != labels.shape[:1]:
            raise InputError(
                f"the model must give a row per example: for {len(labels)} it gave "
                f"{tuple(output.shape)}"
            )
        every = _all_labels({name: split.labels for name, split in self._splits.items()})
        problem, classes = interpret(every, labels, output)
        is_ragged = any(split.is_padded for split in self._splits.values()) and IGNORED in every
        if not wishes.loss and (problem.kind == "unknown" or (is_ragged and not classes)):
            raise InputError(
                f"outputs of shape {tuple(output.shape[1:])} and labels of shape "
                f"{tuple(labels.shape[1:])} are neither classes, nor a class for each position, "
                "nor regression on numbers of one shape; for any other loss give model.loss"
            )
        self.goal = Goal.of(problem, classes, wishes)
        own_metric = self.goal.has_own_metric or self.goal.is_scored_by_batch
        if classes and not (wishes.loss and own_metric):
            check_classes(every, output, problem, classes)
        if problem.kind == "tokens" and not wishes.loss and _is_an_input(labels, inputs):
            raise InputError(
                "data.factory: each position's label is its own input, which the model can copy. "
                "For a language model, give (tokens[:-1], tokens[1:])"
            )
        self.goal.try_on(returned, labels, params)
        return classes

    def _checked_module(self, params: Params) -> nn.Module:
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
        return module


def _same_weights(first: nn.Module, second: nn.Module) -> bool:
    pairs = zip(first.parameters(), second.parameters(), strict=False)
    return all(nn.parameter.is_lazy(a) or torch.equal(a, b) for a, b in pairs)


def _all_labels(labels: Mapping[str, NDArray[Any]]) -> NDArray[np.float64]:
    """[examples, numbers]"""
    rows = [values.reshape(len(values), -1).astype(np.float64) for values in labels.values()]
    widths = {values.shape[1] for values in rows}
    if len(widths) > 1 and 1 in widths:
        raise InputError("data.factory: the splits' labels differ in shape")
    gaps = [((0, 0), (0, max(widths) - values.shape[1])) for values in rows]
    return np.concatenate(
        [np.pad(*pair, constant_values=IGNORED) for pair in zip(rows, gaps, strict=True)]
    )


def _is_an_input(labels: Tensor, inputs: object) -> bool:
    counted = labels != IGNORED
    return len(torch.unique(labels[counted])) > 2 and any(
        tensor.shape == labels.shape and bool((tensor == labels)[counted].all())
        for tensor in tensors_in(inputs)
    )
