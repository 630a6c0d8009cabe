"""Small studies on simulated workers."""

import math
import random
from collections import Counter

from benchmarks.simulation import make_planner, simulate

RANGE = {"learning_rate": {"low": 1e-4, "high": 1e-1, "log": True}}
LISTS = {"learning_rate": [1e-3, 1e-2], "hidden_size": [50, 100]}


def loss(configuration, seed):
    """Lowest with dropout 0.3 at site a alone, and a learning rate of 1e-3."""
    dropout = configuration.dropout
    misplaced = (dropout.get("a", 0) - 0.3) ** 2 + 0.2 * sum(dropout.get(s, 0) for s in "bc")
    mistuned = 0.1 * (math.log10(configuration.params.get("learning_rate", 1e-3)) + 3) ** 2
    return 1 + misplaced + mistuned + random.Random(f"{configuration.key}{seed}").gauss(0, 0.003)


def by_hidden_size(configuration):
    return configuration.params.get("hidden_size", 0)


def planner(space=RANGE, dropout=None, *, sites="abc", packs=1, workers=2, **search):
    return make_planner(
        sites,
        space,
        dropout or {},
        search,
        workers=workers,
        pack_size=packs,
        pack_key=by_hidden_size,
    )


def run(*tables, record=(), objective=loss, **settings):
    """Runs a study to its end, and checks what must hold for every study."""
    first = planner(*tables, **settings)
    trainings = simulate(first, objective, record, workers=settings.get("workers", 2))
    assert len({(t.configuration, t.seed) for t in trainings}) == len(trainings)
    assert not {t.seed for t in explored(trainings)} & {t.seed for t in confirmed(trainings)}
    assert all(
        len({(t.seed, by_hidden_size(t.configuration)) for t in p}) == 1 for p in packs(trainings)
    )
    again = planner(*tables, **settings)
    assert again.propose(trainings, None) is None
    assert again.total(trainings) == len(trainings)
    assert again.finalists(trainings) == first.finalists(trainings)
    return again, trainings


def explored(trainings):
    return [t for t in trainings if t.stage == "explore"]


def confirmed(trainings):
    return [t for t in trainings if t.stage == "confirm"]


def confirmation_seeds(trainings):
    return Counter(t.configuration for t in confirmed(trainings))


def packs(trainings):
    grouped = {}
    for training in trainings:
        grouped.setdefault(training.pack, []).append(training)
    return list(grouped.values())
