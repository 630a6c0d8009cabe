"""Runs as one Optuna storage in memory, so that the dashboard never writes to their records."""

import copy
import logging
import time
import warnings
from collections.abc import Container
from dataclasses import dataclass, field
from pathlib import Path

import optuna
from optuna.exceptions import ExperimentalWarning
from optuna.storages import BaseStorage, InMemoryStorage, RDBStorage
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from dropscout.analysis.findings import analyse
from dropscout.analysis.results import Analysis
from dropscout.dashboards.live.importance import importances
from dropscout.dashboards.live.panels import Panels
from dropscout.dashboards.live.shown_trials import as_text, shown_trials
from dropscout.errors import InputError, StudyError
from dropscout.search.record import (
    POINTER,
    Store,
    current_status,
    is_run,
    quiet_optuna,
    trial_table,
)

_log = logging.getLogger(__name__)

_LEAST_PAUSE_SECONDS, _PAUSE_PER_SECOND_READ = 1, 4


@dataclass
class _Run:
    folder: Path
    panels: Panels
    trials: list[FrozenTrial] = field(default_factory=list)
    analysis: Analysis | None = None
    next_reading: float = 0
    read: object = None
    """What the record said of itself when its trials were read."""
    analysed: object = None
    """What the analysis rests on."""


class Mirror(InMemoryStorage):
    """One run, or the runs in a folder. Callers take turns."""

    def __init__(self, folder: Path, storage: str | None) -> None:
        super().__init__()
        self._folder, self._external = folder, storage
        self._runs: dict[int, _Run] = {}
        self._complaints: dict[Path, str] = {}
        if is_run(folder) or not self._folders_within():
            self.only_study: int | None = self._add(self._open(folder))
        else:
            self.only_study = None
            self.discover()
            if not self._runs:
                raise InputError(f"none of the runs in {folder} can be read")

    def discover(self) -> None:
        """Adds the runs that have begun since the last call, and drops those that were deleted."""
        if self.only_study is not None:
            return
        present = self._folders_within()
        for study_id, run in list(self._runs.items()):
            if run.folder not in present:
                self._drop(study_id)
        for folder in sorted(present - {run.folder for run in self._runs.values()}):
            try:
                self._add(self._open(folder))
            except InputError as error:
                self._complain(folder, error)

    def refresh(self, study_id: int) -> None:
        """Brings a run up to date. One that cannot be read just now stays as it was."""
        run, began = self._runs.get(study_id), time.monotonic()
        if run is None or began < run.next_reading:
            return
        try:
            store = self._open(run.folder)
            try:
                self._read(study_id, store)
            finally:
                _disconnect(store)
        except (InputError, StudyError) as error:
            self._complain(run.folder, error)
        # Reading a large study must leave the machine, and SQLite's lock, to the search.
        took = time.monotonic() - began
        run.next_reading = began + took + max(_LEAST_PAUSE_SECONDS, _PAUSE_PER_SECOND_READ * took)

    def analysis(self, study_id: int) -> Analysis | None:
        return self._runs[study_id].analysis if study_id in self._runs else None

    def importances(self, study_id: int) -> dict[str, float]:
        if study_id not in self._runs:
            return {}
        return importances(self._runs[study_id].trials, self.get_study_directions(study_id)[0])

    def get_all_trials(
        self, study_id: int, deepcopy: bool = True, states: Container[TrialState] | None = None
    ) -> list[FrozenTrial]:
        trials = [t for t in self._runs[study_id].trials if states is None or t.state in states]
        return copy.deepcopy(trials) if deepcopy else trials

    def get_best_trial(self, study_id: int) -> FrozenTrial:
        return BaseStorage.get_best_trial(self, study_id)

    def _folders_within(self) -> set[Path]:
        return set(filter(is_run, self._folder.glob("*/")))

    def _open(self, folder: Path) -> Store:
        elsewhere = folder == self._folder or (folder / POINTER).is_file()
        return Store.existing(folder, self._external if elsewhere else None)

    def _add(self, store: Store) -> int:
        _disconnect(store)
        folder, metric = store.location.folder, store.header.metric
        name = as_text((folder.resolve() if folder == self._folder else folder).name)
        direction = StudyDirection.MAXIMIZE if metric.maximize else StudyDirection.MINIMIZE
        with quiet_optuna():
            study_id = self.create_new_study([direction], name)
        study = optuna.load_study(study_name=name, storage=self)
        with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
            study.set_metric_names([as_text(f"validation {metric.name}")])
        self._runs[study_id] = _Run(folder, Panels(study, f"/report/{study_id}"))
        return study_id

    def _drop(self, study_id: int) -> None:
        del self._runs[study_id]
        self.delete_study(study_id)

    def _read(self, study_id: int, store: Store) -> None:
        run, state = self._runs[study_id], current_status(store, ()).state
        said = (state, store.header, store.heartbeat)
        if state != "running" and said == run.read:
            return
        with store.location.guarded():
            trials = store.study.get_trials(deepcopy=False)
        if not _ends(run.trials) <= _ends(trials):
            # The folder holds a new run. Browsers keep finished trials, so it needs a new id.
            self._drop(study_id)
            renewed = self._add(store)
            self.only_study = None if self.only_study is None else renewed
            return
        run.trials, run.read = shown_trials(trials, store.header, state == "running"), said
        basis = (state, store.header, _ends(trials))
        if basis != run.analysed:
            run.analysed = basis
            try:
                run.analysis = analyse([trial_table(store)])
            except InputError as error:
                run.panels.wait(state, str(error))
            else:
                run.panels.show(state, run.analysis)

    def _complain(self, folder: Path, error: Exception) -> None:
        if self._complaints.get(folder) != str(error):
            self._complaints[folder] = str(error)
            _log.warning("%s", error)


def _ends(trials: list[FrozenTrial]) -> set[object]:
    return {(t.number, t.datetime_complete) for t in trials if t.state.is_finished()}


def _disconnect(store: Store) -> None:
    if isinstance(store.storage, RDBStorage):
        store.storage.engine.dispose()
