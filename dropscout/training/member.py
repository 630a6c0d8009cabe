"""One training inside a pack: its networks, their optimizers and what it has achieved."""

import copy
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

import torch
from torch import Tensor, nn

from dropscout.models.dropout import Masks, derive_seed
from dropscout.models.task import Task
from dropscout.spaces.configuration import Configuration
from dropscout.spaces.own_dropout import OWN_DROPOUT
from dropscout.training.optimizers import Chain
from dropscout.training.process import precision_in_force, seed_global_generators
from dropscout.training.protocol import Evaluation, Failure, Outcome, Regime
from dropscout.training.schedules import Schedule
from dropscout.training.scoring import Scored

_ODD_STRIDE = 2_654_435_761


class Network:
    """A model with its optimizer. A training has one for each fold."""

    def __init__(
        self, task: Task, schedule: Schedule, seed: int, fold: int, device: torch.device
    ) -> None:
        configuration = schedule.configuration
        self.schedule, self.fold = schedule, fold
        self.seed = derive_seed(seed, "fold", fold) if fold else seed
        self.masks = Masks(configuration, self.seed, device)
        seed_global_generators(derive_seed(self.seed, "weights"))
        self.model = task.build(configuration, self.masks)
        self.module = self.model.module.to(device).train()
        self.chain = Chain(self.model, configuration.params)
        self.replayed_steps = 0
        """Those that a CUDA graph took, since it was built or resumed."""
        self._first_step_seed = derive_seed(self.seed, "step") % 2**62
        self._installed: Mapping[str, float] | None = None

    def step_seed(self, step: int) -> int:
        return self._first_step_seed + step * _ODD_STRIDE

    def start_step(self, step: int, *, alone: bool) -> None:
        """`alone`: its module runs by itself, and so must hold the step's rates."""
        rates = self.schedule.rates(step)
        self.masks.start_step(step, rates)
        if alone and rates is not self._installed and self.model.set_rates:
            self.model.set_rates(rates)
            self._installed = rates
        if not self.module.training:
            self.module.train()

    def start_evaluation(self) -> None:
        self.masks.switch_off()
        if self.module.training:
            self.module.eval()

    def copy_of_weights(self) -> dict[str, Any]:
        # A deep copy of a view would copy all the rows of its stack.
        return {
            name: value.clone() if isinstance(value, Tensor) else copy.deepcopy(value)
            for name, value in self.module.state_dict().items()
        }


@dataclass(frozen=True)
class Best:
    """The checkpoint that is best on validation."""

    step: int
    validation: Scored
    weights: list[dict[str, Any]]


