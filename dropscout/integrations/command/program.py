"""One training by a program."""

import math
import os
import re
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from dropscout.errors import InputError
from dropscout.integrations.command.matching import Role
from dropscout.integrations.command.output import Output, Point
from dropscout.integrations.command.process import Process
from dropscout.spaces.command import Command
from dropscout.spaces.configuration import Configuration
from dropscout.spaces.guards import REPEATED_STEPS
from dropscout.training.result import TrainingError, finite
from dropscout.training.trial import Trial

THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
STARTED = b"dropscout runs: "
"""Begins each attempt in a training's log."""
_OUT_OF_MEMORY = re.compile(r"out of memory|MemoryError|ResourceExhausted|bad_alloc", re.IGNORECASE)


def search_path() -> str:
    """A shell's, and then the folder of this Python, for an environment that is not activated."""
    return os.pathsep.join([*os.get_exec_path(), str(Path(sys.executable).parent)])


class Program:
    """An objective that runs a command."""

    def __init__(self, command: Command, directory: Path, gpus: int = 1) -> None:
        self.command, self.directory, self.gpus = command, directory, gpus
        self._trusted: set[Role | None] = {"validation"}
        """A bare `loss` may turn out to be the training loss, so it is followed as it is printed
        only once an earlier training has shown that no better one comes."""

    def __call__(self, trial: Trial) -> None:
        folder = trial.folder
        # Beside the folder, since programs empty theirs, or refuse one that is not empty.
        log = folder.with_name(f"{folder.name}.log")
        curve, output = _Curve(trial, log), Output(trial._scoring.metric.name)
        try:
            with self._start(trial, log) as process:
                for chunk in process.output():
                    print(output.feed(chunk), end="", flush=True)
                    if output.role in self._trusted:
                        curve.follow(output)
        finally:
            with suppress(OSError):
                folder.rmdir()
        output.close()
        if not (process.status or output.role) and output.respelt:
            raise InputError(
                f"model.metric: the command printed no value of {output.metric}, but one of "
                f'"{output.respelt}". If that is the score, name it so'
            )
        if process.status or output.role is None:
            raise _failure(process.status or 0, output)
        is_one_bar = output.role in output.redrawn and len(output.curve(output.role)) == 1
        if is_one_bar and trial._scoring.select == "best":
            raise InputError(
                f"model.select: {output.metric} is only in one progress bar, whose values may be "
                'running means. Print it after each evaluation, or select "last"'
            )
        self._trusted.add(output.role)
        curve.follow(output)
        last = output.curve(output.role)[-1].value
        if trial._notes.last is None or not (
            math.isfinite(last) or trial._scoring.select == "best"
        ):
            raise TrainingError("diverged", f"the command printed {output.metric} {last}")
        if len({point.fold for point in output.curve(output.role)} - {None}) > 1:
            trial._notes.mistakes[REPEATED_STEPS] = (
                f"The command prints {output.metric} for several folds, so one of them would count "
                "as the whole. Name their mean in model.metric, with the word that it prints "
                f'before it, as in "mean {output.metric}".'
            )
        trial._notes.test = finite(output.test)

    def _start(self, trial: Trial, log: Path) -> Process:
        values = self._values(trial)
        arguments, variables = self.command.filled(values)
        # On another node, Ray has put a copy of the folder where the worker runs.
        directory = self.directory if self.directory.is_dir() else Path.cwd()
        env = os.environ | dict.fromkeys(THREAD_VARIABLES, str(trial.threads))
        env |= {"PATH": search_path(), "PWD": str(directory), "PYTHONUNBUFFERED": "1"}
        env |= {"CUDA_VISIBLE_DEVICES": ""} if trial.device == "cpu" else {}
        with log.open("ab") as file:
            line = self.command.line(values).replace("\n", " ")
            file.write(b"\n" * bool(file.tell()) + STARTED + os.fsencode(line) + b"\n")
        try:
            return Process(arguments, env | variables, directory, log)
        except (OSError, ValueError) as error:
            raise InputError(f"model.command: {arguments[0]} cannot be run: {error}") from None

    def _values(self, trial: Trial) -> dict[str, Any]:
        given = {name: getattr(trial, name) for name in ("number", "folder", "device", "threads")}
        given |= {"epochs": trial.epochs, "gpus": self.gpus * (trial.device != "cpu")}
        # The guards ask more of repeats that were never told their seed.
        given |= {"seed": trial.seed} if "seed" in self.command.names else {}
        return given | self.command.values(Configuration(trial.dropout, trial.params, trial.kinds))


class _Curve:
    """Reports the points that are new, after those of an attempt that this one resumes."""

    def __init__(self, trial: Trial, log: Path) -> None:
        self._trial, self._seen = trial, 0
        self._followed: list[Point] = []
        self._attempts = log.read_bytes().split(STARTED)[1:] if log.is_file() else []

    def follow(self, output: Output) -> None:
        if output.role is None:
            return
        points = output.curve(output.role)
        new = points[self._seen :]
        if points is not self._followed:
            self._followed = points
            self._trial._notes.clear_curve()
            new = [*self._before(points[0], output.metric, output.role), *points]
        self._seen = len(points)
        for point in new:
            if math.isfinite(point.value):
                self._trial._report(point.step, point.value, finite(point.train), {})

    def _before(self, first: Point, metric: str, role: Role) -> list[Point]:
        earlier: list[Point] = []
        for attempt in reversed(self._attempts):
            output = Output(metric)
            output.feed(attempt.partition(b"\n")[2])
            step = (earlier or [first])[0].step
            earlier[:0] = [point for point in output.curve(role) if point.step < step]
        return earlier


def _failure(status: int, output: Output) -> TrainingError:
    lines = list(output.last_lines)
    if status > 0:
        reason = f"the command ended with exit status {status}"
    elif status < 0:
        reason = f"the command died of signal {-status} ({signal.strsignal(-status)})"
    else:
        only = " other than for its training data" if output.saw_training_score else ""
        reason = f"the command printed no value of {output.metric} (model.metric){only}"
    message = f"{reason}; last output: {lines[-1]}" if lines else f"{reason}, and no output at all"
    message += "".join(f"\n{line}" for line in ["Its last output:", *lines]) if lines[1:] else ""
    if status and any(map(_OUT_OF_MEMORY.search, lines)):
        return TrainingError("out_of_memory", message)
    return TrainingError("exception" if status else "no_score", message)
