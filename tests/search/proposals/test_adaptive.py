import dataclasses
import math
import random
import statistics
from collections import Counter

import optuna
import pytest

from benchmarks.problems import load_problem
from benchmarks.regret import simulated
from benchmarks.simulation import make_planner, simulate
from dropscout.errors import InputError
from dropscout.spaces.catalogue import Site
from dropscout.training.protocol import Metric
from tests.search.proposals.studies import LISTS, RANGE, explored, loss, packs, planner, run

SAMPLERS = ["auto", "tpe", "random", "qmc"]
SITES = [Site(name, kinds=("standard", "locked"), rate=0.15 * (name == "b")) for name in "abc"]
DROPOUT_TABLES = [
    {"kinds": ["standard", "locked"]},
    {"per_site": True, "rates": {"low": 0, "high": 0.6}},
    {"placements": [["a"], ["a", "c"], {"a": 0.25, "b": 0.05}], "per_site": True},
    {"placements": [{"a": 0.25}], "others": "off"},
    {"placements": [[]], "others": "off"},
]


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("dropout", DROPOUT_TABLES)
def test_every_sampler_spends_the_budget_in_every_form_of_space(sampler, dropout):
    space = {**RANGE, "hidden_size": {"low": 8, "high": 64}, "activation": ["relu", "tanh", "gelu"]}
    _, trainings = run(
        space, dropout, sites=SITES, sampler=sampler, budget=26, confirm_seeds=2, packs=2
    )
    assert 24 <= len(trainings) <= 26
    configurations = [t.configuration for t in trainings]
    assert {"b": 0.15} in [c.dropout for c in configurations]
    assert any(c.kinds for c in configurations) == ("kinds" in dropout)
    assert all(type(c.params["hidden_size"]) is int for c in configurations)
    rates = [c.params["learning_rate"] for c in configurations]
    assert all(1e-4 <= rate <= 0.1 and rate == float(f"{rate:.3g}") for rate in rates)


@pytest.mark.parametrize("sampler", ["auto", "tpe", "qmc"])
@pytest.mark.parametrize("per_site", [False, True])
def test_thirty_sites_are_searchable(sampler, per_site):
    sites = [f"s{index}" for index in range(30)]
    _, trainings = run(
        {}, {"per_site": per_site}, sites=sites, sampler=sampler, budget=24, confirm_seeds=0
    )
    assert len({frozenset(t.configuration.dropout) for t in trainings}) > 15


@pytest.mark.parametrize("sampler", ["tpe", "random", "qmc"])
def test_a_named_sampler_stops_when_the_space_is_exhausted(sampler):
    space = {"layers": {"low": 1, "high": 3}}
    study, trainings = run(space, {"rates": [0.3]}, sampler=sampler, confirm_seeds=0, packs=4)
    assert len({t.configuration for t in explored(trainings)}) == 24
    assert study.total([]) == len(trainings)
    assert "exhausted" in study.ending(trainings)


def test_a_range_that_rounding_exhausts_is_sampled_more_finely():
    space = {"x": {"low": 1.0, "high": 2.0}}
    _, trainings = run(space, {"placements": [[]]}, sampler="random", budget=150, confirm_seeds=0)
    assert len(trainings) == 150


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_the_baseline_gets_a_fifth_of_exploration_even_when_it_loses(sampler):
    _, trainings = run(sampler=sampler, budget=60)
    configurations = {t.configuration for t in trainings}
    assert sum(not c.dropout for c in configurations) >= len(configurations) / 5


def test_dropout_keeps_its_share_when_the_baseline_wins():
    _, trainings = run(budget=60, objective=lambda c, seed: loss(c, seed) + bool(c.dropout))
    configurations = {t.configuration for t in trainings}
    assert sum(bool(c.dropout) for c in configurations) >= len(configurations) / 4


@pytest.mark.parametrize("sampler", ["auto", "tpe"])
def test_baseline_first_samples_placements_at_each_tuned_baseline(sampler):
    space = {**RANGE, "hidden_size": [50, 100]}
    _, trainings = run(space, sampler=sampler, budget=40, confirm_seeds=0, baseline_first=True)
    assert len(trainings) == 40
    for size in (50, 100):
        cell = [t for t in trainings if t.configuration.params["hidden_size"] == size]
        winner = min(cell[:8], key=lambda t: t.validation).configuration
        assert not any(t.configuration.dropout for t in cell[:8])
        assert len(cell) == 20
        assert all(
            t.configuration.dropout and t.configuration.params == winner.params for t in cell[8:]
        )


