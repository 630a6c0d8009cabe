"""The one training loop."""

import io
import math
import time
from collections.abc import Collection, Sequence
from typing import Any, Self

import torch
from torch import Tensor

from dropscout.models.dropout import derive_seed
from dropscout.models.task import Task
from dropscout.training.examples import Examples
from dropscout.training.member import Member, Network
from dropscout.training.process import seed_global_generators
from dropscout.training.protocol import Evaluation, Observer, Pack, Regime
from dropscout.training.replayed import Replayed
from dropscout.training.schedules import evaluation_interval
from dropscout.training.scoring import Scored
from dropscout.training.steps import AsOne, InTurn

DIVERGENCE_CHECK_STEPS = 16
"""Reading a loss waits for the device, so it is not done at every step."""
CHECKPOINT_LAYOUT = 2


def read_checkpoint(checkpoint: bytes) -> dict[str, Any] | None:
    """None for one of another layout, whose pack starts again."""
    saved = torch.load(io.BytesIO(checkpoint), map_location="cpu", weights_only=True)
    return saved if saved.get("layout") == CHECKPOINT_LAYOUT else None


class PackRun:
    """A pack in training. All its randomness follows from the seeds and the step."""

    def __init__(self, task: Task, regime: Regime, pack: Pack, device: torch.device) -> None:
        self._clock = time.perf_counter()
        self._task, self._regime, self._device = task, regime, device
        params = pack.members[0].params
        self.examples = Examples(task, regime, params)
        self.members = {
            position: Member(task, regime, configuration, seed, self.examples.total_steps, device)
            for position, (configuration, seed) in enumerate(
                zip(pack.members, pack.seeds, strict=True)
            )
        }
        """Those still training, by their position in the pack."""
        self.step = 0
        networks, together = self._networks(), None
        if pack.stacked is not False:
            models, masks = [n.model for n in networks], [n.masks for n in networks]
            together = task.together(models, masks, device)
        self.stacked = together is not None
        arguments = task, self.examples, params, device, regime.precision
        each_alone = Replayed if device.type == "cuda" and task.can_replay else InTurn
        self.steps = AsOne(together, *arguments) if together else each_alone(*arguments)
        for member in self.members.values():
            member.stacked = self.stacked
        self._stepping = 0
        """How many members `steps` holds. Members only ever leave."""
        seed_global_generators(derive_seed(pack.seed, "device"), device)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.steps.close()

    def run(self, observer: Observer) -> None:
        if self.step == 0:
            self._set_plateau_baseline()
        due = self._next_evaluation()
        while self.members:
            losses = self.train_step()
            if self.step % DIVERGENCE_CHECK_STEPS == 0:
                joined = losses if isinstance(losses, Tensor) else torch.stack(losses)
                by_fold = joined.view(-1, len(self.members))
                self._fail_diverged(by_fold.sum(0).tolist(), "training loss", observer)
            if self.members and self.step == due:
                self._evaluate(observer)
                due = self._next_evaluation()
            observer.progressed(self.step / self.examples.total_steps if self.members else 1.0)
            if self.members and observer.checkpoint_due():
                observer.save_checkpoint(self.checkpoint())

    def train_step(self) -> list[Tensor] | Tensor:
        """Returns each network's loss, fold after fold."""
        self._follow_members()
        losses = self.steps.train(self.step)
        self.step += 1
        return losses

    def score(self, name: str, positions: Collection[int]) -> dict[int, Scored]:
        """On `train`, `validation`, `reserved` or `test`."""
        if not positions:
            return {}
        self._follow_members()
        folds = [
            self.steps.score(
                [self.members[p].networks[index] for p in positions], fold.scored[name]
            )
            for index, fold in enumerate(self.examples.folds)
        ]
        return dict(zip(positions, map(Scored.joined, zip(*folds, strict=True)), strict=True))

    def checkpoint(self) -> bytes:
        self._share_time()
        saved = {
            "layout": CHECKPOINT_LAYOUT,
            "step": self.step,
            "members": {member.key: member.state_dict() for member in self.members.values()},
            "stacked": self.stacked,
        }
        buffer = io.BytesIO()
        torch.save(saved, buffer)
        return buffer.getvalue()

    def restore(self, saved: dict[str, Any]) -> None:
        """Members that the checkpoint lacks had finished. The pack may lack some that it has."""
        self.step = saved["step"]
        self.members = {p: m for p, m in self.members.items() if m.key in saved["members"]}
        for member in self.members.values():
            member.load_state_dict(saved["members"][member.key])

    def _networks(self) -> list[Network]:
        by_fold = zip(*(member.networks for member in self.members.values()), strict=True)
        return [network for fold in by_fold for network in fold]

    def _follow_members(self) -> None:
        if self._stepping != len(self.members):
            self.steps.set_networks(self._networks(), self.step)
            self._stepping = len(self.members)

    def _set_plateau_baseline(self) -> None:
        """An optimizer's first evaluation has to beat the untrained model."""
        watching = [p for p, member in self.members.items() if member.chain.phases[0].patience]
        for position, scored in self.score("validation", watching).items():
            self.members[position].record_validation_loss(scored.loss, 0)

    def _next_evaluation(self) -> int | None:
        # Members whose intervals could differ never share a pack.
        member = next(iter(self.members.values()), None)
        if member is None:
            return None
        best = member.best.validation.score if member.best else math.nan
        interval = evaluation_interval(
            member.configuration, self.examples.epoch_steps, best, self._task.goal.measure.maximize
        )
        last = member.curve[-1].step if member.curve else 0
        return min(last + interval, self.examples.total_steps)

    def _evaluate(self, observer: Observer) -> None:
        validation = self.score("validation", self.members)
        self._fail_diverged([s.loss for s in validation.values()], "validation loss", observer)
        evaluations = {}
        for position, train in self.score("train", self.members).items():
            evaluations[position] = Evaluation(
                step=self.step,
                validation=validation[position].score,
                epoch=self.step / self.examples.epoch_steps,
                train=train.score,
                train_loss=train.loss,
                validation_loss=validation[position].loss,
            )
            self.members[position].record(evaluations[position], validation[position])
        pruned = observer.evaluated(evaluations) if evaluations else ()
        reasons = {p: why for p, member in self.members.items() if (why := self._why_done(member))}
        self._complete(reasons, observer)
        # A member that has run its course is complete, whatever a pruner makes of its last score.
        for position in [position for position in self.members if position in pruned]:
            member = self.members.pop(position)
            outcome = member.outcome("pruned", self.step, "pruner", {}, observer.wants_weights)
            observer.finished(position, outcome)

    def _why_done(self, member: Member) -> str | None:
        if self.step == self.examples.total_steps:
            return "epochs"
        if 0 < self._regime.patience <= member.evaluations_since_best:
            return "patience"
        return "optimizer chain" if member.chain.exhausted else None

    def _complete(self, reasons: dict[int, str], observer: Observer) -> None:
        for position in reasons:
            self.members[position].go_back_to_best()
        held_out = {name: self.score(name, reasons) for name in self.examples.held_out}
        self._share_time()
        for position, reason in reasons.items():
            scored = {name: by_member[position] for name, by_member in held_out.items()}
            member = self.members.pop(position)
            outcome = member.outcome("complete", self.step, reason, scored, observer.wants_weights)
            observer.finished(position, outcome)

    def _fail_diverged(self, losses: Sequence[float], what: str, observer: Observer) -> None:
        self._share_time()
        for position, loss in zip(list(self.members), losses, strict=True):
            if not math.isfinite(loss):
                observer.finished(position, self.members.pop(position).divergence(self.step, what))

    def _share_time(self) -> None:
        since, self._clock = self._clock, time.perf_counter()
        for member in self.members.values():
            member.seconds += (self._clock - since) / len(self.members)
