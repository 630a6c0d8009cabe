import math
from dataclasses import replace
from statistics import fmean

import numpy as np
import optuna
import pytest

from benchmarks.pruning import load, measure, order, replay
from dropscout import Study
from dropscout.analysis.forecast import Curve
from dropscout.search.proposals.pruning import Pruner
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


def pruner_of(name="safe", maximize=True, **training):
    study = Study(model={"objective": print}, training=training, search={"pruner": name})
    return Pruner(study, maximize)


def completed(scores, count=6, rate=0.1, first=0, **options):
    return [training(scores, first + n, "complete", rate, **options) for n in range(count)]


def stopped_at(scores, pruner="safe", peers=6, sign=1, steps=None, rate=0.3, **params):
    """`peers` are trainings, or a number of quick ones."""
    if isinstance(peers, int):
        peers = completed(QUICK, peers, sign=sign, steps=steps)
    ours = pruner_of(pruner, sign > 0, epochs=20)
    for epoch in range(1, len(scores) + 1):
        so_far = training(scores[:epoch], rate=rate, sign=sign, steps=steps, **params)
        if ours.should_prune(so_far, [*peers, so_far]):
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
    ours = pruner_of(pruner)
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
    "reason",
    [{"pruner": "none"}, {"peers": 2}, {"peers": 3, "steps": 9}, {"rate": 0}, {"train_size": 100}],
)
def test_nothing_is_stopped_without_a_fair_comparison(reason):
    assert stopped_at(STALLED, **reason) is None


def test_a_contender_is_not_stopped_on_its_plateau_or_on_an_unlucky_seed():
    assert stopped_at([0.81] * 20) is None
    assert stopped_at(STALLED, rate=0.1) is None


@pytest.mark.parametrize(("baseline", "stops"), [(0.5, False), (0.8, True)])
def test_a_training_without_dropout_has_to_beat_only_its_like(baseline, stops):
    peers = completed(QUICK) + completed([baseline] * 20, 3, rate=0, first=6, width=2)
    assert bool(stopped_at(STALLED, peers=peers, rate=0)) == stops


def test_a_training_without_dropout_goes_on_wherever_one_with_dropout_would():
    peers = completed(QUICK, 3, rate=0, width=2)
    peers += [training([0.5] * 20, n, "complete", width=n) for n in range(3, 20)]
    assert stopped_at(STALLED, peers=peers) is None
    assert stopped_at(STALLED, peers=peers, rate=0) is None


def test_a_jump_that_the_others_made_is_waited_for():
    def cut_at_15(before, after):
        return [min(0.4 + 0.1 * epoch, before) if epoch < 15 else after for epoch in EPOCHS]

    peers = completed(cut_at_15(0.75, 0.8))
    assert stopped_at(cut_at_15(0.75, 0.802), peers=peers) is None
    assert stopped_at(cut_at_15(0.75, 0.755), peers=peers) >= 15
    assert stopped_at(cut_at_15(0.55, 0.6), peers=peers) <= 10


def test_a_peak_that_an_objective_did_not_return_sets_no_bar():
    overfitted = [replace(peer, validation=0.5) for peer in completed(QUICK)]
    assert stopped_at(STALLED, peers=overfitted) is None


def test_steps_of_other_batch_sizes_do_not_mislead():
    slow = [0.33 + 0.5 / (1 + math.exp(10 - epoch)) for epoch in EPOCHS]
    assert stopped_at(slow, peers=completed(QUICK, steps=100), steps=800) is None
    assert stopped_at(STALLED, peers=completed(QUICK, steps=800), steps=100) <= 8


def test_nothing_is_stopped_past_the_point_where_all_others_ran_out_of_patience():
    assert stopped_at([0.33] * 20, peers=completed(QUICK[:8])) is None


def test_a_long_curve_is_seldom_read(monkeypatch):
    scores = (0.8 - 0.4 * np.exp(-np.arange(20_000) / 1000)).tolist()
    peers = completed(scores, 4, steps=1)
    leader = training([score + 0.01 for score in scores], steps=1)
    reads, read = [], Curve.of
    monkeypatch.setattr(Curve, "of", lambda *given: reads.append(1) or read(*given))
    pruner = pruner_of()
    for length in range(10_000, 12_000):
        assert not pruner.should_prune(replace(leader, curve=leader.curve[:length]), peers)
    assert len(reads) < 12


def replayed(runs, orders):
    results = [measure(o, replay("safe", o)) for o in (order(runs, n) for n in range(orders))]
    return [
        fmean(result[key] for result in results) for key in ("epochs saved", "picks the winner")
    ]


@pytest.mark.parametrize("source", ["snli", "snli singly"])
def test_safe_keeps_the_winner_of_real_curves_and_saves_epochs(real_data, monkeypatch, source):
    monkeypatch.setenv("DROPSCOUT_TEST_DATA", str(real_data))
    saved, kept = replayed(load(source), 20)
    assert saved > 0.18
    assert kept >= 0.9


@pytest.mark.parametrize("source", ["table", "step decay"])
def test_safe_keeps_the_winner_of_other_curves_and_saves_epochs(source):
    saved, kept = replayed(load(source, first_seed=5), 5)
    assert saved > 0.1
    assert kept >= 0.8


@pytest.mark.parametrize("name", ["safe", "median", "halving", optuna.pruners.MedianPruner()])
@pytest.mark.parametrize(("clip", "stops"), [(2.0, True), (None, False)])
def test_the_control_of_an_ablation_competes_with_its_like_only(name, clip, stops):
    tables = {"training": {"epochs": 20}, "search": {"pruner": name}, "ablation": {"clip": None}}
    ours = Pruner(Study(model={"objective": print}, **tables), maximize=True)
    others = completed(QUICK, rate=0, clip=1.0)
    curves = (training(STALLED[:epoch], rate=0, clip=clip) for epoch in EPOCHS)
    assert any(ours.should_prune(so_far, [*others, so_far]) for so_far in curves) == stops
