"""What each column of a table is: a rate, the metric, a setting, or a mere label."""

import re
from collections.abc import Sequence

import pandas as pd

from dropscout.errors import InputError, unknown_name
from dropscout.spaces.columns import (
    BOOKKEEPING,
    RATE_PREFIX,
    SCORES,
    SITE_PREFIXES,
    is_own_column,
)

_SPLITS = "val|valid|validation|dev|eval|test|train|training|best|final|mean|top"
_LOWER = "loss|error|err|mse|rmse|mae|perplexity|ppl|wer|cer|nll"
_HIGHER = "accuracy|acc|f1|auc|auroc|bleu|rouge|precision|recall|mcc|r2|score|value|reward|metric"
_OUTCOME = re.compile(
    rf"(\w+ )*({_LOWER}|{_HIGHER})( ({_SPLITS}|std|sd|pct|percent|\d+))*|val|dev|train"
)
_LABEL = re.compile(
    r"|unnamed \d+|(run|trial|job|experiment|exp|row)( (id|name|number|no))?|id|index|number|no"
    r"|name|label|notes?|comments?|remarks?|description|rep|repeat|repetition|replicate"
    r"|date|timestamp|datetime \w+|(\w+ )?(time|duration|runtime)( s|ms)?|best epoch|std|sd"
)


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", name.lower()))


def canonical(name: str) -> str:
    """Our own columns in any letter case. A site keeps its case unless the prefix lost its own."""
    lower = name.lower()
    recased = lower.startswith(SITE_PREFIXES) and not name[0].islower()
    return lower if recased or lower in BOOKKEEPING else name


def find_column(name: str, columns: Sequence[str], option: str) -> str:
    matches = [c for c in columns if c == name] or [c for c in columns if c.lower() == name.lower()]
    if not matches:
        raise InputError(f"{option}: {unknown_name('column', name, columns)}")
    return matches[0]


def is_outcome(name: str, values: pd.Series) -> bool:
    """`loss` is an outcome when it holds numbers, and a setting when it names the loss."""
    numeric = values.astype(str).str.contains(r"^\W*\d").any()
    return bool(_OUTCOME.fullmatch(_words(name)) and numeric)


def is_accuracy(name: str) -> bool:
    return not {"accuracy", "acc"}.isdisjoint(_words(name).split())


def is_test(name: str) -> bool:
    return "test" in _words(name).split()


def is_training_twin(name: str, metric: str) -> bool:
    """Whether it holds the metric on the training examples, as `train_acc` does for `val_acc`."""
    own, theirs = ({*_words(column).split()} for column in (name, metric))
    return bool(own & {"train", "training"}) and own - {"train", "training"} <= theirs


def lower_is_better(name: str) -> bool:
    return bool(re.search(rf"\b({_LOWER})\b", _words(name)))


def metric_column(frame: pd.DataFrame, source: str) -> str:
    """The only likely metric. A test score is never chosen unasked."""
    if "validation" in frame:
        return "validation"
    # Beside a run's scores `error` is a message; in other tables it may be the score.
    others = [name for name in frame.columns if name == "error" or not is_own_column(name)]
    outcomes = [name for name in others if is_outcome(name, frame[name].head(1000))]
    likely = [name for name in outcomes if not is_test(name)]
    held_out = [name for name in likely if re.search(r"\b(val|dev|eval)", _words(name))]
    for candidates in (held_out, likely, [] if outcomes else others):
        if len(candidates) == 1:
            return candidates[0]
    choices = [name for name in frame.columns if name in (*(outcomes or others), *SCORES)]
    raise InputError(
        f"{source}: name the score with --metric; found {', '.join(choices) or 'none'}"
    )


def labels(frame: pd.DataFrame, candidates: Sequence[str]) -> list[str]:
    """Columns that name, count or describe rows, which as settings would make each row unique."""
    found = [
        name
        for name in candidates
        if _LABEL.fullmatch(_words(name))
        or is_outcome(name, frame[name].head(1000))
        or frame[name].isna().all()
    ]
    rates = [name for name in frame.columns if name.startswith(RATE_PREFIX)]
    for name in candidates:
        column = frame[name]
        if name in found or column.nunique() < 2:
            continue
        if _words(name) in ("model", "config", "configuration", "placement", "variant"):
            # A label if it only restates the other columns; `model = bert | gpt` does not.
            others = [*rates, *(other for other in candidates if other not in (name, *found))]
            if len(frame[others].drop_duplicates()) == len(
                frame[[*others, name]].drop_duplicates()
            ):
                found.append(name)
        elif not pd.api.types.is_numeric_dtype(column) and len(frame) > 4 and column.is_unique:
            found.append(name)
    return found
