"""Which points of a running training cost the driver a write, or a question to the pruner."""

import time
from collections.abc import Sequence

from dropscout.search.record import Store
from dropscout.training.protocol import Evaluation

# The first points are all stored and judged.
SHORT_CURVE = 30
GROWTH, STORE_SECONDS = 1.25, 1.0
# The halving pruner decides only at lengths that divide this.
POWER_OF_THREE = 3**20


class LiveCurves:
    """Optuna's intermediate values, for the dashboard. A training's outcome has every point.

    Each takes a transaction, so a fast curve is thinned as it grows.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._stored: dict[int, tuple[int, float]] = {}
        """By training, the length of its curve at its last write, and the time."""

    def extend(self, number: int, curve: Sequence[Evaluation], known: int) -> None:
        """The points after the first `known` are new."""
        for length in range(known + 1, len(curve) + 1):
            stored, at = self._stored.get(number, (0, 0.0))
            stale = length == len(curve) and time.monotonic() - at >= STORE_SECONDS
            if length <= SHORT_CURVE or length >= GROWTH * stored or stale:
                self._store.report(number, curve[length - 1])
                self._stored[number] = length, time.monotonic()

    def stored(self, number: int) -> tuple[Evaluation, ...]:
        """What an earlier run wrote."""
        storage = self._store.storage
        with self._store.location.guarded():
            study = storage.get_study_id_from_name(self._store.name)
            trial_id = storage.get_trial_id_from_study_id_trial_number(study, number)
            trial = storage.get_trial(trial_id)
        return tuple(Evaluation(*point) for point in sorted(trial.intermediate_values.items()))

    def finish(self, number: int, curve: Sequence[Evaluation]) -> None:
        if self._stored.pop(number, (0, 0.0))[0] < len(curve):
            self._store.report(number, curve[-1])


def lengths_to_judge(known: int, length: int, *, every: bool) -> list[int]:
    """Our pruners read whole curves, so a batch of points is judged mostly by its last."""
    return [
        n
        for n in range(known + 1, length + 1)
        if every or n <= SHORT_CURVE or n == length or POWER_OF_THREE % n == 0
    ]
