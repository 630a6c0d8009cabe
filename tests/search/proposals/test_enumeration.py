import math

import pytest

from benchmarks.simulation import LOSS, make_planner, simulate
from dropscout.errors import InputError
from dropscout.search.proposals.planner import Planner
from dropscout.spaces.bilstm import BILSTM
from dropscout.spaces.space import resolve_space
from dropscout.spaces.study import Study
from tests.search.proposals.studies import (
    LISTS,
    RANGE,
    confirmed,
    explored,
    loss,
    packs,
    planner,
    run,
)

ONE_RATE = {"rates": [0.3]}


def contents(trainings):
    return [[(t.configuration, t.seed) for t in pack] for pack in packs(trainings)]


def test_a_space_that_fits_the_budget_is_run_once_and_called_exhausted():
    study, trainings = run({}, ONE_RATE, budget=18, confirm_seeds=5)
    assert not study.adaptive
    assert len({t.configuration for t in explored(trainings)}) == 8 < len(trainings) <= 18
    assert study.ending(trainings) == "The space is exhausted: 8 configurations explored."


def test_a_grid_runs_every_configuration_on_every_seed():
    study, trainings = run(LISTS, sampler="grid", seeds=2, seed=7, packs=8)
    assert len(explored(trainings)) == 4 * 36 * 2
    assert {t.seed for t in explored(trainings)} == {7, 8}
    assert study.total([]) == len(trainings) == 4 * 36 * 2 + 20


@pytest.mark.parametrize("baseline_first", [False, True])
def test_a_grid_has_the_same_packs_whatever_the_timing_and_restarts(baseline_first):
    settings = {"sampler": "grid", "packs": 8, "workers": 3, "baseline_first": baseline_first}
    _, undisturbed = run(LISTS, **settings)
    record = []
    for start in range(40):
        study = planner(LISTS, **settings)
        record = simulate(study, loss, record, workers=3, stop_after=2, timing_seed=start)
    assert contents(record) == contents(undisturbed)


def test_packs_are_balanced_over_the_workers():
    _, trainings = run({}, {"rates": [0.1, 0.2]}, sampler="grid", packs=64)
    assert [len(pack) for pack in packs(explored(trainings))] == [8, 7]
    assert [len(pack) for pack in packs(confirmed(trainings))] == [4, 4, 4, 4, 2, 2]


@pytest.mark.parametrize("sampler", ["grid", "random"])
def test_a_configuration_without_a_pack_key_trains_alone(sampler):
    study = make_planner("abc", {}, {}, {"sampler": sampler}, pack_size=8, pack_key=lambda _: None)
    assert {len(pack) for pack in packs(simulate(study, loss))} == {1}


@pytest.mark.parametrize("sampler", ["grid", "auto"])
def test_more_rates_and_seeds_add_only_what_is_missing(sampler):
    _, first = run({}, ONE_RATE, sampler=sampler, confirm_seeds=5)
    study, grown = run(
        {}, {"rates": [0.3, 0.4]}, sampler=sampler, seeds=2, confirm_seeds=5, record=first
    )
    assert sum(t.seed < 2 for t in explored(grown)) == 15 * 2
    wanted = {(c, t.seed) for c in study.finalists(grown) for t in confirmed(first)}
    assert {(t.configuration, t.seed) for t in confirmed(grown[len(first) :])} == wanted - {
        (t.configuration, t.seed) for t in first
    }


def test_baseline_first_tries_placements_at_the_winner_of_each_hidden_size():
    def objective(configuration, seed):
        params = configuration.params
        best = {50: 1e-2, 100: 1e-3}[params["hidden_size"]]
        return math.nan if params["learning_rate"] != best else loss(configuration, seed)

    study, trainings = run(
        LISTS, ONE_RATE, sampler="grid", baseline_first=True, objective=objective
    )
    assert [bool(t.configuration.dropout) for t in explored(trainings)] == [False] * 4 + [True] * 14
    assert all(t.state == "complete" for t in trainings[4:])
    assert study.total([]) == len(trainings)


def test_settings_that_train_the_same_are_run_once():
    study = Study(
        model={"name": "bilstm"},
        data={"synthetic": 1000},
        space={"learning_rate": [0, 1e-3]},
        dropout={"sites": ["mlp"], **ONE_RATE},
    )
    space = resolve_space(study, BILSTM, BILSTM.sites)
    options = {"workers": 2, "pack_key": lambda _: 0, "pack_size": lambda _: 1}
    grid = Planner(space, study.search, metric=LOSS, grid=True, **options)
    trainings = simulate(grid, loss)
    assert len(explored(trainings)) == 2
    assert grid.total([]) == grid.total(trainings) == len(trainings)
    assert "exhausted" in grid.ending(trainings)


@pytest.mark.parametrize(
    ("tables", "settings", "message"),
    [
        ((RANGE,), {}, "space.learning_rate: a grid cannot cover a range"),
        (({}, {"rates": {"low": 0.1, "high": 0.5}}), {}, "dropout.rates: a grid cannot"),
        (({},), {"sites": [f"s{i}" for i in range(40)]}, "search.sampler: .* more than 100,000"),
        (
            ({}, {"per_site": True, "rates": {"low": 0.01, "high": 0.9, "step": 0.01}}),
            {"sites": [f"s{i}" for i in range(200)]},
            "search.sampler: .* more than 100,000",
        ),
        (({},), {"budget": 30}, "search.budget: the grid has 36 trainings"),
        (({},), {"budget": 40, "confirm_seeds": 5}, "search.budget: .* at least 46"),
    ],
)
def test_an_impossible_grid_is_refused_naming_the_key(tables, settings, message):
    with pytest.raises(InputError, match=message):
        planner(*tables, sampler="grid", **settings)
