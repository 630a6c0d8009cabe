"""Keeping a study that a new one is about to replace in its folder."""

from itertools import count
from pathlib import Path

import optuna

from dropscout.search.record.location import Location
from dropscout.search.record.store import Store
from dropscout.search.record.verbosity import quiet_optuna

TRIALS = "trials.csv"
# By name, since the folder may hold files of the user's too.
OUTPUTS = (
    *(f"report.{kind}" for kind in ("html", "md", "tex", "json")),
    *(TRIALS, "record.json", "best.toml", "workers.log", "checkpoints", "weights"),
)


def set_aside(store: Store) -> Path:
    """Copies the study, and moves its files, into a run's folder of its own within this one."""
    folder = store.location.folder
    aside = next(path for n in count(1) if not (path := folder / f"replaced-{n}").exists())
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
