"""Tables with a column for each repeat, and tables of folds."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from dropscout.analysis.reading.layouts import FOLDS_NOTE
from dropscout.analysis.table import TrialTable
from dropscout.spaces.columns import SITE_PREFIXES
from dropscout.spaces.direction import words

UNNAMED = "result"
"""The score of columns such as `run1`, which do not say what they hold."""
_NUMBERED = re.compile(r"\b(run|rep|repeat|trial|seed|fold|split) ?(\d+)\b")


def repeat_columns(names: Sequence[str]) -> dict[str, list[str]]:
    """Score -> its columns, as `val_acc` -> `val_acc_seed1`, `val_acc_seed2`."""
    groups: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for name in names:
        if found := _NUMBERED.search(words(name)):
            score = "_".join(_NUMBERED.sub("", words(name)).split()) or UNNAMED
            groups[score].append((found[2], name))
    # `fold1_acc` beside `acc_fold1` is another score, and no further repeat.
    return {
        score: [name for _, name in group]
        for score, group in groups.items()
        if len(group) == len(dict(group)) > 1
    }


def stacked(frame: pd.DataFrame, score: str, repeats: pd.DataFrame) -> pd.DataFrame:
    """A row for each filled cell of `repeats`. Only columns that name seeds pair their rows."""
    parts = []
    for name in repeats.columns:
        kind, number = _NUMBERED.findall(words(name))[0]
        marks = {"seed": {"seed": number}, "fold": {"fold": number}, "split": {"fold": number}}
        parts.append(frame.assign(**{score: repeats[name]}, **marks.get(kind, {})))
    return pd.concat(parts).dropna(subset=score).reset_index(drop=True)


def folds_averaged(table: TrialTable) -> TrialTable:
    """A `fold` column is no setting to tune, and its rows are no independent repeats."""
    fold = next((name for name in table.params if words(name) in ("fold", "cv fold")), None)
    if fold is None:
        return table
    frame, params = table.frame, tuple(name for name in table.params if name != fold)
    keys = [name for name in frame.columns if name.startswith(SITE_PREFIXES) or name == "seed"]
    same = frame.groupby([*keys, *params] or pd.Series(0, frame.index), dropna=False, sort=False)
    # The mean of the folds that happen to have finished is not comparable with the others.
    whole = same[table.column].transform("count") >= frame[fold].nunique()
    means = same[table.column].transform("mean").where(whole)
    frame = frame.assign(**{table.column: means})[same.cumcount() == 0].drop(columns=fold)
    return replace(table, frame=frame, params=params, notices=(*table.notices, FOLDS_NOTE))