class Member:
    def __init__(
        self,
        task: Task,
        regime: Regime,
        configuration: Configuration,
        seed: int,
        total_steps: int,
        device: torch.device,
    ) -> None:
        kept = regime.own_dropout.kept if regime.own_dropout else {}
        configuration = replace(configuration, dropout={**kept, **configuration.dropout})
        self.configuration = configuration
        self.key = f"{seed} {configuration.key}"
        self.schedule = Schedule(configuration, total_steps)
        self.networks = [
            Network(task, self.schedule, seed, fold, device) for fold in range(regime.folds or 1)
        ]
        self.curve: list[Evaluation] = []
        self.best: Best | None = None
        self.seconds = 0.0
        self.stacked = False
        """Whether it runs as a row of one computation."""
        self._task, self._regime, self._device = task, regime, device

    @property
    def module(self) -> nn.Module:
        return self.networks[0].module

    @property
    def chain(self) -> Chain:
        """All folds change their optimizer at the same step."""
        return self.networks[0].chain

    def record_validation_loss(self, loss: float, step: int) -> None:
        for network in self.networks:
            network.chain.record_validation_loss(loss, step)

    def record(self, evaluation: Evaluation, validation: Scored) -> None:
        self.curve.append(evaluation)
        self.record_validation_loss(validation.loss, evaluation.step)
        score, best = validation.score, self.best.validation.score if self.best else math.nan
        gain = score - best if self._task.goal.measure.maximize else best - score
        needed = self.configuration.params["min_improvement"] * abs(score)
        if not math.isfinite(best) or gain > needed:
            weights = [network.copy_of_weights() for network in self.networks]
            self.best = Best(evaluation.step, validation, weights)

    @property
    def evaluations_since_best(self) -> int:
        return sum(point.step > self.best.step for point in self.curve) if self.best else 0

    def go_back_to_best(self) -> None:
        assert self.best is not None, "members end only at an evaluation"
        for network, weights in zip(self.networks, self.best.weights, strict=True):
            network.module.load_state_dict(weights)

    def outcome(
        self,
        state: Literal["complete", "pruned"],
        step: int,
        stopped_by: str,
        held_out: Mapping[str, Scored],
        with_weights: bool,
    ) -> Outcome:
        assert self.best is not None, "members end only at an evaluation"
        splits, measure = {"validation": self.best.validation, **held_out}, self._task.goal.measure
        for name, scored in splits.items():
            if name != "test" and not math.isfinite(scored.score):
                message = f"the {measure.name} on the {name} examples is {scored.score}"
                return self._failed(step, stopped_by, Failure("no_score", message))
        as_run, weights = self._as_run(step, stopped_by), None
        if with_weights:
            self.go_back_to_best()
            tensors = self._task.weights(self.module)
            weights = {name: tensor.cpu().numpy().copy() for name, tensor in tensors.items()}
        return Outcome(
            state,
            self.seconds,
            tuple(self.curve),
            self.best.step,
            scores={name: scored.score for name, scored in splits.items()},
            examples={n: s.examples(measure, in_every_fold=n == "test") for n, s in splits.items()},
            folds=tuple(self.best.validation.scores) if self._regime.folds else (),
            as_run=as_run,
            weights=weights,
        )

    def divergence(self, step: int, what: str) -> Outcome:
        message = f"diverged: the {what} was not finite by step {step}"
        return self._failed(step, "divergence", Failure("diverged", message))

    def state_dict(self) -> dict[str, Any]:
        return {
            "networks": [
                (network.module.state_dict(), network.chain.state_dict(), network.masks.tallies)
                for network in self.networks
            ],
            "curve": [asdict(point) for point in self.curve],
            "best": self.best and (self.best.step, vars(self.best.validation), self.best.weights),
            "seconds": self.seconds,
        }

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        for network, (weights, chain, tallies) in zip(
            self.networks, saved["networks"], strict=True
        ):
            network.module.load_state_dict(weights)
            network.chain.load_state_dict(chain)
            network.masks.tallies = {site: t.to(self._device) for site, t in tallies.items()}
        self.curve = [Evaluation(**point) for point in saved["curve"]]
        if saved["best"]:
            step, validation, weights = saved["best"]
            self.best = Best(step, Scored(**validation), weights)
        self.seconds = saved["seconds"]

    def _failed(self, step: int, stopped_by: str, failure: Failure) -> Outcome:
        as_run = self._as_run(step, stopped_by)
        return Outcome("failed", self.seconds, tuple(self.curve), failure=failure, as_run=as_run)

    def _as_run(self, step: int, stopped_by: str) -> dict[str, Any]:
        measured = self.networks[0].masks.as_run()
        last_rates = self.schedule.rates(step - 1)
        sites = {
            site: {
                "kind": self.configuration.kind(site),
                "rate": rate,
                "last_rate": last_rates[site],
            }
            for site, rate in self.configuration.dropout.items()
        }
        own_dropout = self._regime.own_dropout or self.networks[0].model.own_dropout
        return {
            "sites": {
                site: {**sites.get(site, {}), **measured.get(site, {})}
                for site in {**sites, **measured}
            },
            "optimizers": self.chain.as_run(),
            "steps": step,
            "planned_steps": self.schedule.total_steps,
            "stopped_by": stopped_by,
            "stacked": self.stacked,
            "cuda_graph": self.networks[0].replayed_steps > 0,
            **precision_in_force(self._device, self._regime.precision),
            **self._task.as_run(self.module),
        } | ({OWN_DROPOUT: asdict(own_dropout)} if own_dropout else {})
