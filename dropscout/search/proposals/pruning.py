"""When to stop an exploration training early."""

import math
from collections.abc import Collection, Sequence
from statistics import fmean, median

from dropscout.analysis.forecast import Curve
from dropscout.search.proposals.extrapolation import may_reach
from dropscout.search.proposals.optuna_pruner import OptunaPruner
from dropscout.search.record import Training
from dropscout.spaces.configuration import Configuration
from dropscout.spaces.factors import DROPOUT, read_factors
from dropscout.spaces.study import Study

LEAST_PEERS = 4
LEAST_PEERS_OF_KNOWN_LENGTH = 3
"""`safe` needs fewer where they need not tell it how long a training lasts."""
SAFE_SPAN = 0.15, 0.85
"""The shares of a training between which `safe` acts. Later, little is left to save."""
MEDIAN_GRACE = 0.25
CONTENDERS = 1 / 3
"""The share of the configurations so far that a training must be able to join."""
HALVING = 3
GROWTH = 1.04
"""A long curve is judged again once it has grown by this factor, so most calls cost nothing."""


class Pruner:
    """A study's `search.pruner`: one of ours by name, or an Optuna pruner."""

    def __init__(self, study: Study, maximize: bool) -> None:
        pruner = study.search.pruner
        self._name = pruner if isinstance(pruner, str) else None
        self._optuna = None if self._name else OptunaPruner(pruner, maximize, self._lacked)
        self._factors = (DROPOUT, *read_factors(study.ablation))
        self._sign, self._epochs = 1 if maximize else -1, study.epochs
        self._finished_curves: dict[int, Curve] = {}
        self._judged_lengths: dict[int, int] = {}

    def should_prune(self, training: Training, record: Collection[Training]) -> bool:
        """`training` has its curve so far."""
        if self._optuna:
            return self._optuna.should_prune(training, record)
        if self._name == "none" or not training.curve:
            return False
        if not math.isfinite(training.curve[-1].validation):
            # With no finite score there is no result to keep: that training fails by itself.
            return _has_score(training)
        if self._name == "halving":
            return self._is_halved(training, record)
        length, judged = len(training.curve), self._judged_lengths.get(training.number, 0)
        if judged < length < GROWTH * judged:
            return False
        self._judged_lengths[training.number] = length
        rule = self._is_hopeless if self._name == "safe" else self._is_below_median
        return rule(training, _peers(training, record))

    def _is_hopeless(self, training: Training, peers: Sequence[Training]) -> bool:
        """Whether it cannot be a contender. One that is stays, even on a plateau.

        A pruned training has no final score, and the first to level off have no dropout.
        """
        rivals = self._rivals(training, peers)
        epochs = self._known_length(training)
        if len(_complete(rivals)) < (LEAST_PEERS_OF_KNOWN_LENGTH if epochs else LEAST_PEERS):
            return False
        curve, complete = self._curve(training), [self._curve(t) for t in _complete(peers)]
        end = epochs or max(len(peer.curve) for peer in peers)
        if not SAFE_SPAN[0] <= curve.now / end <= SAFE_SPAN[1]:
            return False
        # The lower bar counts, so a training without a factor never has the harder test.
        contenders = self._contenders(peers)
        if len(rivals) < len(peers):
            contenders |= self._contenders(rivals)
        # To stop a contender's unlucky seeds would flatter its mean.
        if training.configuration in contenders:
            return False
        return not may_reach(curve, min(contenders.values()), end, complete)

    def _contenders(self, trainings: Sequence[Training]) -> dict[Configuration, float]:
        """The best configurations, with their mean scores."""
        scores: dict[Configuration, list[float]] = {}
        for training in _complete(trainings):
            # An objective may return less than its curve's best, such as its last score.
            returned = math.inf if training.validation is None else self._sign * training.validation
            score = min(returned, self._curve(training).best)
            scores.setdefault(training.configuration, []).append(score)
        means = {configuration: fmean(values) for configuration, values in scores.items()}
        count = math.ceil(CONTENDERS * len({training.configuration for training in trainings}))
        return {c: means[c] for c in sorted(means, key=means.__getitem__, reverse=True)[:count]}

    def _is_below_median(self, training: Training, peers: Sequence[Training]) -> bool:
        complete = [self._curve(rival) for rival in _complete(self._rivals(training, peers))]
        if len(complete) < LEAST_PEERS:
            return False
        curve = self._curve(training)
        end = self._known_length(training) or max(rival.now for rival in complete)
        if not MEDIAN_GRACE * end <= curve.now < end:
            return False
        return curve.best < median(rival.until(curve.now).best for rival in complete)

    def _is_halved(self, training: Training, record: Collection[Training]) -> bool:
        """At evaluations 1, 3, 9 and so on, only the best third goes on."""
        rung = len(training.curve)
        if HALVING ** round(math.log(rung, HALVING)) != rung:
            return False
        rivals = self._rivals(training, _peers(training, record))
        reached = [rival for rival in rivals if len(rival.curve) >= rung]
        if not any(len(rival.curve) > rung for rival in reached):
            return False
        best = self._curve(training).best
        ahead = sum(self._curve(rival).scores[:rung].max() > best for rival in reached)
        return bool(ahead >= max(1, (len(reached) + 1) // HALVING))

    def _rivals(self, training: Training, peers: Sequence[Training]) -> list[Training]:
        """A training without a factor competes with its like only, so controls are fully tuned."""
        lacked = self._lacked(training.configuration)
        return [t for t in peers if lacked <= self._lacked(t.configuration)]

    def _lacked(self, configuration: Configuration) -> frozenset[str]:
        return frozenset(each.name for each in self._factors if not each.is_on(configuration))

    def _known_length(self, training: Training) -> int | None:
        """In epochs, if its curve counts them."""
        return None if training.curve[-1].epoch is None else self._epochs

    def _curve(self, training: Training) -> Curve:
        if training.number in self._finished_curves:
            return self._finished_curves[training.number]
        epochs = [point.epoch or math.nan for point in training.curve]
        curve = Curve.of(epochs, [point.validation for point in training.curve], self._sign)
        if training.state != "running":
            self._finished_curves[training.number] = curve
        return curve


def _peers(training: Training, record: Collection[Training]) -> list[Training]:
    """The other explorations on as much data."""
    size = training.configuration.params.get("train_size")
    return [
        other
        for other in record
        if other.number != training.number
        and other.stage == "explore"
        and other.configuration.params.get("train_size") == size
        and _has_score(other)
    ]


def _complete(trainings: Sequence[Training]) -> list[Training]:
    return [training for training in trainings if training.state == "complete"]


def _has_score(training: Training) -> bool:
    return any(math.isfinite(point.validation) for point in training.curve)
