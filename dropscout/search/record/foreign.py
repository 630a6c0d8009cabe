"""Optuna studies that dropscout did not make. They are read, and never written to."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import optuna
import pandas as pd
from optuna.exceptions import OptunaError
from optuna.storages import BaseStorage, JournalStorage, RDBStorage
from optuna.storages.journal import JournalFileBackend
from optuna.study import StudyDirection
from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from dropscout.errors import InputError, unknown_name
from dropscout.search.record.store import HEADER
from dropscout.search.record.verbosity import quiet_optuna

_UNREADABLE = (OptunaError, SQLAlchemyError, sqlite3.Error, OSError, RuntimeError, ValueError)


@dataclass(frozen=True)
class ForeignStudy:
    name: str
    frame: pd.DataFrame
    """Laid out as `trials_dataframe` does it."""
    directions: dict[str, bool]
    """An objective's column -> whether higher is better."""

    @classmethod
    def of(cls, study: optuna.Study) -> ForeignStudy:
        several = len(study.directions) > 1
        names = study.metric_names or range(len(study.directions))
        columns = [f"value{'s' * several}_{name}" for name in names]
        if not several and not study.metric_names:
            columns = ["value"]
        rows = [
            {
                "number": trial.number,
                **dict(zip(columns, trial.values or [None] * len(columns), strict=True)),
                **{f"params_{key}": value for key, value in trial.params.items()},
                **{f"user_attrs_{key}": value for key, value in trial.user_attrs.items()},
                "state": trial.state.name,
            }
            for trial in study.get_trials(deepcopy=False)
        ]
        if not rows:
            raise InputError(f"the Optuna study {study.study_name!r} has no trials")
        higher = (direction == StudyDirection.MAXIMIZE for direction in study.directions)
        return cls(study.study_name, pd.DataFrame(rows), dict(zip(columns, higher, strict=True)))

    @classmethod
    def stored(cls, source: str | Path, name: str | None) -> ForeignStudy:
        """From a SQLite file, a journal or a database URL. `name` picks one of several studies."""
        place = source if isinstance(source, Path) else _parsed(source)
        shown = _without_password(place) if isinstance(place, URL) else str(place)
        try:
            with quiet_optuna(), _read_only(place) as storage:
                studies = {study.study_name: study for study in storage.get_all_studies()}
                name = _chosen(shown, list(studies), name)
                if HEADER in studies[name].system_attrs:
                    raise InputError(f"{shown} holds a study of dropscout's; give its run's folder")
                return cls.of(optuna.load_study(study_name=name, storage=storage))
        except InputError:
            raise
        except ImportError:
            raise InputError(f"no driver for {shown}; the extra `postgres` has one") from None
        except _UNREADABLE as error:
            reason = str(error.__cause__ or error).strip().partition("\n")[0]
            raise InputError(f"cannot read {shown} as an Optuna storage: {reason}") from None


def _chosen(storage: str, names: list[str], name: str | None) -> str:
    if name is None and len(names) == 1:
        return names[0]
    if not names:
        raise InputError(f"{storage} holds no Optuna study")
    if name is None:
        raise InputError(f"{storage} holds several studies; add --study with one of {names}")
    if name not in names:
        raise InputError(f"--study: {unknown_name('study', name, names)}")
    return name


def _parsed(source: str) -> URL | Path:
    try:
        url = make_url(source)
    except ArgumentError, ValueError:
        url = None
    # What failed to parse may hold a password, so it is not repeated.
    if url is None or "@" in (url.host or ""):
        example = "postgresql://user:password@host/database"
        raise InputError(f"expected an Optuna storage's URL like {example}; write an @ as %40")
    return Path(url.database or "") if url.get_backend_name() == "sqlite" else url


def _without_password(url: URL) -> str:
    return str(URL.create(url.drivername, host=url.host, port=url.port, database=url.database))


@contextmanager
def _read_only(place: URL | Path) -> Iterator[BaseStorage]:
    options: dict[str, Any]
    if isinstance(place, URL):
        url = place.render_as_string(hide_password=False)
        options = {"execution_options": {"postgresql_readonly": True}}
    else:
        with place.open("rb") as file:
            journal = file.read(1) == b"{"
        if journal:
            yield JournalStorage(JournalFileBackend(str(place)))
            return
        uri = f"{place.resolve().as_uri()}?mode=ro"
        url, options = "sqlite://", {"creator": lambda: sqlite3.connect(uri, uri=True, timeout=60)}
    # The check would refuse Optuna 3.0's tables, which lack only an index.
    storage = RDBStorage(url, options, skip_compatibility_check=True, skip_table_creation=True)
    try:
        yield storage
    finally:
        storage.remove_session()
        storage.engine.dispose()
