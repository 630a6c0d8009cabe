import math
import random

import optuna
import pytest

from benchmarks.pruning import pick, read_curves, replay
from dropscout import Study
from dropscout.search.proposals.pruning import Pruner, should_prune
from dropscout.search.record.training import Training
from dropscout.spaces.configuration import Configuration
from dropscout.training.protocol import Evaluation

EPOCHS = range(1, 21)
QUICK = [0.8 - 0.4 * 0.5**epoch for epoch in EPOCHS]
STALLED = [min(0.4 + 0.05 * epoch, 0.55) for epoch in EPOCHS]


def training(scores, number=99, state="running", rate=0.3, sign=1, steps=None, **params):
    curve = tuple(
        Evaluation(epoch * (steps or 1), sign * score, None if steps else epoch)
        for epoch, score in enumerate(scores, 1)
    )
    best = None if state == "running" else sign * max(scores)
    configuration = Configuration({"a": rate}, params)
    return Training(number, configuration, 0, "explore", 1, number, state, best, curve)


def stopped_at(scores, pruner="safe", peers=6, sign=1, steps=None, rate=0.3, **params):
    others = [training(QUICK, n, "complete", sign=sign, steps=steps) for n in range(peers)]
    for epoch in EPOCHS:
        so_far = training(scores[:epoch], rate=rate, sign=sign, steps=steps, **params)
        if should_prune(pruner, so_far, others, maximize=sign > 0, epochs=None if steps else 20):
            return epoch
    return None


@pytest.mark.parametrize("form", [{}, {"sign": -1e6}, {"steps": 500}])
def test_a_training_far_behind_and_flat_stops_early(form):
    assert stopped_at(STALLED, **form) <= 8


@pytest.mark.parametrize(
    "pruner", [optuna.pruners.MedianPruner(), optuna.pruners.SuccessiveHalvingPruner()]
)
@pytest.mark.parametrize(
    ("scores", "rate", "stops"), [(STALLED, 0.3, True), (QUICK, 0.3, False), (STALLED, 0, False)]
)
def test_an_optuna_pruner_compares_a_training_with_its_like(pruner, scores, rate, stops):
    ours = Pruner(Study(model={"objective": print}, search={"pruner": pruner}), maximize=True)
    others = [training(QUICK, number, "complete") for number in range(6)]
    curves = (training(scores[:epoch], rate=rate) for epoch in EPOCHS)
    assert any(ours.should_prune(so_far, [*others, so_far]) for so_far in curves) == stops


def test_a_training_that_never_learns_stops_halfway():
    assert stopped_at([0.33] * 20) == 10


@pytest.mark.parametrize(
    "scores",
    [
        [0.35 + 0.024 * epoch for epoch in EPOCHS],
        [0.33 + 0.5 / (1 + math.exp(10 - epoch)) for epoch in EPOCHS],
    ],
)
def test_safe_spares_the_slow_starters_that_other_pruners_stop(scores):
    assert max(scores) > max(QUICK)
    assert stopped_at(scores) is None
    assert stopped_at(scores, "median") == 5
    assert stopped_at(scores, "halving") == 1


@pytest.mark.parametrize("pruner", ["safe", "median", "halving"])
def test_a_leader_is_never_stopped(pruner):
    assert stopped_at([score + 0.01 for score in QUICK], pruner) is None


def test_divergence_stops_a_training_without_any_peer():
    assert stopped_at([0.5, 0.6, math.nan], peers=0) == 3


@pytest.mark.parametrize(
    "reason", [{"pruner": "none"}, {"peers": 3}, {"rate": 0}, {"train_size": 100}]
)
def test_nothing_is_stopped_without_a_fair_comparison(reason):
    assert stopped_at(STALLED, **reason) is None


def test_safe_keeps_the_winner_of_real_curves_and_saves_epochs(real_data):
    trainings = read_curves(real_data / "tables" / "snli8k_curves.csv")
    winner = Configuration({"embedding": 0.3}, {})
    for order in range(20):
        record = replay("safe", random.Random(order).sample(trainings, len(trainings)))
        assert pick(record) == winner
        assert all(t.state == "complete" for t in record if t.configuration == winner)
        assert any(t.state == "pruned" for t in record)
