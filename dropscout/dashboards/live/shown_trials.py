"""A run's trials, adjusted so that the Optuna dashboard's own panels read them right."""

import copy
import re
from collections.abc import Sequence

from optuna.distributions import FloatDistribution
from optuna.trial import FrozenTrial, TrialState

from dropscout.search.record import Header
from dropscout.spaces.columns import RATE_PREFIX

_MARKUP = re.compile(r"<|&(?=#?\w+;)")
_ALMOST_ZERO = 1e-12


class _Rates(FloatDistribution):
    def to_internal_repr(self, param_value_in_external_repr: float) -> float:
        """The contour and rank plots take 0 for a missing value. Tables still show 0."""
        return super().to_internal_repr(param_value_in_external_repr) or _ALMOST_ZERO


def shown_trials(trials: Sequence[FrozenTrial], header: Header, driven: bool) -> list[FrozenTrial]:
    # The plots would otherwise open on a setting that never varies.
    fixed = {
        key
        for key in set(header.keys) - set(header.varied)
        if len({trial.params.get(key) for trial in trials}) == 1
    }
    rates = [v for t in trials for name, v in t.params.items() if name.startswith(RATE_PREFIX)]
    tried = _Rates(0, max(rates, default=0) or 1)
    copies = [copy.copy(trial) for trial in trials]
    for trial in copies:
        names = {name: as_text(name) for name in trial.params if name not in fixed}
        trial.params = {text: trial.params[name] for name, text in names.items()}
        trial.distributions = {
            text: tried if name.startswith(RATE_PREFIX) else trial.distributions[name]
            for name, text in names.items()
        }
        # A driver that was killed could not say that its trainings have stopped.
        if trial.state == TrialState.RUNNING and not driven:
            trial.state = TrialState.WAITING
    return copies


def as_text(name: str) -> str:
    """The dashboard's plots read tags and its tables do not; an invisible joiner suits both."""
    return _MARKUP.sub("\\g<0>\N{WORD JOINER}", name)
