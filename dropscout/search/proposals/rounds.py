"""Confirmation in rounds, which ends as soon as the report would give a verdict."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from dropscout.analysis.statistics import Rows, is_decided
from dropscout.analysis.table import TrialTable
from dropscout.search.proposals.history import History
from dropscout.search.proposals.scope import Scope
from dropscout.search.record import structured_cells, training_row
from dropscout.spaces.configuration import Configuration

FIRST_ROUND = 5
GROWTH = 1.4


def round_end(seeds: int, finalists: int, workers: int) -> int:
    """The first count from `seeds` on at which a round ends. A round fills all workers."""
    step = math.ceil(workers / finalists)
    end = math.ceil(FIRST_ROUND / step) * step
    while end < seeds:
        end = math.ceil(GROWTH * end / step) * step
    return end


def has_verdict(scope: Scope, history: History, finalists: Sequence[Configuration]) -> bool:
    """At the strict standard of an interim look."""
    trainings = [t for t in history.confirmations if t.configuration in finalists]
    sites, keys = scope.space.dropout.used_sites(), tuple(scope.space.params)
    rows = [training_row(t, sites, sites, keys) | {"reserved": t.reserved} for t in trainings]
    table = TrialTable(
        "confirmation",
        pd.DataFrame(rows)
        .astype({"validation": float, "reserved": float})
        .assign(look=history.look),
        keys,
        metric=scope.metric.name,
        maximize=scope.metric.maximize,
        margin=scope.given_margin,
        example_scores={
            "reserved": {t.number: t.examples.array() for t in trainings if t.examples}
        },
        stopping="interim",
        ablated=scope.space.ablated,
        structured=structured_cells(trainings, keys),
        fold_scores={t.number: np.array(t.folds) for t in trainings if t.folds},
    )
    return is_decided(Rows(table))
