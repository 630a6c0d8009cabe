"""Keeping a study that a new one is about to replace in its folder."""

from itertools import count
from pathlib import Path

import optuna

from dropscout.search.record.location import Location
from dropscout.search.record.store import Store
from dropscout.search.record.verbosity import quiet_optuna

TRIALS = "trials.csv"
TRIAL_FOLDERS = "trials"
"""Holds a folder for each training that asks for one, named by its number."""
# By name, since the folder may hold files of the user's too.
OUTPUTS = (
    *(f"report.{kind}" for kind in ("html", "md", "tex", "json")),
    *("summary.md", "summary.tex"),
    *(TRIALS, TRIAL_FOLDERS, "record.json", "best.toml", "workers.log", "checkpoints", "weights"),
)


def set_aside(store: Store) -> Path:
    """Copies the study, and moves its files, into a run's folder of its own within this one."""
    folder = store.location.folder
    aside = _free_name(folder)
    with store.location.guarded(), quiet_optuna():
        aside.mkdir()
        copy = Store(Location.of(aside), writing=True)
        optuna.copy_study(
            from_study_name=store.name, from_storage=store.storage, to_storage=copy.storage
        )
        copy.disconnect()
        for name in OUTPUTS:
            if (folder / name).exists():
                (folder / name).rename(aside / name)
    return aside


def set_trial_folders_aside(folder: Path) -> None:
    """A new study's trainings would resume from the checkpoints of an earlier one's."""
    if (folder / TRIAL_FOLDERS).is_dir():
        aside = _free_name(folder) / TRIAL_FOLDERS
        for trial in (folder / TRIAL_FOLDERS).iterdir():
            if trial.stem.isdecimal():
                aside.mkdir(parents=True, exist_ok=True)
                trial.rename(aside / trial.name)


def _free_name(folder: Path) -> Path:
    return next(path for n in count(1) if not (path := folder / f"replaced-{n}").exists())
