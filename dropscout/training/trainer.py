"""The `Trainer` for every model that our own loop trains."""

from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import torch
from torch import Tensor

from dropscout.errors import InputError
from dropscout.models.task import Task
from dropscout.spaces.configuration import STANDARD, Configuration, Params
from dropscout.spaces.recipe import faster_evaluations, optimizer_phases
from dropscout.training.examples import Examples, Subset
from dropscout.training.loop import PackRun, read_checkpoint
from dropscout.training.process import borrowed_process
from dropscout.training.protocol import Footprint, Metric, Observer, Pack, Regime
from dropscout.training.timing import (
    measured_pack_size,
    seconds_per_call,
    seconds_per_step,
    stacking_is_faster,
)

CPU = torch.device("cpu")
RUNTIME_BYTES = 400 * 2**20
"""What torch itself takes: its libraries in a CPU worker, or its context on a GPU."""
WEIGHT_COPIES = 8
"""Weights, gradients, two moments and the best checkpoint; most of them again while saving."""
FROZEN_COPIES = 3
ACTIVATION_COPIES = 2.5
"""What the forward pass saves, its gradients, and room for a batch of longer examples."""


class _BackwardBeganError(Exception):
    """All activations are saved by then, and the rest is two thirds of a step."""


@dataclass(frozen=True)
class LoopTrainer:
    task: Task
    regime: Regime
    _pack_sizes: dict[Hashable, int] = field(default_factory=dict, compare=False)
    _stacking: dict[Hashable, bool] = field(default_factory=dict, compare=False)

    @property
    def metric(self) -> Metric:
        return Metric(self.task.goal.measure.name, self.task.goal.measure.maximize)

    def train(
        self, pack: Pack, device: str, observer: Observer, checkpoint: bytes | None = None
    ) -> None:
        keys = {self.pack_key(configuration) for configuration in pack.members}
        if len(pack.members) > 1 and (len(keys) > 1 or None in keys):
            raise ValueError("these configurations cannot share a pack")
        saved = None if checkpoint is None else read_checkpoint(checkpoint)
        if saved:
            pack = replace(pack, stacked=saved.get("stacked"))
        with self._started(pack, torch.device(device)) as run:
            if saved:
                run.restore(saved)
            run.run(observer)

    def pack_key(self, configuration: Configuration) -> Hashable | None:
        params = configuration.params
        shape = self.task.pack_key(params)
        if shape is None or optimizer_phases(params)[0].patience or faster_evaluations(params):
            return None
        if self.regime.folds and not self.task.mixes_seeds(CPU):
            return None
        shared = ("batch_size", "train_size", "evaluate_every", "label_smoothing")
        kinds = () if self.task.mixes_kinds else _kinds_key(configuration)
        return shape, kinds, *(params[key] for key in shared)

    def footprint(self, configuration: Configuration, device: str) -> Footprint:
        saved: dict[int, int] = {}

        def note(tensor: Tensor) -> Tensor:
            if not tensor.is_sparse:
                storage = tensor.untyped_storage()
                saved[storage.data_ptr()] = storage.nbytes()
            return tensor.detach()

        def stop(_: Tensor) -> Tensor:
            raise _BackwardBeganError

        # A ramp's first step has no masks. Sizes are the same on any device, and the caller may
        # not have the workers' one.
        full = replace(configuration, params={**configuration.params, "dropout_ramp": 0})
        with borrowed_process(CPU):
            run = PackRun(self.task, self.regime, Pack((full,), seed=0), CPU)
            hooks = torch.autograd.graph.saved_tensors_hooks(note, stop)
            with hooks, suppress(_BackwardBeganError):
                run.train_step()
        parameters = [p for network in run.members[0].networks for p in network.module.parameters()]
        for parameter in parameters:
            saved.pop(parameter.untyped_storage().data_ptr(), None)
        weights = sum(
            p.nbytes * (WEIGHT_COPIES if p.requires_grad else FROZEN_COPIES) for p in parameters
        )
        activations = sum(saved.values())
        useful = self.task.largest_useful_pack(configuration.params, torch.device(device))
        if self.pack_key(configuration) is None:
            useful = 1
        elif useful is None:
            # Settings that leave the sizes alone share a measurement.
            key = device, weights, configuration.params["batch_size"], _kinds_key(configuration)
            if key not in self._pack_sizes:
                self._pack_sizes[key] = measured_pack_size(
                    self.task, self.regime, full, device, activations
                )
            useful = self._pack_sizes[key]
        return Footprint(
            shared_bytes=RUNTIME_BYTES + (device != "cpu") * self.task.device_bytes,
            member_bytes=weights + int(ACTIVATION_COPIES * activations),
            largest_useful_pack=useful,
            mixes_seeds=self.task.mixes_seeds(torch.device(device)),
        )

    def time_pack(self, pack: Pack, device: str) -> float:
        """For a pack that runs to its last epoch, and never starts to evaluate faster."""
        params = pack.members[0].params
        with self._started(pack, torch.device(device)) as run:
            examples = run.examples
            step = seconds_per_step(run, budget=0.6)
            # One batch from the middle of the scoring order, where examples are of typical cost.
            validation = examples.folds[0].scored["validation"]
            indices = validation.indices[self.task.evaluation_order(*vars(validation).values())]
            networks = [member.networks[0] for member in run.members.values()]
            size = run.steps.scorer.batch_size(validation, len(networks))
            batch = Subset(validation.split, indices[max(0, len(indices) - size) // 2 :][:size])
            scoring = seconds_per_call(lambda: run.steps.score(networks, batch), budget=0.2)
        evaluations = -(-examples.total_steps // (params["evaluate_every"] or examples.epoch_steps))
        scored = evaluations * (examples.count("validation") + examples.count("train"))
        scored += sum(map(examples.count, examples.held_out))
        return float(step * examples.total_steps + scoring * scored / len(batch.indices))

    def describe(self, params: Params) -> Mapping[str, Any]:
        self.task.goal.check(params)
        with borrowed_process(CPU):
            run = PackRun(self.task, self.regime, Pack((Configuration({}, params),), seed=0), CPU)
        examples = run.examples
        self._check_classes(examples)
        description = self.task.describe(params, run.members[0].module)
        return {
            **description,
            "notices": [*description.get("notices", ()), *run.members[0].schedule.notices()],
            "selection": self._selection_rule(params, examples.count("validation")),
            "evaluation": _evaluation_rule(params, examples.epoch_steps),
            "steps": examples.total_steps,
        }

    @contextmanager
    def _started(self, pack: Pack, device: torch.device) -> Iterator[PackRun]:
        with borrowed_process(device, self.regime.precision):
            has_two_ways = device.type == "cuda" and self.task.can_replay and len(pack.members) > 1
            if has_two_ways and pack.stacked is None:
                # Packs of about one size, on about as many seeds, share a measurement.
                counts = len(pack.members).bit_length(), len(set(pack.seeds)).bit_length()
                if (key := (self.pack_key(pack.members[0]), counts)) not in self._stacking:
                    self._stacking[key] = stacking_is_faster(self.task, self.regime, pack, device)
                pack = replace(pack, stacked=self._stacking[key])
            with PackRun(self.task, self.regime, pack, device) as run:
                yield run

    def _check_classes(self, examples: Examples) -> None:
        """A metric that sets classes against each other means nothing on one class."""
        if not self.task.goal.measure.compares_classes:
            return
        for fold, name in product(examples.folds, ["validation", *examples.held_out]):
            subset = fold.scored[name]
            classes = self.task.classes(subset.split)
            if classes is not None and len(set(classes[subset.indices])) < 2:
                cure = "use fewer data.folds" if self.regime.folds else "try data.folds"
                raise InputError(
                    f"{self.metric.name} needs two classes, but the {len(subset.indices):,} {name} "
                    f"examples{' of a fold' * bool(self.regime.folds)} have one; {cure}"
                )

    def _selection_rule(self, params: Params, examples: int) -> str:
        extreme = "highest" if self.metric.maximize else "lowest"
        rule = f"the first checkpoint with the {extreme} {self.metric.name}"
        rule += f" on {examples:,} validation examples"
        if self.regime.folds:
            rule += f", as a mean over {self.regime.folds} folds"
        if gain := params["min_improvement"]:
            rule += f", counting only relative gains above {gain:g}"
        if self.regime.patience:
            rule += f"; training stops after {self.regime.patience} evaluations without a new best"
        return rule


def _evaluation_rule(params: Params, epoch_steps: int) -> str:
    every = params["evaluate_every"]
    rule = f"every {every:,} steps" if every else f"after each epoch of {epoch_steps:,} steps"
    for score, steps in faster_evaluations(params):
        rule += f", every {steps:,} once the best score passes {score:g}"
    return rule + ", and after the last step"


def _kinds_key(configuration: Configuration) -> Hashable:
    """Two placements with one key never have different kinds at a site."""
    kinds = {configuration.kind(site) for site in configuration.dropout}
    return frozenset(configuration.kinds.items() if len(kinds) > 1 else kinds - {STANDARD})
