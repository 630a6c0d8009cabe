"""Planning, running, watching and repeating a study."""

import os
import shlex
import sys
from collections.abc import Mapping
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dropscout.api.reports import PathLike, report
from dropscout.errors import InputError
from dropscout.spaces.loading import format_override, load_study
from dropscout.spaces.study import Study

if TYPE_CHECKING:
    from dropscout.dashboards.formats import Report
    from dropscout.dashboards.live import Dashboard
    from dropscout.search.execution import Rerun
    from dropscout.search.prepare import Experiment
    from dropscout.search.record import Status, Store
    from dropscout.search.resources import Plan
    from dropscout.search.workers import Node

Overrides = Mapping[str, Any] | None


def plan(study: Study | PathLike, *, overrides: Overrides = None) -> Plan:
    """Check a study's file, data and model, and estimate its cost, without searching.

    Args:
        study: A `Study`, a TOML file or a preset's name.
        overrides: Maps `table.key` to a value, or to None to remove the key.

    Example:
        print(dropscout.plan("study.toml", overrides={"search.budget": 200}).seconds)
    """
    loaded = load_study(study, overrides)

    from dropscout.search.prepare import prepare

    experiment = prepare(loaded)

    from dropscout.search.resources import plan_study

    return plan_study(experiment)


def _default_folder(study: Study | PathLike) -> Path:
    return Path("runs") / ("study" if isinstance(study, Study) else Path(study).stem)


def run(
    study: Study | PathLike,
    out: PathLike | None = None,
    *,
    overrides: Overrides = None,
    address: str | None = None,
    storage: str | None = None,
    progress: bool = True,
    accept_changes: bool = False,
) -> Report:
    """Run, resume or extend a study, write its reports to `out`, and return its report.

    Args:
        study: A `Study`, a TOML file or a preset's name.
        out: The run's folder; by default `runs/` and the file's name.
        overrides: Maps `table.key` to a value, or to None to remove the key.
        address: Joins a Ray cluster: "auto" or "HOST:PORT".
        storage: A PostgreSQL URL or a journal file, in place of SQLite in the folder.
        progress: Whether to show notices and progress on standard error, and then the verdict
            and the reports' paths on standard output.
        accept_changes: Goes on although the user's code has changed, and records that.

    Example:
        print(dropscout.run("quickstart", "runs/first").recommendation.headline)
    """
    loaded = load_study(study, overrides)
    folder = Path(out) if out is not None else _default_folder(study)

    from dropscout.search.prepare import end_loading, prepare

    end_loading()
    with ExitStack() as whole_run, ExitStack() as ray_in_use:
        experiment = started = None
        if not (address or storage) and _gains_by_head_start(folder):
            experiment, started = _with_head_start(loaded, ray_in_use)

        from dropscout.search.record import (
            Location,
            Store,
            continued,
            earlier_study,
            locked,
            open_study,
        )

        whole_run.enter_context(locked(folder))
        location = Location.of(folder, storage)
        earlier = earlier_study(location)
        loaded, in_force = continued(earlier, loaded, study, overrides or {})
        if earlier or not experiment:
            experiment = prepare(loaded)

        from dropscout.dashboards.terminal import print_analysis, show_progress
        from dropscout.search.execution import search
        from dropscout.search.resources import preview

        command = None if isinstance(study, Study) else _command(study, folder, overrides, address)
        adaptive = preview(experiment).adaptive
        store = Store(location, writing=True)
        notices = open_study(
            store,
            experiment,
            adaptive=adaptive,
            command=command,
            accept_changes=accept_changes,
            overrides=in_force,
        )
        for notice in notices if progress else ():
            print(notice, file=sys.stderr)
        with show_progress(enabled=progress) as watcher:
            search(experiment, store, address=address, watcher=watcher, started=started)
        ray_in_use.close()
        analysis = report(folder, storage=storage)
    if progress:
        print_analysis(analysis, folder)
    return analysis


def status(folder: PathLike, *, storage: str | None = None) -> Status:
    """A study's progress and best configurations, also while it is running.

    Args:
        folder: A run's folder.
        storage: Its storage, if that needs a password.

    Example:
        print(dropscout.status("runs/first").state)
    """
    from dropscout.search.record import Store, current_status

    return current_status(Store.existing(Path(folder), storage))


def dashboard(
    folder: PathLike, *, port: int = 8080, host: str = "127.0.0.1", storage: str | None = None
) -> Dashboard:
    """Start the Optuna dashboard, read-only, for a run or a folder of runs.

    It returns at once, and serves at its `url` until it is closed.

    Args:
        folder: A run's folder, or a folder of them.
        port: 0 takes any free one.
        host: Where to listen. There is no login.
        storage: The runs' storage, if that needs a password.

    Example:
        with dropscout.dashboard("runs", port=0) as served:
            print(served.url)
            served.wait()
    """
    from dropscout.dashboards.live import Dashboard

    return Dashboard(Path(folder), storage, host, port)


def rerun(
    folder: PathLike, trial: int | str, *, study: Study | None = None, storage: str | None = None
) -> Rerun:
    """Repeat one training from its record, compare the two, and save its weights.

    Args:
        folder: A run's folder.
        trial: The training's number in `trials.csv`, or "best": of the recommended
            configuration's trainings, the one that is best on validation.
        study: The study again, if its functions are not in a file, as in a notebook.
        storage: The run's storage, if that needs a password.

    Example:
        print(dropscout.rerun("runs/first", "best").weights)
    """
    if trial != "best" and not str(trial).isdecimal():
        raise InputError(f'rerun takes a trial\'s number or "best", not {trial!r}')

    from dropscout.search.execution import replay
    from dropscout.search.prepare import prepare
    from dropscout.search.record import Store, with_implied

    store = Store.existing(Path(folder), storage)
    tables = store.header.study
    # The sampler and the pruner may have been objects, and play no part in one training.
    search = tables.get("search", {}) | {"sampler": "auto", "pruner": "none"}
    study = with_implied(store.header, study or Study(**tables | {"search": search}))
    number = _recommended_trial(store) if trial == "best" else int(trial)
    return replay(store, prepare(study), number)


def _recommended_trial(store: Store) -> int:
    from dropscout.analysis.findings import analyse
    from dropscout.search.record import trial_table

    table = trial_table(store)
    advice = analyse([table]).recommendation
    scores = (contender.score for contender in advice.contenders)
    chosen = next(score for score in scores if score.configuration == advice.configuration)
    validation = table.frame.set_index("trial")["validation"].loc[list(chosen.trials)]
    return chosen.trials[int(validation.argmax() if table.maximize else validation.argmin())]


def _gains_by_head_start(folder: Path) -> bool:
    """Whether slow imports lie ahead, and the study is new and so sure to need Ray."""
    return "optuna" not in sys.modules and not any(folder.glob("*"))


def _with_head_start(study: Study, stack: ExitStack) -> tuple[Experiment, Node | None]:
    """Prepares the study, and starts Ray as soon as its input has been checked."""
    from dropscout.search.prepare import prepare

    @cache
    def start() -> Node | None:
        from dropscout.search.embedded import head_start

        return stack.enter_context(head_start(study))

    # A user's code comes first, since it may choose the GPUs or start a Ray of its own.
    return prepare(study, on_corpus=start), start()


def _command(study: PathLike, folder: Path, overrides: Overrides, address: str | None) -> str:
    words = ["dropscout", "run", os.fspath(study)]
    words += ["--out", str(folder)] if folder != _default_folder(study) else []
    words += ["--address", address] if address else []
    for key, value in (overrides or {}).items():
        words += ["--set", format_override(key, value)]
    return shlex.join(words)
