"""The one training loop."""

import io
import math
import time
from collections.abc import Collection, Sequence

import torch
from torch import Tensor

from dropscout.models.dropout import derive_seed
from dropscout.models.task import Task
from dropscout.training.examples import Examples, Subset
from dropscout.training.member import Member
from dropscout.training.process import seed_global_generators
from dropscout.training.protocol import Evaluation, Observer, Pack, Regime
from dropscout.training.schedules import evaluation_interval
from dropscout.training.scoring import Scored, example_losses, score_subset

DIVERGENCE_CHECK_STEPS = 16
"""Reading a loss waits for the device, so it is not done at every step."""


class PackRun:
    """A pack in training. All its randomness is a function of the seed and the step."""

    def __init__(self, task: Task, regime: Regime, pack: Pack, device: torch.device) -> None:
        self._clock = time.perf_counter()
        self._task, self._regime, self._seed, self._device = task, regime, pack.seed, device
        self._params = pack.members[0].params
        self.examples = Examples(task, regime, self._params)
        steps = self.examples.total_steps
        self.members = {
            position: Member(task, configuration, pack.seed, steps, device, regime.own_dropout)
            for position, configuration in enumerate(pack.members)
        }
        """Those still training, by their position in the pack."""
        self.step = 0
        self._batches = self.examples.batches(pack.seed, 0)

    def run(self, observer: Observer) -> None:
        if self.step == 0:
            self._set_plateau_baseline()
        due = self._next_evaluation()
        while self.members:
            losses = self.train_step()
            if self.step % DIVERGENCE_CHECK_STEPS == 0:
                self._fail_diverged(losses.tolist(), "training loss", observer)
            if self.members and self.step == due:
                self._evaluate(observer)
                due = self._next_evaluation()
            observer.progressed(self.step / self.examples.total_steps if self.members else 1.0)
            if self.members and observer.checkpoint_due():
                observer.save_checkpoint(self.checkpoint())

    def train_step(self) -> Tensor:
        """Returns each member's loss."""
        seed = derive_seed(self._seed, "step", self.step)
        seed_global_generators(seed, self._device)
        members = list(self.members.values())
        for member in members:
            member.start_step(self.step)
        inputs, targets = self._task.batch("train", next(self._batches), self._params, self._device)
        if torch.initial_seed() != seed:
            # A dataset that seeds its own augmentation must not fix the masks too.
            seed_global_generators(seed, self._device)
        outputs = self._task.forward([member.module for member in members], inputs)
        losses = example_losses(outputs, targets, self._task.regression).mean(1)
        torch.autograd.backward(losses.sum())
        for member in members:
            member.chain.step(member.schedule.l2(self.step))
        self.step += 1
        return losses.detach()

    def score(self, subset: Subset, positions: Collection[int]) -> dict[int, Scored]:
        if not positions:
            return {}
        for position in positions:
            self.members[position].start_evaluation()
        modules = [self.members[position].module for position in positions]
        scored = score_subset(self._task, modules, subset, self._params, self._device)
        return dict(zip(positions, scored, strict=True))

    def checkpoint(self) -> bytes:
        self._share_time()
        members = {m.configuration.key: m.state_dict() for m in self.members.values()}
        buffer = io.BytesIO()
        torch.save({"step": self.step, "members": members}, buffer)
        return buffer.getvalue()

    def restore(self, checkpoint: bytes) -> None:
        """Members that the checkpoint lacks had finished. The pack may lack some that it has."""
        saved = torch.load(io.BytesIO(checkpoint), map_location="cpu", weights_only=True)
        self.step = saved["step"]
        self._batches = self.examples.batches(self._seed, self.step)
        self.members = {
            position: member
            for position, member in self.members.items()
            if member.configuration.key in saved["members"]
        }
        for member in self.members.values():
            member.load_state_dict(saved["members"][member.configuration.key])

    def _set_plateau_baseline(self) -> None:
        """An optimizer's first evaluation has to beat the untrained model."""
        watching = [p for p, member in self.members.items() if member.chain.phases[0].patience]
        for position, scored in self.score(self.examples.validation, watching).items():
            self.members[position].chain.record_validation_loss(scored.loss, 0)

    def _next_evaluation(self) -> int | None:
        # Members whose intervals could differ never share a pack.
        member = next(iter(self.members.values()), None)
        if member is None:
            return None
        best = member.best.score if member.best else math.nan
        interval = evaluation_interval(
            member.configuration, self.examples.epoch_steps, best, not self._task.regression
        )
        last = member.curve[-1].step if member.curve else 0
        return min(last + interval, self.examples.total_steps)

    def _evaluate(self, observer: Observer) -> None:
        validation = self.score(self.examples.validation, self.members)
        self._fail_diverged([s.loss for s in validation.values()], "validation loss", observer)
        evaluations = {}
        for position, train in self.score(self.examples.train_sample, self.members).items():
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
            if best := self.members[position].best:
                self.members[position].module.load_state_dict(best.weights)
        held_out = {name: self.score(s, reasons) for name, s in self.examples.held_out.items()}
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