@pytest.mark.parametrize(("sampler", "size"), [("random", 8), ("qmc", 8), ("tpe", 3), ("auto", 3)])
def test_packs_are_filled_with_members_of_one_shape(sampler, size):
    _, trainings = run(LISTS | RANGE, sampler=sampler, budget=72, confirm_seeds=0, packs=8)
    assert statistics.mode(len(pack) for pack in packs(trainings)) == size
    assert {t.configuration.params["hidden_size"] for t in trainings} == {50, 100}


@pytest.mark.parametrize(
    ("scale", "maximize"),
    [
        (lambda x: x * 1e-9, False),
        (lambda x: x - 1e6, False),
        (lambda x: 1 / x, True),
        (lambda x: x**200, False),
    ],
)
def test_auto_finds_the_best_on_any_scale(scale, maximize):
    study = make_planner("abc", RANGE, {}, {"budget": 56}, metric=Metric("score", maximize))
    trainings = simulate(study, lambda c, seed: scale(loss(c, seed)))
    best = study.finalists(trainings)[1]
    assert set(best.dropout) == {"a"}
    assert loss(best, 0) < 1.03


@pytest.mark.parametrize("sampler", ["auto", "tpe"])
@pytest.mark.parametrize("state", ["failed", "pruned"])
def test_samplers_learn_to_avoid_what_fails_or_is_pruned(sampler, state):
    _, first = run(sampler="random", budget=30, confirm_seeds=0)
    record = [
        dataclasses.replace(t, state=state, validation=None if state == "failed" else 3.0)
        if t.configuration.params["learning_rate"] < 3e-3
        else t
        for t in first
    ]
    _, trainings = run(
        sampler=sampler, budget=36, confirm_seeds=0, record=record, objective=lambda *_: 1.2
    )
    assert statistics.median(t.configuration.params["learning_rate"] for t in trainings[30:]) > 3e-3


def test_the_race_gives_more_seeds_to_contenders_only():
    def objective(configuration, seed):
        return loss(configuration, 0) + 10 * (loss(configuration, seed) - loss(configuration, 0))

    _, trainings = run(LISTS, objective=objective)
    seeds = Counter(t.configuration for t in explored(trainings))
    assert len({t.seed for t in explored(trainings)}) >= 8
    assert {c.params["learning_rate"] for c, count in seeds.items() if count > 2} == {1e-3}


def test_without_confirmation_there_is_one_seed():
    _, trainings = run(LISTS, budget=30, confirm_seeds=0)
    assert [t.seed for t in trainings] == [0] * 30


def test_many_sites_are_screened_together_before_the_best_are_refined():
    def objective(configuration, seed):
        dropout = configuration.dropout
        noise = random.Random(f"{configuration.key}{seed}").gauss(0, 0.003)
        return 1 - 0.05 * ("s7" in dropout) + 0.004 * len(dropout) + noise

    sites = [f"s{index}" for index in range(12)]
    study, trainings = run({}, sites=sites, budget=70, objective=objective)
    screened = [t.configuration.dropout for t in trainings[:22]]
    assert all(sum(site in dropout for dropout in screened) >= 6 for site in sites)
    leader = study.finalists(trainings)[1]
    assert "s7" in leader.dropout
    assert len(leader.dropout) <= 3


def test_gp_copes_with_failures_and_huge_losses():
    def objective(configuration, seed):
        return math.nan if "c" in configuration.dropout else loss(configuration, seed) ** 100

    _, trainings = run(sampler="gp", budget=14, confirm_seeds=0, objective=objective)
    assert len(trainings) == 14


def test_any_optuna_sampler_is_asked_and_told():
    class Lowest(optuna.samplers.RandomSampler):
        def sample_independent(self, study, trial, name, distribution):
            told.update(t.value for t in study.trials)
            draw = super().sample_independent(study, trial, name, distribution)
            return draw / 3 if name == "learning_rate" else draw

    told = set()
    _, trainings = run(sampler=Lowest(seed=0), budget=12, confirm_seeds=0)
    assert all(t.configuration.params["learning_rate"] <= 1e-3 for t in trainings)
    assert {t.validation for t in trainings[:8]} <= told


def test_optunas_grid_samplers_are_refused():
    with pytest.raises(InputError, match='use sampler = "grid"'):
        planner(sampler=optuna.samplers.GridSampler({"x": [1]}))


def test_auto_recommends_a_configuration_near_the_best_of_a_real_table(real_data):
    table = load_problem("protein", real_data, 0)
    picks = [simulated(table, {"budget": 100, "seed": seed}, 16) for seed in range(3)]
    assert statistics.median(table.regret(pick.dropout, pick.params) for pick in picks) < 0.01
