"""When to stop an exploration training early."""

import heapq
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from dropscout.search.record import Training

LEAST_PEERS = 4
LEADERS = 5
GRACE = 0.25
"""The share of a training in which `safe` and `median` stop nothing that is finite."""
FAR = 0.075
"""Far behind: by this share of what the leaders learned, beyond the curve's own noise."""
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


def should_prune(
    pruner: str,
    training: Training,
    others: Sequence[Training],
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
        count = min(LEADERS, len(complete) // 2)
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


def _is_hopeless(curve: Curve, leaders: Sequence[Curve], end: float) -> bool:
    """Whether it ends far behind even if it keeps its pace, or gains what any leader gained."""
    if len(curve.scores) < 4:
        return False
    now, half = curve.times[-1], (len(curve.scores) - 1) // 2
    times, recent = curve.times[half:], curve.scores[half:]
    if times[0] >= now:
        return False
    pace = statistics.linear_regression(times, recent).slope
    gain = max(pace * (end - now), *(leader.best() - leader.best(now) for leader in leaders))
    noise = statistics.median(abs(after - before) for before, after in pairwise(recent))
    learned = statistics.median(leader.best() - leader.scores[0] for leader in leaders)
    bar = statistics.median(leader.best() for leader in leaders)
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
