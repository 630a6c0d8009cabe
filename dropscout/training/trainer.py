"""The `Trainer` for every model that our own loop trains."""

import time
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from dropscout.models.task import Task
from dropscout.spaces.configuration import Configuration, Params
from dropscout.spaces.recipe import faster_evaluations, optimizer_phases
from dropscout.training.examples import Subset
from dropscout.training.loop import PackRun
from dropscout.training.process import borrowed_process
from dropscout.training.protocol import Footprint, Metric, Observer, Pack, Regime

CPU = torch.device("cpu")
RUNTIME_BYTES = 400 * 2**20
"""What torch itself takes: its libraries in a CPU worker, or its context on a GPU."""
WEIGHT_COPIES = 8
"""Weights, gradients, two moments and the best checkpoint; most of them again while saving."""
ACTIVATION_COPIES = 2.5
"""What the forward pass saves, its gradients, and room for a batch of longer examples."""


@dataclass(frozen=True)
class LoopTrainer:
    task: Task
    regime: Regime

    @property
    def metric(self) -> Metric:
        if self.task.regression:
            return Metric("mean squared error", maximize=False)
        return Metric("accuracy", maximize=True)

    def train(
        self, pack: Pack, device: str, observer: Observer, checkpoint: bytes | None = None
    ) -> None:
        keys = {self.pack_key(configuration) for configuration in pack.members}
        if len(pack.members) > 1 and (len(keys) > 1 or None in keys):
            raise ValueError("these configurations cannot share a pack")
        with borrowed_process(torch.device(device)):
            run = PackRun(self.task, self.regime, pack, torch.device(device))
            if checkpoint is not None:
                run.restore(checkpoint)
            run.run(observer)

    def pack_key(self, configuration: Configuration) -> Hashable | None:
        params = configuration.params
        shape = self.task.pack_key(params)
        if shape is None or optimizer_phases(params)[0].patience or faster_evaluations(params):
            return None
        return shape, params["batch_size"], params["train_size"], params["evaluate_every"]

    def footprint(self, configuration: Configuration, device: str) -> Footprint:
        saved: dict[int, int] = {}

        def note(tensor: Tensor) -> Tensor:
            if not tensor.is_sparse:
                storage = tensor.untyped_storage()
                saved[storage.data_ptr()] = storage.nbytes()
            return tensor.detach()

        # Sizes are the same on any device, and the caller may not have the workers' one.
        with borrowed_process(CPU):
            run = PackRun(self.task, self.regime, Pack((configuration,), seed=0), CPU)
            with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
                run.train_step()
        parameters = list(run.members[0].module.parameters())
        for parameter in parameters:
            saved.pop(parameter.untyped_storage().data_ptr(), None)
        weights = sum(parameter.nbytes for parameter in parameters)
        useful = self.task.largest_useful_pack(configuration.params, torch.device(device))
        return Footprint(
            shared_bytes=RUNTIME_BYTES,
            member_bytes=WEIGHT_COPIES * weights + int(ACTIVATION_COPIES * sum(saved.values())),
            largest_useful_pack=1 if self.pack_key(configuration) is None else useful,
        )

    def time_pack(self, pack: Pack, device: str) -> float:
        """For a pack that runs to its last epoch, and never starts to evaluate faster."""
        params = pack.members[0].params
        with borrowed_process(torch.device(device)):
            run = PackRun(self.task, self.regime, pack, torch.device(device))
            examples = run.examples
            step = _seconds_per_call(lambda: run.train_step().tolist(), budget=0.6)
            # One batch from the middle of the scoring order, where examples are of typical cost.
            indices = examples.validation.indices
            ordered = indices[self.task.evaluation_order("validation", indices)]
            size = self.task.evaluation_batch_size(params, len(pack.members))
            batch = Subset("validation", ordered[max(0, len(ordered) - size) // 2 :][:size])
            scoring = _seconds_per_call(lambda: run.score(batch, run.members), budget=0.2)
        evaluations = -(-examples.total_steps // (params["evaluate_every"] or examples.epoch_steps))
        scored = evaluations * (len(indices) + len(examples.train_sample.indices))
        scored += sum(len(subset.indices) for subset in examples.held_out.values())
        return float(step * examples.total_steps + scoring * scored / len(batch.indices))

    def describe(self, params: Params) -> Mapping[str, Any]:
        with borrowed_process(CPU):
            run = PackRun(self.task, self.regime, Pack((Configuration({}, params),), seed=0), CPU)
        examples = run.examples
        description = self.task.describe(params, run.members[0].module)
        return {
            **description,
            "notices": [*description.get("notices", ()), *run.members[0].schedule.notices()],
            "selection": self._selection_rule(params, len(examples.validation.indices)),
            "evaluation": _evaluation_rule(params, examples.epoch_steps),
            "steps": examples.total_steps,
        }

    def _selection_rule(self, params: Params, examples: int) -> str:
        extreme = "highest" if self.metric.maximize else "lowest"
        rule = f"the first checkpoint with the {extreme} {self.metric.name}"
        rule += f" on {examples:,} validation examples"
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


def _seconds_per_call(work: Callable[[], object], budget: float) -> float:
    start = time.perf_counter()
    work()
    # The first call pays for allocations, so it counts only if there is no time for another.
    warm, calls = time.perf_counter(), 0
    if warm - start > 3 * budget:
        return warm - start
    while not calls or time.perf_counter() - start < budget:
        work()
        calls += 1
    return (time.perf_counter() - warm) / calls
