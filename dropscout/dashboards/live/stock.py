"""The Optuna dashboard's own server, over a copy in memory, so that it never writes to a record."""

import copy
import warnings
from collections.abc import Container
from functools import lru_cache
from wsgiref.types import WSGIApplication

import optuna
import optuna_dashboard
from optuna.exceptions import ExperimentalWarning
from optuna.storages import BaseStorage, InMemoryStorage
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from dropscout.dashboards.formats import markdown
from dropscout.dashboards.live.shown_trials import as_text
from dropscout.dashboards.live.snapshot import Snapshot
from dropscout.files import printable
from dropscout.search.record import quiet_optuna


class _Copy(InMemoryStorage):
    def __init__(self, snapshot: Snapshot) -> None:
        super().__init__()
        self._snapshot = snapshot

    def get_all_trials(
        self, study_id: int, deepcopy: bool = True, states: Container[TrialState] | None = None
    ) -> list[FrozenTrial]:
        trials = [t for t in self._snapshot.trials if states is None or t.state in states]
        return copy.deepcopy(trials) if deepcopy else trials

    def get_best_trial(self, study_id: int) -> FrozenTrial:
        """The median training of the recommended configuration, and not the luckiest of all."""
        results = self._snapshot.results
        numbers = results.configurations.recommended_trials if results else ()
        own = sorted((t for t in self._snapshot.trials if t.number in numbers), key=_score)
        return own[len(own) // 2] if own else BaseStorage.get_best_trial(self, study_id)


def _score(trial: FrozenTrial) -> float:
    return trial.value or 0.0


def without_studies() -> WSGIApplication:
    """Serves the pages and scripts."""
    application: WSGIApplication = optuna_dashboard.wsgi(InMemoryStorage())
    return application


@lru_cache(maxsize=4)
def serving(name: str, snapshot: Snapshot) -> WSGIApplication:
    """Has the snapshot as its study 0. It caches what it reads, so it suits no other."""
    storage, metric = _Copy(snapshot), snapshot.header.metric
    direction = StudyDirection.MAXIMIZE if metric.maximize else StudyDirection.MINIMIZE
    with quiet_optuna():
        study = optuna.create_study(storage=storage, study_name=as_text(name), direction=direction)
    with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
        study.set_metric_names([as_text(f"validation {metric.name}")])
    study.set_user_attr("state", snapshot.state)
    study.set_user_attr("verdict", printable(snapshot.headline))
    if snapshot.results:
        optuna_dashboard.save_note(study, printable(markdown(snapshot.results.report)))
    application: WSGIApplication = optuna_dashboard.wsgi(storage)
    return application
