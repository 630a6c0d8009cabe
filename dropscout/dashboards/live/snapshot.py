"""A run as it stood at one moment."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from optuna.trial import FrozenTrial, TrialState

from dropscout.analysis.findings import analyse
from dropscout.analysis.results import Analysis
from dropscout.dashboards.figures import Chart, Configurations, charts
from dropscout.dashboards.live.shown_trials import shown_trials
from dropscout.dashboards.report import Document, document
from dropscout.errors import InputError
from dropscout.search.record import WITHDRAWN, Header, Store, current_status, trial_table

_STATES = {
    TrialState.COMPLETE: "complete",
    TrialState.PRUNED: "pruned",
    TrialState.FAIL: "failed",
    TrialState.RUNNING: "running",
    TrialState.WAITING: "waiting",
}
_RETRIED, _WITHDRAWN = "failed and tried again", "withdrawn"


@dataclass(frozen=True)
class Results:
    """An analysis, and what is made of it once a page asks."""

    analysis: Analysis

    @cached_property
    def report(self) -> Document:
        return document(self.analysis)

    @cached_property
    def charts(self) -> dict[str, Chart]:
        return charts([self.analysis])

    @cached_property
    def configurations(self) -> Configurations:
        return Configurations(self.analysis)


@dataclass(frozen=True, eq=False)
class Snapshot:
    header: Header
    state: str
    trials: Sequence[FrozenTrial]
    results: Results | None
    """None until a training is complete."""
    obstacle: str | None
    """Why there are no results although some are."""
    marks: object
    """What changes when a run without a driver does."""
    basis: object
    """What the results rest on."""

    @classmethod
    def of(cls, store: Store, earlier: Snapshot | None) -> Snapshot:
        """Repeats as little of the work on `earlier` as it can."""
        header, state = store.header, current_status(store, ()).state
        marks = (state, header, store.heartbeat, store.next_number())
        if earlier and state != "running" and marks == earlier.marks:
            return earlier
        trials = shown_trials(store.trials(), header, state == "running")
        basis = (header, [(t.number, t.datetime_complete) for t in trials if t.state.is_finished()])
        results, obstacle = None, None
        if earlier and basis == earlier.basis:
            results, obstacle = earlier.results, earlier.obstacle
        elif header.refused:
            obstacle = "the run was stopped because its trainings cannot be trusted"
        elif any(trial.state == TrialState.COMPLETE for trial in trials):
            try:
                results = Results(analyse([trial_table(store)]))
            except InputError as error:
                obstacle = str(error)
        return cls(header, state, trials, results, obstacle, marks, basis)

    @cached_property
    def by_state(self) -> dict[str, list[FrozenTrial]]:
        """Optuna files two more kinds under failures, which the report does not count."""
        groups: dict[str, list[FrozenTrial]] = {
            name: [] for name in (*_STATES.values(), _RETRIED, _WITHDRAWN)
        }
        latest = {_work(trial): trial for trial in self.trials}
        for trial in self.trials:
            name = _STATES[trial.state]
            if trial.state == TrialState.FAIL and latest[_work(trial)] is not trial:
                name = _RETRIED
            elif trial.user_attrs.get("error") == WITHDRAWN:
                name = _WITHDRAWN
            groups[name].append(trial)
        return groups

    @property
    def headline(self) -> str:
        if self.results:
            return self.results.analysis.recommendation.headline
        if self.obstacle:
            return f"No verdict: {self.obstacle}"
        if self.by_state["failed"] and not self.by_state["pruned"]:
            return "No verdict: every training that has ended has failed"
        return "No verdict yet: no training is complete"

    @cached_property
    def failures(self) -> list[list[FrozenTrial]]:
        """The failed trainings by the words of their error's first line, the commonest first."""
        alike: dict[str, list[FrozenTrial]] = {}
        for trial in self.by_state["failed"]:
            cause = trial.user_attrs.get("error", "").partition("\n")[0]
            alike.setdefault(re.sub(r"[\d.]+", "", cause), []).append(trial)
        return sorted(alike.values(), key=len, reverse=True)

    @property
    def edition(self) -> str:
        """Changes when trials that a browser has kept are no longer true."""
        began = [trial.datetime_start for trial in self.trials[:1]]
        scales = {name: type(at) for t in self.trials for name, at in t.distributions.items()}
        return repr((began, scales, self.header.metric, self.header.defaults))


def _work(trial: FrozenTrial) -> object:
    return (*trial.params.items(), trial.user_attrs.get("seed"))
