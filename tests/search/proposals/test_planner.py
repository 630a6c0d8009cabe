import dataclasses
import itertools
import math

import pytest

from benchmarks.simulation import simulate
from dropscout.errors import InputError
from dropscout.spaces.catalogue import Site
from tests.search.proposals.studies import (
    RANGE,
    confirmation_seeds,
    confirmed,
    explored,
    loss,
    planner,
    run,
)


@pytest.mark.parametrize(
    ("budget", "finalists", "seeds"),
    [(1, 0, 0), (5, 0, 0), (8, 2, 2), (20, 2, 5), (33, 3, 5), (None, 4, 5)],
)
def test_the_budget_is_spent_exactly_and_a_small_one_shrinks_confirmation(budget, finalists, seeds):
    study, trainings = run(sampler="random", budget=budget, packs=4)
    assert study.total([]) == len(trainings) == (budget or 120)
    assert list(confirmation_seeds(trainings).values()) == [seeds] * finalists
    assert "budget is spent" in study.ending(trainings)


def test_a_budget_too_small_for_the_named_seeds_is_refused():
    with pytest.raises(InputError, match=r"search\.budget: 10 trainings .* at least 12"):
        planner(budget=10, confirm_seeds=5)


@pytest.mark.parametrize("sampler", ["auto", "tpe", "random"])
@pytest.mark.parametrize("settings", [{}, {"seeds": 2}, {"baseline_first": True}])
def test_restarts_at_every_step_keep_the_budget_and_the_finalists(sampler, settings):
    record, seen = [], set()
    while not record or any(t.state == "running" for t in record) or len(record) < 41:
        study = planner(sampler=sampler, budget=41, packs=4, **settings)
        record = simulate(study, loss, record, stop_after=2, timing_seed=len(record))
        seen.add(tuple(study.finalists(record)))
    assert len({(t.configuration, t.seed) for t in record}) == len(record) == 41
    assert seen - {()} == {tuple(confirmation_seeds(record))}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("settings", [{}, {"confirm_seeds": 0}, {"confirm_seeds": 2}])
def test_each_larger_budget_adds_exactly_the_difference(settings, seed):
    record = []
    for budget in (6, 10, 11, 20, 40, 43, 60):
        study, record = run(sampler="random", budget=budget, seed=seed, record=record, **settings)
        assert len(record) == budget
        assert all(confirmation_seeds(record)[c] >= 2 for c in study.finalists(record))
    assert len(explored(record)) >= 20


@pytest.mark.parametrize(("before", "after"), [(None, None), (40, 40), (40, 80), (30, 60)])
def test_more_confirmation_seeds_keep_the_finalists(before, after):
    study, first = run(sampler="random", budget=before)
    again, grown = run(sampler="random", budget=after, confirm_seeds=15, record=first)
    assert explored(grown) == explored(first)
    assert again.finalists(grown) == study.finalists(first)
    assert confirmation_seeds(grown) == dict.fromkeys(study.finalists(first), 15)


def test_more_exploration_seeds_go_to_the_configurations_on_record():
    _, first = run(budget=10, confirm_seeds=0)
    _, grown = run(budget=20, confirm_seeds=0, seeds=2, record=first)
    assert [(t.configuration, t.seed) for t in grown[10:]] == [(t.configuration, 1) for t in first]


def test_finalists_are_the_best_baseline_the_original_and_distinct_placements():
    sites = [Site("a"), Site("b"), Site("c", rate=0.45)]
    study, trainings = run({"learning_rate": [1e-3, 1e-2]}, sites=sites, sampler="grid")
    baseline, best, original, other = finalists = study.finalists(trainings)
    assert [c.dropout for c in (baseline, best, original)] == [{}, {"a": 0.3}, {"c": 0.45}]
    assert set(other.dropout) not in ({"a"}, {"c"})
    assert {c.params["learning_rate"] for c in finalists} == {1e-3}


def test_confirmation_results_never_choose_the_finalists():
    study, trainings = run(budget=40)
    reversed_scores = [
        dataclasses.replace(t, validation=-t.validation) for t in confirmed(trainings)
    ]
    assert planner(budget=40).finalists(explored(trainings) + reversed_scores) == study.finalists(
        trainings
    )


def test_trainings_outside_a_narrowed_space_count_but_are_no_finalists():
    _, first = run(budget=30, confirm_seeds=0)
    study, trainings = run(RANGE, {"sites": ["b", "c"]}, budget=70, record=first)
    assert len(trainings) == 70
    assert not any("a" in t.configuration.dropout for t in trainings[30:])
    assert len(study.finalists(trainings)) == 4


@pytest.mark.parametrize("sampler", ["auto", "grid"])
def test_every_train_size_is_explored_and_the_largest_confirmed(sampler):
    def prefers_little_data(configuration, seed):
        return loss(configuration, seed) + (configuration.params["train_size"] or 5000) / 1000

    budget = None if sampler == "grid" else 52
    space = {"train_size": [100, 0, 1000]}
    _, trainings = run(space, sampler=sampler, budget=budget, objective=prefers_little_data)
    for size, has_dropout in itertools.product([100, 0, 1000], [False, True]):
        assert any(
            t.configuration.params["train_size"] == size
            and bool(t.configuration.dropout) == has_dropout
            for t in explored(trainings)
        )
    assert {t.configuration.params["train_size"] for t in confirmed(trainings)} == {0}


def test_a_range_of_train_sizes_is_refused():
    with pytest.raises(InputError, match=r"space\.train_size: .* list them"):
        planner({"train_size": {"low": 100, "high": 1000}})


def test_a_study_whose_trainings_all_fail_ends_without_finalists():
    study, trainings = run(budget=30, objective=lambda *_: math.nan)
    assert study.finalists(trainings) == confirmed(trainings) == []


@pytest.mark.parametrize("packs", [1, 8])
def test_a_time_budget_leaves_room_for_confirmation(packs):
    study = planner(sampler="random", time=100, packs=packs)
    trainings = simulate(study, loss, seconds=100)
    assert study.total([]) is None
    assert 160 < len(trainings) <= 200
    assert list(confirmation_seeds(trainings).values()) == [5] * 4
    again = planner(sampler="random", time=100, packs=packs)
    assert again.propose(trainings, 20) is None
    assert "time is spent" in again.ending(trainings)
    assert again.propose(trainings, 100).stage == "explore"


def test_a_short_time_cuts_confirmation_but_not_below_two_seeds():
    study = planner(sampler="random", time=8)
    trainings = simulate(study, loss, seconds=8)
    assert 2 <= min(confirmation_seeds(trainings).values()) < 5
    assert "time is spent" in study.ending(trainings)
