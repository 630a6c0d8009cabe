"""The one record of a study: its Optuna storage, with a trial per training."""

import os
import socket
import time
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import optuna
import psutil
from optuna.storages import RDBStorage
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from dropscout.errors import InputError
from dropscout.search.record.addresses import refuse_address
from dropscout.search.record.location import Location, is_run
from dropscout.search.record.migration import read_header
from dropscout.search.record.parameters import Parameters
from dropscout.search.record.schema import (
    FORMAT,
    Header,
    Heartbeat,
    Stage,
    Start,
    Stored,
    StoredOutcome,
)
from dropscout.search.record.training import State, Training
from dropscout.search.record.verbosity import quiet_optuna
from dropscout.spaces.configuration import Configuration, Params
from dropscout.training.protocol import Evaluation, Pack

HEADER, HEARTBEAT = "dropscout:study", "dropscout:heartbeat"
START, OUTCOME = "dropscout:start", "dropscout:outcome"
HEARTBEAT_SECONDS = 5
WITHDRAWN = "left the space"
STATES: Mapping[State, TrialState] = {
    "complete": TrialState.COMPLETE,
    "pruned": TrialState.PRUNED,
    "failed": TrialState.FAIL,
}
STATE_NAMES = {state: name for name, state in STATES.items()}


