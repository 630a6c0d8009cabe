"""A stored study as the trial table and the record that reports are made from."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dropscout.analysis.table import TrialTable
from dropscout.errors import InputError
from dropscout.search.record.schema import Header, Json, StoredOutcome
from dropscout.search.record.store import Store
from dropscout.search.record.training import Training
from dropscout.spaces.columns import KIND_PREFIX, OTHER_PREFIX, RATE_PREFIX, SCORES
from dropscout.spaces.configuration import Configuration, Scalar
from dropscout.spaces.factors import read_factors
from dropscout.spaces.labels import site_labels
from dropscout.spaces.values import Value, cell

Finished = Sequence[tuple[Training, StoredOutcome]]


def trial_table(store: Store) -> TrialTable:
    trainings, outcomes = store.read()
    finished = [(trainings[number], outcome) for number, outcome in outcomes.items()]
    if not finished:
        raise InputError(f"{store.location.folder} has no finished training yet")
    finalists = set(map(store.completed, store.header.finalists))
    table = tabulate(store.location.folder.resolve().name, store.header, finished, finalists)
    return replace(table, record=_record(store, finished))


def tabulate(
    name: str, header: Header, finished: Finished, finalists: Collection[Configuration]
) -> TrialTable:
    data = header.data
    scores = {
        split: {
            training.number: outcome.examples[split].array()
            for training, outcome in finished
            if split in outcome.examples
        }
        for split in SCORES
    }
    scores = {split: by_trial for split, by_trial in scores.items() if _paired(by_trial)}
    points = [{"trial": t.number, **vars(point)} for t, _ in finished for point in t.curve]
    unfinished = () if header.finished else ("The study has not finished; this may change.",)
    return TrialTable(
        name=name,
        frame=_frame(header, finished),
        params=tuple(header.keys),
        metric=header.metric.name,
        maximize=header.metric.maximize,
        margin=header.study.get("search", {}).get("margin"),
        adaptive=header.adaptive,
        stopping=header.stopping,
        ablated=read_factors(header.effective.get("ablation", {})),
        structured=structured_cells([training for training, _ in finished], header.keys),
        examples={split: len(next(iter(by_trial.values()))) for split, by_trial in scores.items()},
        example_scores=scores,
        fold_scores=_paired({t.number: np.array(o.folds) for t, o in finished if o.folds}),
        curves=pd.DataFrame(points).apply(pd.to_numeric) if points else None,
        majority=data.majority if data else None,
        original=header.original,
        original_kinds=header.original_kinds,
        finalists=tuple(
            t.number for t, _ in finished if t.stage == "confirm" and t.configuration in finalists
        ),
        notices=(
            *unfinished,
            *(data.notices if data else ()),
            *header.model.get("notices", ()),
            *sorted({o.as_run["fallback"] for _, o in finished if "fallback" in o.as_run}),
        ),
        study=header.study,
        command=header.command,
    )


def training_row(
    training: Training, sites: Sequence[str], with_kinds: Collection[str], keys: Sequence[str]
) -> dict[str, Any]:
    configuration, dropout = training.configuration, training.configuration.dropout
    params = configuration.params
    row: dict[str, Any] = {"trial": training.number, "stage": training.stage}
    row |= {"state": training.state, "seed": training.seed}
    row |= {RATE_PREFIX + site: dropout.get(site, 0.0) for site in sites}
    row |= {
        KIND_PREFIX + site: configuration.kind(site) if site in dropout else ""
        for site in sites
        if site in with_kinds
    }
    return (
        row
        | {key: cell(params[key]) if key in params else None for key in keys}
        | {"validation": training.validation}
    )


def structured_cells(
    trainings: Sequence[Training], keys: Sequence[str]
) -> dict[str, dict[Scalar, Value]]:
    found: dict[str, dict[Scalar, Value]] = {}
    for params in (training.configuration.params for training in trainings):
        for key in keys:
            if not isinstance(value := params.get(key, ""), Scalar):
                found.setdefault(key, {})[cell(value)] = value
    return found


def _frame(header: Header, finished: Finished) -> pd.DataFrame:
    with_kinds = {site for training, _ in finished for site in training.configuration.kinds}
    rows = []
    for training, outcome in finished:
        row = training_row(training, header.sites, with_kinds, header.keys)
        if header.data and row.get("train_size") == 0:
            row["train_size"] = header.data.splits["train"].examples
        row |= {split: outcome.scores.get(split) for split in SCORES}
        row |= {OTHER_PREFIX + name: value for name, value in outcome.metrics.items()}
        row |= {"best_step": outcome.best_step, "seconds": training.seconds}
        row |= {"pack": outcome.shared_with[0], "look": training.look}
        row["error"] = (outcome.error or "").partition("\n")[0]
        rows.append(row)
    frame = pd.DataFrame(rows).astype({**dict.fromkeys(SCORES, float), "best_step": "Int64"})
    return frame if frame["reserved"].notna().any() else frame.drop(columns="reserved")


def _paired(by_trial: dict[int, NDArray[Any]]) -> dict[int, NDArray[Any]]:
    """Empty if the trainings were not all scored on as many examples or folds."""
    return by_trial if len(set(map(len, by_trial.values()))) == 1 else {}


def _record(store: Store, finished: Finished) -> Json:
    header = store.header
    environments: list[Json] = []
    trainings = []
    for training, outcome in finished:
        environment = outcome.setup
        if environment not in environments:
            environments.append(environment)
        trainings.append(
            {
                "trial": training.number,
                **{key: getattr(training, key) for key in ("stage", "state", "seed", "seconds")},
                **asdict(training.configuration),
                **{
                    key: getattr(outcome, key)
                    for key in ("scores", "best_step", "as_run", "error", "resumed")
                },
                **({"folds": list(outcome.folds)} if outcome.folds else {}),
                **({"metrics": dict(outcome.metrics)} if outcome.metrics else {}),
                "pack": list(outcome.shared_with),
                "environment": environments.index(environment),
            }
        )
    settings = [training.configuration.params for training, _ in finished]
    constant = {k: v for k, v in settings[0].items() if all(s.get(k) == v for s in settings)}
    space = header.effective.get("space", {})
    varied = {
        key: space.get(key) or sorted({cell(params.get(key)) for params in settings}, key=str)
        for key in dict.fromkeys(key for params in settings for key in params)
        if key not in constant
    }
    dropout = dict(header.effective.get("dropout", {}))
    found = (outcome.labels for _, outcome in finished)
    dropout["labels"] = site_labels(dropout.get("labels", {}), found)
    return {
        "format": header.format,
        "settings": {**header.effective, "dropout": dropout, "space": varied | constant},
        "model": header.model,
        "data": header.as_json()["data"],
        "seeds": {
            stage: sorted({t.seed for t, _ in finished if t.stage == stage})
            for stage in ("explore", "confirm")
        },
        "environment": environments[-1],
        "environments": environments,
        "compute": {
            "trainings": dict(Counter(training.state for training, _ in finished)),
            "training_seconds": round(sum(training.seconds for training, _ in finished), 1),
            "wall_seconds": round(store.heartbeat.seconds, 1),
        },
        "trainings": trainings,
    }
