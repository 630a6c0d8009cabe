"""The one record of a study: its Optuna storage, with a trial per training."""

import os
import socket
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import optuna
import psutil
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from dropscout.errors import InputError
from dropscout.search.record.location import Location, is_run
from dropscout.search.record.parameters import (
    Json,
    Parameters,
    decode_configuration,
    decode_curve,
    encode_configuration,
    encode_outcome,
)
from dropscout.search.record.training import Stage, State, Training
from dropscout.spaces.configuration import Params
from dropscout.training.protocol import Evaluation, Outcome, Pack

FORMAT = 1
HEADER, HEARTBEAT = "dropscout:study", "dropscout:heartbeat"
START, OUTCOME = "dropscout:start", "dropscout:outcome"
HEARTBEAT_SECONDS = 5
STATES: Mapping[str, TrialState] = {
    "complete": TrialState.COMPLETE,
    "pruned": TrialState.PRUNED,
    "failed": TrialState.FAIL,
}


@dataclass(frozen=True)
class Entry:
    """A stored training with everything that the search does not see."""

    training: Training
    outcome: Json | None


class Store:
    """Reads a stored study. Only the driver that holds the run's lock may write."""

    def __init__(self, location: Location, *, writing: bool = False) -> None:
        self.location = location
        optuna.logging.set_verbosity(optuna.logging.WARNING)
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
        self.header: Json = attributes.get(HEADER, {})
        self.heartbeat: Json = attributes.get(HEARTBEAT, {"seconds": 0.0})
        if self.header.get("format", FORMAT) > FORMAT:
            raise InputError(
                f"{location} has format {self.header['format']}, and this dropscout reads "
                f"up to {FORMAT}; upgrade it"
            )
        self._trial_ids: dict[int, int] = {}

    @classmethod
    def existing(cls, folder: Path, storage: str | None = None) -> "Store":
        if is_run(folder) or storage:
            store = cls(Location.of(folder, storage))
            if "identity" in store.header:
                return store
        raise InputError(f"{folder} holds no study; give the folder that `dropscout run` wrote")

    @cached_property
    def study(self) -> optuna.Study:
        return optuna.load_study(study_name=self.name, storage=self.storage)

    def is_running(self) -> bool:
        beat = self.heartbeat
        if not beat.get("process"):
            return False
        if beat["host"] != socket.gethostname():
            return bool(time.time() - beat["time"] < 12 * HEARTBEAT_SECONDS)
        try:
            process = psutil.Process(beat["process"])
            return process.create_time() <= beat["time"] and process.status() != "zombie"
        except psutil.Error:
            return False

    def entries(self, defaults: Params | None = None) -> Iterator[Entry]:
        """Every training, except those withdrawn and the failures that are to be tried again."""
        to_retry = set(self.header.get("to_retry", ()))
        with self.location.guarded():
            trials = self._trials()
        for trial in trials:
            start = trial.system_attrs[START]
            finished = trial.state.is_finished()
            outcome = trial.system_attrs.get(OUTCOME) if finished else None
            if (finished and outcome is None) or trial.number in to_retry:
                continue
            training = Training(
                trial.number,
                decode_configuration(start["configuration"], defaults or self.header["defaults"]),
                seed=start["seed"],
                stage=start["stage"],
                look=start["look"],
                pack=trial.number - start["position"],
                state=_state(trial.state),
            )
            if outcome:
                score, curve = outcome["scores"].get("validation"), decode_curve(outcome)
                training = replace(
                    training, validation=score, curve=curve, seconds=outcome["seconds"]
                )
            yield Entry(training, outcome)

    def create(self, maximize: bool) -> None:
        """Starts an empty study, in place of any that has no results."""
        direction = StudyDirection.MAXIMIZE if maximize else StudyDirection.MINIMIZE
        with self.location.guarded():
            if self._id is not None:
                self.storage.delete_study(self._id)
            self._id = self.storage.create_new_study([direction], self.name)
        self.header, self.heartbeat = {"format": FORMAT}, {"seconds": 0.0}

    def update_header(self, **changes: Any) -> None:
        if self.header | changes == self.header:
            return
        self.header = self.header | changes
        self._set(HEADER, self.header)

    def beat(
        self, seconds: float, *, running: bool = True, persist: bool = True, **progress: Any
    ) -> None:
        """Records the time spent over all runs, and which process is the driver."""
        driver = {"host": socket.gethostname(), "process": os.getpid(), "time": time.time()}
        self.heartbeat = {"seconds": seconds, **(driver if running else {}), **progress}
        if persist:
            self._set(HEARTBEAT, self.heartbeat)

    def add_pack(
        self, pack: Pack, stage: Stage, parameters: Parameters, first: int = 0
    ) -> list[Training]:
        """Adds the members from position `first` on as running trials."""
        members = [encode_configuration(member) for member in pack.members]
        trainings = []
        look = self.header["look"]
        for position in range(first, len(members)):
            start = {"configuration": members[position], "position": position}
            start |= {"seed": pack.seed, "stage": stage, "look": look}
            template = optuna.trial.create_trial(
                state=TrialState.RUNNING,
                params=dict(parameters.values(pack.members[position])),
                distributions=parameters.distributions(),
                user_attrs={"stage": stage, "seed": pack.seed},
                # The first member lists the pack, so that one cut short by a kill can be completed.
                system_attrs={START: start if position else start | {"pack": members}},
            )
            template.datetime_start = datetime.now()
            with self.location.guarded():
                trial_id = self.storage.create_new_trial(self._study_id, template)
                number = self.storage.get_trial_number_from_id(trial_id)
            self._trial_ids[number] = trial_id
            member = pack.members[position]
            trainings.append(
                Training(number, member, pack.seed, stage, look, number - position, "running")
            )
        return trainings

    def declared_pack(self, first_number: int, defaults: Params) -> Pack:
        with self.location.guarded():
            start = self.storage.get_trial_system_attrs(self._trial_id(first_number))[START]
        return Pack(
            tuple(decode_configuration(member, defaults) for member in start["pack"]), start["seed"]
        )

    def stored_members(self, first_number: int) -> int:
        """The trials from a pack's first on: fewer than its members only if it was cut short."""
        with self.location.guarded():
            return self.storage.get_n_trials(self._study_id) - first_number

    def report(self, number: int, evaluation: Evaluation) -> None:
        with self.location.guarded():
            self.storage.set_trial_intermediate_value(
                self._trial_id(number), evaluation.step, evaluation.validation
            )

    def finish(self, number: int, outcome: Outcome, circumstances: Json) -> None:
        value = outcome.scores.get("validation") if outcome.state != "failed" else None
        with self.location.guarded():
            trial_id = self._trial_id(number)
            stored = encode_outcome(outcome) | circumstances
            self.storage.set_trial_system_attr(trial_id, OUTCOME, stored)
            if outcome.error:
                self.storage.set_trial_user_attr(trial_id, "error", outcome.error)
            values = None if value is None else [value]
            self.storage.set_trial_state_values(trial_id, STATES[outcome.state], values)

    def set_state(self, numbers: Sequence[int], state: TrialState) -> None:
        with self.location.guarded():
            for number in numbers:
                self.storage.set_trial_state_values(self._trial_id(number), state)

    def withdraw(self, number: int) -> None:
        """Closes an unfinished training that the study no longer asks for."""
        with self.location.guarded():
            self.storage.set_trial_system_attr(self._trial_id(number), OUTCOME, None)
            self.storage.set_trial_user_attr(self._trial_id(number), "error", "left the space")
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

    def _set(self, key: str, value: Json) -> None:
        with self.location.guarded():
            self.storage.set_study_system_attr(self._study_id, key, value)


def _state(state: TrialState) -> State:
    names: dict[TrialState, State] = {
        TrialState.COMPLETE: "complete",
        TrialState.PRUNED: "pruned",
        TrialState.FAIL: "failed",
    }
    return names.get(state, "running")
