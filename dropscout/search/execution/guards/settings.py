"""Whether each varied setting changes the training."""

import re
from collections import Counter, defaultdict

from dropscout.search.execution.guards.coverage import cover, switches_of_settings
from dropscout.search.execution.guards.seen import COMPARED, PERFECT_SCORES, TIES, Seen
from dropscout.spaces.configuration import Configuration
from dropscout.spaces.space import Space
from dropscout.spaces.study import Study

_LIMITS = re.compile(r"clip|patience|(^|_)(max|min|tol)|workers|threads|precision", re.IGNORECASE)
"""A limit that is never reached, or a setting for speed, rightly changes nothing."""
_KINDS = "trial.kinds"


class Settings:
    """Only a torch optimizer shows weights, and nothing less tells an ignored key from a tie."""

    def __init__(self, study: Study, space: Space) -> None:
        self._ablated = study.ablation
        self._space, self._switches = space, switches_of_settings(space)
        self._alike: dict[object, list[Seen]] = defaultdict(list)
        """By seed and rates."""
        self._live: set[str] = set()
        self._idle_under: dict[str, list[Configuration]] = defaultdict(list)
        self._ties: Counter[str] = Counter()

    def add(self, new: Seen) -> str | None:
        if not new.evidence.last_weights or new.score in PERFECT_SCORES:
            return None
        earlier = self._alike[new.seed, frozenset(new.configuration.dropout.items())]
        for old in earlier:
            self._compare(old, new)
        if len(earlier) < COMPARED:
            earlier.append(new)
        # A confirmation in which everything ties ends after its first round.
        needed = min(new.ties_needed, TIES) if new.training.stage == "confirm" else new.ties_needed
        for key, under in self._idle_under.items():
            if key in self._live or self._ties[key] < needed:
                continue
            # Two values of an ablated key are all that its verdict compares.
            switches = (k for k in self._switches if k != key or k not in self._ablated)
            if cover(self._space, under, switches):
                return _message(key)
        return None

    def _compare(self, old: Seen, new: Seen) -> None:
        first, second = old.configuration, new.configuration
        # A key that only one of them has is switched by another.
        keys = [k for k, value in first.params.items() if second.params.get(k, value) != value]
        keys += [_KINDS] * (first.kinds != second.kinds)
        if old.evidence.last_weights != new.evidence.last_weights or not new.has_result_of(old):
            self._live.update(keys if len(keys) == 1 else ())
            return
        for key in keys:
            # Installed by us, two kinds are alike only on a tensor where they mean the same.
            if not (_LIMITS.search(key) or (key == _KINDS and new.applied)):
                self._idle_under[key] += [first, second]
                self._ties[key] += 1


def _message(key: str) -> str:
    if key == _KINDS:
        return (
            "The kind of dropout changes nothing: on one seed, different kinds train the same "
            "weights. Use trial.apply(model), which installs them, or follow trial.kinds."
        )
    return (
        f"The setting {key} changes nothing: on one seed, different values train the same weights. "
        f'Use trial.params["{key}"] in the objective, or remove the key from [space].'
    )
