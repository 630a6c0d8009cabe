"""What a column that is no rate holds: the score, a setting, or a logged value."""

import re
from collections.abc import Sequence

import pandas as pd

from dropscout.analysis.reading.layouts import unprefixed
from dropscout.analysis.reading.structured import spelt
from dropscout.errors import InputError, unknown_name
from dropscout.spaces.columns import RATE_PREFIX
from dropscout.spaces.direction import (
    higher_is_better,
    is_held_out,
    is_test_score,
    is_training_score,
    names_a_metric,
    words,
)

_UNNAMED_SCORE = re.compile(
    r"((best|final|mean|avg) )?(value|metric|objective|result|val|dev|train)|(\w+ )*std|sd"
)
_LABEL = re.compile(
    r"|unnamed \d+|(run|trial|job|experiment|exp|row)( (id|name|number|no))?|id|index|number|no"
    r"|name|label|notes?|comments?|remarks?|description|rep|repeat|repetition|replicate"
    r"|date|timestamp|datetime \w+|mean|avg|average|median"
)
_LOGGED = re.compile(
    r"(\w+ )*(time|duration|runtime|elapsed|seconds|minutes)( (s|ms|sec|secs|min|h|taken))?"
    r"|(\w+ )*(per (second|sec|epoch s)|throughput|flos)|((train|eval) )?grad norm"
    r"|(\w+ )*(best|stop|stopped|stopping|last|final|current|global|epoch|train) (epoch|step)"
    r"|(epochs|steps) (run|trained|completed)|(peak|gpu|max) (\w+ )?(mem|memory)( \w+)?"
)
_SEED = re.compile(r"((random|rng|manual|train|trainer|training|run) )?seed|(\w+ )?random state")
_ALSO_SETTINGS = ("precision", "cost", "kappa")
_MOST_LEVELS = 5


def find_column(name: str, columns: Sequence[str], option: str) -> str:
    """By its exact name, or else whatever its case, punctuation and tool's prefix."""
    matches = [column for column in columns if column == name] or [
        column for column in columns if _bare(column) == _bare(name)
    ]
    if not matches:
        raise InputError(f"{option}: {unknown_name('column', name, columns)}")
    if len(matches) > 1:
        raise InputError(f"{option}: {name} could be {' or '.join(matches)}")
    return matches[0]


def _bare(name: str) -> str:
    return words(unprefixed(name.lower()))


def seed_column(settings: Sequence[str]) -> str | None:
    found = [name for name in settings if _SEED.fullmatch(words(name))]
    return found[0] if len(found) == 1 else None


def is_outcome(name: str, values: pd.Series) -> bool:
    """`loss` is a setting when it names the loss, and so is `precision` when it is 16 or 32."""
    if not values.head(1000).astype(str).str.contains(r"^\W*\d").any():
        return False
    name, spaced = unprefixed(name), words(unprefixed(name))
    scored = higher_is_better(name) is not None or bool(_UNNAMED_SCORE.fullmatch(spaced))
    split = is_held_out(name) or is_test_score(name)
    split = split or (is_training_score(name) and names_a_metric(name))
    if scored and (split or (" " not in spaced and spaced not in _ALSO_SETTINGS)):
        return True
    return (scored or split) and not _on_a_grid(values)


def _on_a_grid(values: pd.Series) -> bool:
    return values.nunique() <= min(_MOST_LEVELS, values.count() / 2)


def is_accuracy(name: str) -> bool:
    return not {"accuracy", "acc"}.isdisjoint(words(name).split())


def is_training_twin(name: str, metric: str) -> bool:
    """Whether it holds the metric on the training examples, as `train_acc` does for `val_acc`."""
    own, theirs = ({*words(column).split()} for column in (name, metric))
    return is_training_score(name) and own - {"train", "training"} <= theirs


def score_column(source: str, outcomes: Sequence[str], others: Sequence[str]) -> str:
    """The only likely score. One on the training or the test examples is never chosen unasked."""
    fair = [
        name
        for name in outcomes or others
        if not is_test_score(name) and not is_training_score(name)
    ]
    held_out = [name for name in fair if is_held_out(name)]
    known = [name for name in held_out if higher_is_better(name) is not None]
    # Beside a test score, a bare `loss` is nearly always the training loss.
    if [_bare(name) for name in fair] == ["loss"] and any(map(is_test_score, outcomes)):
        fair = []
    if len(likely := known or held_out or fair) == 1:
        return likely[0]
    why = "" if likely else ", as none is a validation score"
    found = ", ".join(outcomes or others) or "none"
    raise InputError(f"{source}: name the score with --metric{why}; found {found}")


def logged(frame: pd.DataFrame, candidates: Sequence[str]) -> list[str]:
    """Columns that name rows or describe results, which as settings would make each row unique."""
    outcomes = [name for name in candidates if is_outcome(name, frame[name])]
    found = [
        name
        for name in candidates
        if name in outcomes
        or _LABEL.fullmatch(words(name))
        or _LOGGED.fullmatch(words(name))
        or any(is_training_twin(name, outcome) for outcome in outcomes)
        or frame[name].isna().all()
    ]
    rates = [name for name in frame.columns if name.startswith(RATE_PREFIX)]
    for name in candidates:
        column = frame[name]
        if name in found or column.nunique() < 2:
            continue
        if words(name) in ("model", "config", "configuration", "placement", "variant"):
            # A label if it only restates the other columns; `model = bert | gpt` does not.
            others = [*rates, *(other for other in candidates if other not in (name, *found))]
            if others and len(frame[others].drop_duplicates()) == len(
                frame[[*others, name]].drop_duplicates()
            ):
                found.append(name)
        elif names_rows(column):
            found.append(name)
    return found


def names_rows(values: pd.Series) -> bool:
    """As the name or the output folder of each run does."""
    if pd.api.types.is_numeric_dtype(values) or len(values) <= 4 or not values.is_unique:
        return False
    return 2 * sum(isinstance(spelt(value), str) for value in values) > len(values)


def measured(frame: pd.DataFrame, settings: Sequence[str]) -> list[str]:
    """Columns that change from one repeat to the next, whatever their names."""
    found = [
        name
        for name in settings
        if words(name) in ("epoch", "step") and (frame[name].value_counts() == 1).any()
    ]
    if "seed" not in frame or not frame.duplicated("seed", keep=False).all():
        return found
    noisy = [name for name in settings if frame[name].nunique() > len(frame) / 2]
    fixed = [name for name in frame.columns if name.startswith(RATE_PREFIX)]
    fixed += [name for name in settings if name not in (*noisy, *found)]
    # Only where the other columns already give each configuration once on each of its seeds.
    if not fixed or frame.duplicated([*fixed, "seed"]).any() or not frame.duplicated(fixed).any():
        return found
    repeats = frame.groupby(fixed, dropna=False, sort=False)
    varying = [name for name in noisy if repeats[name].nunique().max() > 1]
    return list(dict.fromkeys([*found, *varying]))
