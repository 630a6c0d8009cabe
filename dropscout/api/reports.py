"""Analysing runs and tables."""

import itertools
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeGuard

from dropscout.errors import InputError
from dropscout.files import write_atomically

if TYPE_CHECKING:
    import optuna
    import pandas as pd

    from dropscout.analysis.table import TrialTable
    from dropscout.dashboards.formats import Report

PathLike = str | os.PathLike[str]
_OPTUNA_FILES = (b"SQLite format 3", b'{"op_code"')
_CONNECTION = re.compile(r"://|:.*@|password\s*=", re.IGNORECASE)


def report(
    *sources: PathLike | pd.DataFrame | Mapping[str, Any] | optuna.Study,
    out: PathLike | None = None,
    metric: str | None = None,
    minimize: bool = False,
    maximize: bool = False,
    examples: int | Sequence[int] | None = None,
    ignore: Iterable[str] = (),
    sites: Mapping[str, str | None] | None = None,
    study: str | None = None,
    storage: str | None = None,
    ablate: Mapping[str, Any] | None = None,
) -> Report:
    """Analyse run folders or the results of other tools. The first source is the main one.

    Args:
        sources: Run folders, CSV files, DataFrames, `cv_results_`, Ray Tune's folders, Optuna
            studies, or Optuna's files and URLs. Further ones are compared with the first.
        out: The folder for the reports. Without it, only a single run's are written, to its folder.
        metric: The column of a table that holds the score.
        minimize: Whether a table's lower scores are better, whatever their name says.
        maximize: Whether its higher scores are.
        examples: The evaluation examples behind a table's accuracies: one number, or one for each.
        ignore: Columns of a table that are no settings.
        sites: Maps columns or parameters that hold rates to the names of their sites. None keeps
            the column's name.
        study: Which study to read from an Optuna storage that holds several.
        storage: A run's storage, if that needs a password.
        ablate: Maps a table's settings to decide on to their control values, the ones that mean
            doing without. Each gets a verdict.

    Example:
        print(dropscout.report("results.csv", examples=9824).recommendation.verdict)
    """
    from dropscout.analysis.findings import analyse
    from dropscout.dashboards.formats import Report, export, with_follow_up

    if not sources:
        raise InputError("report: give a run folder or a table")
    if minimize and maximize:
        raise InputError("give --minimize or --maximize, not both")
    if study is not None and not any(map(_is_storage, sources)):
        raise InputError("--study is for an Optuna storage: a SQLite file, a journal or a URL")
    ignore = [ignore] if isinstance(ignore, str) else list(ignore)
    folders = [Path(source) for source in sources if _is_run(source)]
    given = {"metric": metric, "minimize": minimize, "maximize": maximize, "examples": examples}
    for option, value in (given | {"ignore": ignore, "rate": sites, "ablate": ablate}).items():
        if value and len(folders) == len(sources):
            raise InputError(f"--{option} is for tables; a run folder has its own settings")
    sizes = _each_tables_examples(examples, len(sources) - len(folders))
    tables = [
        _table(
            source,
            storage,
            study,
            metric=metric,
            maximize=maximize if maximize or minimize else None,
            examples=None if _is_run(source) else next(sizes),
            ignore=ignore,
            sites=sites,
            ablate=ablate,
        )
        for source in sources
    ]
    analysis = analyse(tables)
    if out is None and len(folders) == len(sources) == 1:
        out = folders[0]
    if out is not None:
        analysis = with_follow_up(analysis, Path(out))
        export(analysis, Path(out))
        if tables[0].record:
            write_atomically(Path(out) / "record.json", json.dumps(tables[0].record, indent=1))
    return Report(**vars(analysis))


def report_folder(sources: Sequence[str]) -> Path:
    """Where the command writes. Never named after a URL, which may hold a password."""
    if len(sources) == 1 and _is_run(sources[0]):
        return Path(sources[0])
    return Path(f"{'optuna' if _is_url(sources[0]) else Path(sources[0]).resolve().stem}-report")


def _is_url(source: object) -> bool:
    """Also what was meant as one, so that its password is not echoed as a missing file's name."""
    text = source if isinstance(source, str) else ""
    return bool(_CONNECTION.search(text)) and not Path(text).exists()


def _is_run(source: object) -> TypeGuard[PathLike]:
    from dropscout.analysis.reading import is_tune_folder

    if not isinstance(source, str | os.PathLike):
        return False
    return Path(source).is_dir() and not is_tune_folder(Path(source))


def _is_storage(source: object) -> bool:
    if _is_url(source):
        return True
    if not isinstance(source, str | os.PathLike) or not Path(source).is_file():
        return False
    with Path(source).open("rb") as file:
        return file.read(16).startswith(_OPTUNA_FILES)


def _each_tables_examples(
    examples: int | Sequence[int] | None, tables: int
) -> Iterator[int | None]:
    given = list(examples) if isinstance(examples, Sequence) else [examples]
    if len(given) not in (1, tables):
        raise InputError(f"--examples: give one number, or one for each table ({tables})")
    return itertools.cycle(given)


def _table(source: Any, storage: str | None, study: str | None, **options: Any) -> TrialTable:
    import pandas as pd

    from dropscout.analysis.reading import read_table

    if _is_run(source):
        from dropscout.search.record import Store, trial_table

        return replace(trial_table(Store.existing(Path(source), storage)), source=Path(source))
    if hasattr(source, "get_trials") or _is_storage(source):
        from dropscout.search.record import ForeignStudy

        if hasattr(source, "get_trials"):
            found = ForeignStudy.of(source)
        else:
            found = ForeignStudy.stored(source if _is_url(source) else Path(source), study)
        return read_table(found.frame, directions=found.directions, name=found.name, **options)
    if isinstance(source, str | os.PathLike):
        return read_table(Path(source), **options)
    if not isinstance(source, pd.DataFrame | Mapping):
        raise InputError(f"report: cannot read a {type(source).__name__}; give it as a DataFrame")
    return read_table(pd.DataFrame(source), **options)
