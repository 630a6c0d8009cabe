"""Whether trainings on different seeds are independent."""

from collections import Counter

from dropscout.search.execution.guards.seen import PERFECT_SCORES, Seen
from dropscout.spaces.configuration import Configuration
from dropscout.spaces.space import Space
from dropscout.spaces.study import Study
from dropscout.training.watching.evidence import Evidence

CLOCK_SEEDS = 10**9
"""Seeds from here on may be the time, which two workers can read in the same second."""
JITTER_OF_SPREAD, JITTER_OF_ERROR = 0.02, 1e-3
"""Repeats differ by mere rounding if they are closer than these shares of both the spread between
configurations and the distance from a perfect score."""
NEAR_TIES = 4

_FOR_OBJECTIVE = (
    "Pass trial.seed wherever the script sets a seed, as in TrainingArguments(seed=trial.seed) or "
    "seed_everything(trial.seed). A fixed seed for the data split may come before that."
)
_FOR_COMMAND = "Pass {seed} in model.command, and let the program use it wherever it sets a seed."
_IF_NOT_RANDOM = "If nothing in it is random, let the seed choose the split or the folds."


class Seeds:
    def __init__(self, study: Study, space: Space) -> None:
        self._has_sites = bool(space.dropout.listed)
        self._search = study.search
        self._advice = _FOR_COMMAND if study.model.command else _FOR_OBJECTIVE
        self._own_seeds: Counter[int] = Counter()
        self._by_torch_seeds: dict[tuple[int, ...], int] = {}
        self._first: dict[Configuration, Seen] = {}
        self._ties = 0
        self._differ = False

    def add(self, new: Seen) -> str | None:
        if not self._search.repeats or not (reason := self._reason(new)):
            return None
        hint = f" {_IF_NOT_RANDOM}" * (not new.evidence.first_gradient)
        return (
            f"{reason}, so repeats would agree by construction and the interval would be false. "
            f"{self._advice}{hint}"
        )

    def _reason(self, new: Seen) -> str | None:
        seeds, own = tuple(new.evidence.torch_seeds), new.evidence.own_seed
        if seeds and self._by_torch_seeds.setdefault(seeds, new.seed) != new.seed:
            return f"The objective sets torch's seed to {seeds[0]} in every trial"
        if own is not None and own < CLOCK_SEEDS:
            self._own_seeds[own] += 1
            if self._own_seeds[own] > 1:
                return f"The objective sets torch's seed to {own} in every trial"
        old = self._first.setdefault(new.configuration, new)
        if old.seed == new.seed or self._differ:
            return None
        if _ignores_its_seed(old.evidence, new.evidence):
            return "The objective sets a seed of its own, the same in every trial"
        if not self._is_repeated(old, new):
            return None
        trials = f"Trials {old.training.number} and {new.training.number}"
        return f"{trials}, on different seeds, gave the same result ({new.score:.6g})"

    def _is_repeated(self, old: Seen, new: Seen) -> bool:
        if new.evidence.first_gradient:
            # Without dropout, a loop that starts from fixed weights may have nothing to draw.
            draws = bool(new.configuration.dropout) or not self._has_sites
            return draws and new.starts_like(old) and new.has_result_of(old)
        if new.score in PERFECT_SCORES:
            return False
        is_exact = new.has_result_of(old)
        if not (is_exact or 0 < abs(old.score - new.score) <= self._jitter(new)):
            self._differ = True
            return False
        self._ties += 1
        # The least that a study holds: the repeats of a candidate and of its control.
        possible = max(2, 2 * (max(self._search.seeds, self._search.confirm_seeds) - 1))
        return self._ties >= (min(new.ties_needed, possible) if is_exact else NEAR_TIES)

    def _jitter(self, new: Seen) -> float:
        if new.evidence.generators:
            return 0.0
        scores = [seen.score for seen in self._first.values()]
        error = min(abs(new.score - perfect) for perfect in PERFECT_SCORES)
        return min(JITTER_OF_SPREAD * (max(scores) - min(scores)), JITTER_OF_ERROR * error)


def _ignores_its_seed(old: Evidence, new: Evidence) -> bool:
    """The global generators are all that it has of its seed, and they end in the same state."""
    unread = new.seed_was_read is False and not new.torch_seeds
    return unread and bool(new.generators) and old.generators == new.generators
