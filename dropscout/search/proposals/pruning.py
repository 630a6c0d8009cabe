"""When to stop an exploration training early."""

import heapq
import math
import statistics
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise

import optuna
from optuna.study import StudyDirection

from dropscout.search.record import STATES, Training, quiet_optuna
from dropscout.spaces.study import Study

LEAST_PEERS = 4
BEST_PEERS = 5
GRACE = 0.25
"""The share of a training in which `safe` and `median` stop nothing that is finite."""
FAR = 0.075
"""Far behind: by this share of what the best learned, beyond the curve's own noise."""
HALVING = 3


@dataclass(frozen=True)
class Curve:
    """Finite validation scores, signed so that higher is better."""

    times: list[float]
    scores: list[float]

    @classmethod
    def of(cls, training: Training, sign: int) -> "Curve":
        # Epochs compare across batch sizes; steps are all that an objective reports.
        points = [point for point in training.curve if math.isfinite(point.validation)]
        times = [point.step if point.epoch is None else point.epoch for point in points]
        return cls(times, [sign * point.validation for point in points])

    def best(self, until: float = math.inf) -> float:
        scores = (
            score for time, score in zip(self.times, self.scores, strict=True) if time <= until
        )
        return max(scores, default=self.scores[0])


class Pruner:
    """A study's `search.pruner`: one of ours by name, or an Optuna pruner."""

    def __init__(self, study: Study, maximize: bool) -> None:
        self._pruner, self._maximize, self._epochs = study.search.pruner, maximize, study.epochs
        self._studies: dict[object, optuna.Study] = {}
        self._trials: dict[int, optuna.Trial] = {}
        self._reported: Counter[int] = Counter()
        self._told: set[int] = set()

    def should_prune(self, training: Training, record: Collection[Training]) -> bool:
        if isinstance(self._pruner, str):
            return should_prune(
                self._pruner, training, record, maximize=self._maximize, epochs=self._epochs
            )
        for other in record:
            if other.stage == "explore" and other is not training:
                self._report(other)
        return self._report(training)

    def _report(self, training: Training) -> bool:
        """Brings its trial up to date, and returns whether the pruner would stop it now."""
        number, configuration = training.number, training.configuration
        if number in self._told or not training.curve:
            return False
        if number not in self._trials:
            peers = bool(configuration.dropout), configuration.params.get("train_size")
            if peers not in self._studies:
                direction = StudyDirection.MAXIMIZE if self._maximize else StudyDirection.MINIMIZE
                with quiet_optuna():
                    self._studies[peers] = optuna.create_study(
                        study_name="dropscout", direction=direction, pruner=self._pruner
                    )
            self._trials[number] = self._studies[peers].ask()
        trial, prune = self._trials[number], False
        for point in training.curve[self._reported[number] :]:
            self._reported[number] += 1
            # Our loop's steps differ between batch sizes, so its evaluations are counted instead.
            step = point.step if point.epoch is None else self._reported[number]
            trial.report(point.validation, step)
            # Asked at every point, since some pruners note a trial's rank only when asked.
            prune = trial.should_prune()
        if training.state != "running":
            self._told.add(number)
            score = training.validation if training.state == "complete" else None
            trial.study.tell(trial, score, STATES[training.state])
        return prune


def should_prune(
    pruner: str,
    training: Training,
    others: Collection[Training],
    *,
    maximize: bool,
    epochs: int | None,
) -> bool:
    """`training` has its curve so far; `others` are the rest of the record."""
    if pruner == "none" or not training.curve:
        return False
    sign = 1 if maximize else -1
    curve = Curve.of(training, sign)
    if not math.isfinite(training.curve[-1].validation):
        # With no finite score there is no result to keep: that training fails by itself.
        return bool(curve.scores)
    peers = [other for other in others if _is_peer(other, training)]
    if pruner == "halving":
        return _is_halved(curve, [Curve.of(peer, sign) for peer in peers])
    complete = [peer for peer in peers if peer.state == "complete"]
    if len(complete) < LEAST_PEERS:
        return False
    if pruner == "safe":
        count = min(BEST_PEERS, len(complete) // 2)
        complete = heapq.nlargest(count, complete, key=lambda peer: sign * (peer.validation or 0))
    curves = [Curve.of(peer, sign) for peer in complete]
    counts_epochs = epochs and training.curve[-1].epoch is not None
    end = epochs if epochs and counts_epochs else max(peer.times[-1] for peer in curves)
    now = curve.times[-1]
    if not GRACE * end <= now < end:
        return False
    if pruner == "median":
        return curve.best() < statistics.median(peer.best(now) for peer in curves)
    return _is_hopeless(curve, curves, end)


def _is_peer(other: Training, training: Training) -> bool:
    """A no-dropout training competes with its like only, so the baseline is tuned in full."""
    ours, theirs = training.configuration, other.configuration
    return (
        other.number != training.number
        and other.stage == "explore"
        and bool(other.curve)
        and math.isfinite(other.curve[0].validation)
        and (bool(ours.dropout) or not theirs.dropout)
        and ours.params.get("train_size") == theirs.params.get("train_size")
    )


def _is_hopeless(curve: Curve, best: Sequence[Curve], end: float) -> bool:
    """Whether it ends far behind even if it keeps its pace, or gains what the best gained."""
    if len(curve.scores) < 4:
        return False
    now, half = curve.times[-1], (len(curve.scores) - 1) // 2
    times, recent = curve.times[half:], curve.scores[half:]
    if times[0] >= now:
        return False
    pace = statistics.linear_regression(times, recent).slope
    gain = max(pace * (end - now), *(peer.best() - peer.best(now) for peer in best))
    noise = statistics.median(abs(after - before) for before, after in pairwise(recent))
    learned = statistics.median(peer.best() - peer.scores[0] for peer in best)
    bar = statistics.median(peer.best() for peer in best)
    far = noise + FAR * learned
    # Heavy dropout can hold a model at chance for a long time before it starts to learn.
    early_gain = curve.best(times[0]) - curve.scores[0]
    has_slowed = early_gain > max(far, 2 * pace * (now - times[0]))
    return (has_slowed or now >= end / 2) and curve.best() + gain + far < bar


def _is_halved(curve: Curve, peers: Sequence[Curve]) -> bool:
    """At evaluations 1, 3, 9 and so on, only the best third goes on."""
    rung = len(curve.scores)
    if HALVING ** round(math.log(rung, HALVING)) != rung:
        return False
    reached = [peer for peer in peers if len(peer.scores) >= rung]
    if not any(len(peer.scores) > rung for peer in reached):
        return False
    ahead = sum(max(peer.scores[:rung]) > curve.best() for peer in reached)
    return ahead >= max(1, (len(reached) + 1) // HALVING)