class Store:
    """Reads a stored study. Only the driver that holds the run's lock may write."""

    def __init__(self, location: Location, *, writing: bool = False) -> None:
        self.location = location
        self.storage = location.open(writing=writing)
        with location.guarded(InputError):
            names = [study.study_name for study in self.storage.get_all_studies()]
            # A folder's own database holds one study, whatever the folder is called now.
            self.name = names[0] if len(names) == 1 and not location.external else location.name
            self._id = (
                self.storage.get_study_id_from_name(self.name) if self.name in names else None
            )
            attributes = {} if self._id is None else self.storage.get_study_system_attrs(self._id)
            foreign = self._id is not None and HEADER not in attributes and self._trials()
        if foreign:
            raise InputError(f"{location} has a study {self.name!r} that dropscout did not make")
        header = attributes.get(HEADER)
        if header and header["format"] > FORMAT:
            raise InputError(
                f"{location} has format {header['format']}, and this dropscout reads "
                f"up to {FORMAT}; upgrade it"
            )
        self._header = read_header(header, location.folder) if header else None
        self.heartbeat = Heartbeat.model_validate(attributes.get(HEARTBEAT, {}))
        self._trial_ids: dict[int, int] = {}

    @classmethod
    def existing(cls, folder: Path, storage: str | None = None) -> Store:
        refuse_address(folder)
        if is_run(folder) or storage:
            store = cls(Location.of(folder, storage))
            if store.has_study:
                return store
        raise InputError(f"{folder} holds no study; give the folder that `dropscout run` wrote")

    @property
    def has_study(self) -> bool:
        return self._header is not None

    @property
    def header(self) -> Header:
        if self._header is None:
            raise InputError(f"{self.location} has no study {self.name!r}")
        return self._header

    @cached_property
    def study(self) -> optuna.Study:
        return optuna.load_study(study_name=self.name, storage=self.storage)

    def disconnect(self) -> None:
        if isinstance(self.storage, RDBStorage):
            self.storage.engine.dispose()

    def is_running(self) -> bool:
        beat = self.heartbeat
        if not beat.process:
            return False
        if beat.host != socket.gethostname():
            return time.time() - beat.time < 12 * HEARTBEAT_SECONDS
        try:
            process = psutil.Process(beat.process)
            return process.create_time() <= beat.time and process.status() != "zombie"
        except psutil.Error:
            return False

    def read(
        self, defaults: Params | None = None
    ) -> tuple[dict[int, Training], dict[int, StoredOutcome]]:
        """By number, the trainings and the outcomes of those that have finished.

        Left out are trainings that were withdrawn, and failures that are to be tried again.
        """
        to_retry = set(self.header.to_retry)
        with self.location.guarded():
            trials = self._trials()
        trainings, outcomes = {}, {}
        for trial in trials:
            finished = trial.state.is_finished()
            if (finished and not trial.system_attrs.get(OUTCOME)) or trial.number in to_retry:
                continue
            start = Start.model_validate(trial.system_attrs[START])
            training = Training(
                trial.number,
                self.completed(start.configuration, defaults),
                seed=start.seed,
                stage=start.stage,
                look=start.look,
                pack=trial.number - start.position,
                state=STATE_NAMES.get(trial.state, "running"),
            )
            if finished:
                outcome = StoredOutcome.model_validate(trial.system_attrs[OUTCOME])
                outcomes[trial.number] = outcome
                training = training.after(outcome, training.state)
            trainings[trial.number] = training
        return trainings, outcomes

    def trials(self) -> list[tuple[FrozenTrial, Configuration]]:
        """Every one of Optuna's trials, with what it trains."""
        with self.location.guarded():
            trials = self._trials()
        starts = (Start.model_validate(trial.system_attrs[START]) for trial in trials)
        configurations = (self.completed(start.configuration) for start in starts)
        return list(zip(trials, configurations, strict=True))

    def completed(self, stored: Configuration, defaults: Params | None = None) -> Configuration:
        """Defaults stand in for the settings that did not exist when it was stored."""
        return stored.placement.with_params({**(defaults or self.header.defaults), **stored.params})

    def create(self, header: Header) -> None:
        """Starts an empty study, in place of any earlier one."""
        direction = StudyDirection.MAXIMIZE if header.metric.maximize else StudyDirection.MINIMIZE
        with self.location.guarded(), quiet_optuna():
            if self._id is not None:
                self.storage.delete_study(self._id)
            self._id = self.storage.create_new_study([direction], self.name)
        self._header, self.heartbeat = None, Heartbeat()
        self.save(header)

    def save(self, header: Header) -> None:
        if header != self._header:
            self._header = header
            self._set(HEADER, header)

    def update_header(self, **changes: Any) -> None:
        self.save(self.header.model_copy(update=changes))

    def beat(self, heartbeat: Heartbeat, *, running: bool = True, persist: bool = True) -> None:
        driver = {"host": socket.gethostname(), "process": os.getpid(), "time": time.time()}
        self.heartbeat = heartbeat.model_copy(update=driver if running else {})
        if persist:
            self._set(HEARTBEAT, self.heartbeat)

    def add_pack(
        self, pack: Pack, stage: Stage, parameters: Parameters, first: int = 0
    ) -> list[Training]:
        """Adds the members from position `first` on as running trials."""
        trainings, look = [], self.header.look
        for position, member in enumerate(pack.members[first:], first):
            seed = pack.seeds[position]
            start = Start(
                configuration=member,
                position=position,
                seed=seed,
                stage=stage,
                look=look,
                pack=[] if position else list(pack.members),
                seeds=[] if position else list(pack.seeds),
            )
            template = optuna.trial.create_trial(
                state=TrialState.RUNNING,
                params=dict(parameters.values(member)),
                distributions=parameters.distributions(member),
                user_attrs={"stage": stage, "seed": seed},
                system_attrs={START: start.as_json()},
            )
            template.datetime_start = datetime.now()
            with self.location.guarded():
                trial_id = self.storage.create_new_trial(self._study_id, template)
                number = self.storage.get_trial_number_from_id(trial_id)
            self._trial_ids[number] = trial_id
            trainings.append(
                Training(number, member, seed, stage, look, number - position, "running")
            )
        return trainings

    def declared_pack(self, first_number: int, defaults: Params) -> Pack:
        with self.location.guarded():
            attributes = self.storage.get_trial_system_attrs(self._trial_id(first_number))
        start = Start.model_validate(attributes[START])
        members = tuple(self.completed(member, defaults) for member in start.pack)
        return Pack(members, start.seed, seeds=tuple(start.seeds))

    def stored_members(self, first_number: int) -> int:
        """The trials from a pack's first on: fewer than its members only if it was cut short."""
        return self.next_number() - first_number

    def next_number(self) -> int:
        with self.location.guarded():
            return self.storage.get_n_trials(self._study_id)

    def report(self, number: int, evaluation: Evaluation) -> None:
        with self.location.guarded():
            self.storage.set_trial_intermediate_value(
                self._trial_id(number), evaluation.step, evaluation.validation
            )

    def finish(self, number: int, state: State, outcome: StoredOutcome) -> None:
        value = outcome.scores.get("validation") if state != "failed" else None
        with self.location.guarded():
            trial_id = self._trial_id(number)
            self.storage.set_trial_system_attr(trial_id, OUTCOME, outcome.as_json())
            if outcome.error:
                self.storage.set_trial_user_attr(trial_id, "error", outcome.error)
            values = None if value is None else [value]
            self.storage.set_trial_state_values(trial_id, STATES[state], values)

    def set_state(self, numbers: Sequence[int], state: TrialState) -> None:
        with self.location.guarded():
            for number in numbers:
                self.storage.set_trial_state_values(self._trial_id(number), state)

    def withdraw(self, number: int) -> None:
        """Closes an unfinished training that the study no longer asks for."""
        with self.location.guarded():
            self.storage.set_trial_system_attr(self._trial_id(number), OUTCOME, None)
            self.storage.set_trial_user_attr(self._trial_id(number), "error", WITHDRAWN)
        self.set_state([number], TrialState.FAIL)

    @property
    def _study_id(self) -> int:
        if self._id is None:
            raise InputError(f"{self.location} has no study {self.name!r}")
        return self._id

    def _trials(self) -> list[FrozenTrial]:
        return [] if self._id is None else self.storage.get_all_trials(self._id, deepcopy=False)

    def _trial_id(self, number: int) -> int:
        if number not in self._trial_ids:
            find = self.storage.get_trial_id_from_study_id_trial_number
            self._trial_ids[number] = find(self._study_id, number)
        return self._trial_ids[number]

    def _set(self, key: str, value: Stored) -> None:
        with self.location.guarded():
            self.storage.set_study_system_attr(self._study_id, key, value.as_json())
