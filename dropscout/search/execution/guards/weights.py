"""Whether one training took the weights that another had trained."""

from dropscout.search.execution.guards.seen import Seen

_Pairs = list[tuple[Seen | None, Seen | None]]
"""A training that took weights, and the one that made them."""


class Weights:
    def __init__(self) -> None:
        self._trained: dict[str, Seen] = {}
        """By hash, weights that a training reached."""
        self._started: dict[str, Seen] = {}
        self._loaded: dict[str, Seen] = {}
        """Weights that a training ended with, and had at none of its reports."""

    def add(self, new: Seen) -> str | None:
        evidence = new.evidence
        if not (evidence.first_weights and evidence.last_weights):
            return None
        started = {evidence.first_weights, *evidence.first_layers}
        for weights in started:
            self._started.setdefault(weights, new)
        reached = {*evidence.reported_weights, evidence.last_weights} - started
        reached |= set(evidence.last_layers) - started
        is_unreported = evidence.last_weights in reached - {*evidence.reported_weights}

        went_on: _Pairs = [(new, self._trained.get(weights)) for weights in started]
        went_on += [(self._started.get(weights), new) for weights in reached]
        loaded: _Pairs = [
            (new, self._trained.get(evidence.last_weights) if is_unreported else None)
        ]
        loaded += [(self._loaded.get(weights), new) for weights in reached]
        for weights in reached:
            self._trained.setdefault(weights, new)
        if is_unreported:
            self._loaded.setdefault(evidence.last_weights, new)

        for taker, maker in went_on:
            if taker and maker:
                return (
                    f"Trial {taker.training.number} started from weights that trial "
                    f"{maker.training.number} had trained. Build the whole model inside the "
                    "objective, and keep its checkpoints in trial.folder."
                )
        for taker, maker in loaded:
            if taker and maker and not _may_train_alike(taker, maker):
                return (
                    f"Trials {maker.training.number} and {taker.training.number} scored the very "
                    "same weights, so one has loaded the other's checkpoint. Keep checkpoints in "
                    "trial.folder."
                )
        return None


def _may_train_alike(first: Seen, second: Seen) -> bool:
    """As when the seed is fixed, or a setting changes only how long they train."""
    old, new = first.evidence, second.evidence
    if old.first_gradient and new.first_gradient and not first.starts_like(second):
        return False
    if old.reported_weights and new.reported_weights:
        return old.reported_weights[0] == new.reported_weights[0]
    return True
