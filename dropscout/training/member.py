"""One training inside a pack: its model, its optimizer and what it has achieved."""

import copy
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

import torch
from torch import Tensor

from dropscout.models.dropout import Masks, derive_seed
from dropscout.models.task import Task
from dropscout.spaces.configuration import Configuration
from dropscout.spaces.own_dropout import OWN_DROPOUT, OwnDropout
from dropscout.training.optimizers import Chain
from dropscout.training.process import seed_global_generators
from dropscout.training.protocol import Evaluation, Failure, Outcome
from dropscout.training.schedules import Schedule
from dropscout.training.scoring import Scored


@dataclass(frozen=True)
class Best:
    """The checkpoint that is best on validation."""

    step: int
    score: float
    examples: Tensor
    weights: dict[str, Any]


class Member:
    def __init__(
        self,
        task: Task,
        configuration: Configuration,
        seed: int,
        total_steps: int,
        device: torch.device,
        own_dropout: OwnDropout | None = None,
    ) -> None:
        if own_dropout:
            rates = {**own_dropout.kept, **configuration.dropout}
            configuration = replace(configuration, dropout=rates)
        self.configuration = configuration
        self.masks = Masks(configuration, seed, device)
        seed_global_generators(derive_seed(seed, "weights"), device)
        self.model = task.build(configuration, self.masks)
        self.module = self.model.module.to(device).train()
        self.chain = Chain(self.model, configuration.params)
        self.schedule = Schedule(configuration, total_steps)
        self.curve: list[Evaluation] = []
        self.best: Best | None = None
        self.seconds = 0.0
        self._device = device
        self._own_dropout = own_dropout or self.model.own_dropout
        self._sign = -1 if task.regression else 1
        self._rates: Mapping[str, float] | None = None

    def start_step(self, step: int) -> None:
        rates = self.schedule.rates(step)
        self.masks.start_step(step, rates)
        if self.model.set_rates and rates != self._rates:
            self.model.set_rates(rates)
        self._rates = rates
        if not self.module.training:
            self.module.train()

    def start_evaluation(self) -> None:
        self.masks.switch_off()
        self.module.eval()

    def record(self, evaluation: Evaluation, validation: Scored) -> None:
        self.curve.append(evaluation)
        self.chain.record_validation_loss(validation.loss, evaluation.step)
        score = validation.score
        needed = self.configuration.params["min_improvement"] * abs(score)
        if self.best is None or self._sign * (score - self.best.score) > needed:
            weights = copy.deepcopy(self.module.state_dict())
            self.best = Best(evaluation.step, score, torch.from_numpy(validation.examples), weights)

    @property
    def evaluations_since_best(self) -> int:
        return sum(point.step > self.best.step for point in self.curve) if self.best else 0

    def outcome(
        self,
        state: Literal["complete", "pruned"],
        step: int,
        stopped_by: str,
        held_out: Mapping[str, Scored],
        with_weights: bool,
    ) -> Outcome:
        assert self.best is not None, "members end only at an evaluation"
        weights = None
        if with_weights:
            weights = {name: tensor.cpu().numpy() for name, tensor in self.best.weights.items()}
        return Outcome(
            state,
            self.seconds,
            tuple(self.curve),
            self.best.step,
            scores={"validation": self.best.score} | {n: s.score for n, s in held_out.items()},
            examples={"validation": self.best.examples.numpy()}
            | {name: scored.examples for name, scored in held_out.items()},
            as_run=self._as_run(step, stopped_by),
            weights=weights,
        )

    def divergence(self, step: int, what: str) -> Outcome:
        return Outcome(
            "failed",
            self.seconds,
            tuple(self.curve),
            failure=Failure("diverged", f"diverged: the {what} was not finite by step {step}"),
            as_run=self._as_run(step, "divergence"),
        )

    def state_dict(self) -> dict[str, Any]:
        return {
            "weights": self.module.state_dict(),
            "chain": self.chain.state_dict(),
            "tallies": self.masks.tallies,
            "curve": [asdict(point) for point in self.curve],
            "best": self.best and vars(self.best),
            "seconds": self.seconds,
        }

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self.module.load_state_dict(saved["weights"])
        self.chain.load_state_dict(saved["chain"])
        self.masks.tallies = {site: t.to(self._device) for site, t in saved["tallies"].items()}
        self.curve = [Evaluation(**point) for point in saved["curve"]]
        self.best = saved["best"] and Best(**saved["best"])
        self.seconds = saved["seconds"]

    def _as_run(self, step: int, stopped_by: str) -> dict[str, Any]:
        measured = self.masks.as_run()
        last_rates = self.schedule.rates(step - 1)
        sites = {
            site: {
                "kind": self.configuration.kind(site),
                "rate": rate,
                "last_rate": last_rates[site],
            }
            for site, rate in self.configuration.dropout.items()
        }
        return {
            "sites": {
                site: {**sites.get(site, {}), **measured.get(site, {})}
                for site in {**sites, **measured}
            },
            "optimizers": self.chain.as_run(),
            "steps": step,
            "planned_steps": self.schedule.total_steps,
            "stopped_by": stopped_by,
        } | ({OWN_DROPOUT: asdict(self._own_dropout)} if self._own_dropout else {})
