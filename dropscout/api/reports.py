"""Analysing runs and tables."""

import itertools
import json
import os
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


def report(
    *sources: "PathLike | pd.DataFrame | optuna.Study",
    out: PathLike | None = None,
    metric: str | None = None,
    minimize: bool = False,
    examples: int | Sequence[int] | None = None,
    ignore: Iterable[str] = (),
    sites: Mapping[str, str] | None = None,
    storage: str | None = None,
) -> "Report":
    """Analyse run folders, CSV files, DataFrames or Optuna studies. The first is the main one.

    Args:
        sources: What to analyse. Further ones are compared with the first.
        out: The folder for the reports. Without it, only a single run's are written, to its folder.
        metric: The column of a table that holds the score.
        minimize: Whether a table's lower scores are better.
        examples: The evaluation examples behind a table's accuracies: one number, or one for each.
        ignore: Columns of a table that are no settings.
        sites: Maps the columns or parameters that hold rates to the names of their sites.
        storage: A run's storage, if that needs a password.

    Example:
        print(dropscout.report("results.csv", examples=9824).recommendation.verdict)
    """
    from dropscout.analysis.findings import analyse
    from dropscout.dashboards.formats import Report, export

    if not sources:
        raise InputError("report: give a run folder or a table")
    options: dict[str, Any] = {"metric": metric, "minimize": minimize, "examples": examples}
    options |= {"ignore": [ignore] if isinstance(ignore, str) else list(ignore), "sites": sites}
    folders = [Path(source) for source in sources if _is_folder(source)]
    if len(folders) == len(sources) and (given := [key for key in options if options[key]]):
        raise InputError(f"--{given[0]} is for tables; a run folder has its own settings")
    sizes = _each_tables_examples(examples, len(sources) - len(folders))
    tables = [
        _table(source, storage, options | {"examples": None if _is_folder(source) else next(sizes)})
        for source in sources
    ]
    analysis = analyse(tables)
    if out is None and len(folders) == len(sources) == 1:
        out = folders[0]
    if out is not None:
        export(analysis, Path(out))
        if tables[0].record:
            write_atomically(Path(out) / "record.json", json.dumps(tables[0].record, indent=1))
    return Report(**vars(analysis))


def _is_folder(source: object) -> TypeGuard[PathLike]:
    return isinstance(source, str | os.PathLike) and Path(source).is_dir()


def _each_tables_examples(
    examples: int | Sequence[int] | None, tables: int
) -> Iterator[int | None]:
    given = list(examples) if isinstance(examples, Sequence) else [examples]
    if len(given) not in (1, tables):
        raise InputError(f"--examples: give one number, or one for each table ({tables})")
    return itertools.cycle(given)


def _table(source: Any, storage: str | None, options: dict[str, Any]) -> "TrialTable":
    from dropscout.analysis.reading import read_table

    if _is_folder(source):
        from dropscout.search.record import Store, trial_table

        return trial_table(Store.existing(Path(source), storage))
    if hasattr(source, "get_trials"):
        from dropscout.search.record import optuna_frame

        frame, minimize = optuna_frame(source)
        options = options | {"metric": "value", "minimize": minimize}
        # A stored study does not say which sampler made it, and most are adaptive.
        return replace(read_table(frame, **options), name=source.study_name, adaptive=True)
    return read_table(Path(source) if isinstance(source, str | os.PathLike) else source, **options)
