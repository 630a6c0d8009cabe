import dataclasses
import itertools
import math
import random

import pytest

from benchmarks.simulation import make_planner, simulate
from dropscout.errors import InputError
from dropscout.search.proposals.retuning import is_retuning
from dropscout.search.record import Training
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


def only_settings_matter(configuration, seed):
    noise = random.Random(f"{configuration.key}{seed}").gauss(0, 0.05)
    return 1 + 0.1 * (math.log10(configuration.params["learning_rate"]) + 3) ** 2 + noise


@pytest.mark.parametrize(("budget", "finalists", "seeds"), [(12, 2, 5), (33, 3, 5), (60, 4, 5)])
def test_named_seeds_spend_the_budget_exactly(budget, finalists, seeds):
    study, trainings = run(sampler="random", budget=budget, confirm_seeds=5, packs=4)
    assert study.total([]) == len(trainings) == budget
    assert list(confirmation_seeds(trainings).values()) == [seeds] * finalists
    assert study.stopping(trainings) == "fixed"
    assert "budget is spent" in study.ending(trainings)


@pytest.mark.parametrize("budget", [1, 5, 8, 20, 33])
def test_rounds_stay_within_a_small_budget(budget):
    study, trainings = run(sampler="random", budget=budget, packs=4)
    assert len(trainings) <= study.total([]) == budget
    assert len(set(confirmation_seeds(trainings).values())) == (budget >= 8)


def test_a_plain_case_ends_early_and_says_so():
    study, trainings = run()
    assert len(trainings) < 70
    assert study.stopping(trainings) == "interim"
    assert study.ending(trainings) == (
        f"The answer is clear after {len(trainings)} trainings of the 120 allowed."
    )


def test_an_open_case_is_confirmed_until_the_budget_ends():
    study, trainings = run(budget=60, objective=only_settings_matter)
    assert len(trainings) > 60 - len(study.finalists(trainings))
    assert min(confirmation_seeds(trainings).values()) > 10
    assert study.stopping(trainings) == "final"


@pytest.mark.parametrize("settings", [{}, {"sampler": "tpe"}, {"confirm_seeds": 3}])
def test_the_leader_is_always_confirmed_beside_its_twin(settings):
    study, trainings = run(budget=24, objective=only_settings_matter, **settings)
    twin, leader, *_ = study.finalists(trainings)
    assert leader.dropout
    assert (twin.dropout, twin.params) == ({}, leader.params)


def test_a_twin_that_loses_only_for_its_learning_rate_is_retuned():
    def objective(configuration, seed):
        best = -2.5 if configuration.dropout else -3
        mistuned = 0.2 * (math.log10(configuration.params["learning_rate"]) - best) ** 2
        return 1 + mistuned + random.Random(f"{configuration.key}{seed}").gauss(0, 0.01)

    study, trainings = run(budget=50, objective=objective)
    assert sum(is_retuning(study.scope, training) for training in trainings) == 2
    controls = [c.params["learning_rate"] for c in study.finalists(trainings) if not c.dropout]
    assert min(abs(math.log10(rate) + 3) for rate in controls) < 0.2


def test_a_round_has_work_for_every_worker():
    _, trainings = run(budget=50, workers=16, objective=only_settings_matter)
    explored_only = explored(trainings)
    study, started = planner(budget=50, workers=16), list(explored_only)
    while proposal := study.propose(started, None):
        first, pack = len(started), proposal.pack
        started += [
            Training(first + i, member, seed, "confirm", 1, first, "running")
            for i, (member, seed) in enumerate(zip(pack.members, itertools.repeat(pack.seed)))
        ]
    assert len(started) - len(explored_only) >= 16


def test_a_noisy_site_does_not_take_every_place():
    def objective(configuration, seed):
        noise = 0.03 if "c" in configuration.dropout else 0.003
        gain = 0.03 * ("a" in configuration.dropout) - 0.01 * ("c" in configuration.dropout)
        return 1 - gain + random.Random(f"{configuration.key}{seed}").gauss(0, noise)

    study, trainings = run(RANGE, {"rates": [0.2]}, budget=44, confirm_seeds=3, objective=objective)
    assert any({"a"} <= set(c.dropout) <= {"a", "b"} for c in study.finalists(trainings))


def test_a_budget_too_small_for_the_named_seeds_is_refused():
    with pytest.raises(InputError, match=r"search\.budget: 10 trainings .* at least 12"):
        planner(budget=10, confirm_seeds=5)


@pytest.mark.parametrize("sampler", ["auto", "tpe", "random"])
@pytest.mark.parametrize("settings", [{}, {"seeds": 2}, {"baseline_first": True}])
def test_restarts_at_every_step_keep_the_budget_and_the_finalists(sampler, settings):
    record, seen = [], set()
    for _ in range(41):
        study = planner(sampler=sampler, budget=41, packs=4, **settings)
        before, record = (
            record,
            simulate(study, loss, record, stop_after=3, timing_seed=len(record)),
        )
        seen.add(tuple(study.finalists(record)))
        if record == before:
            break
    assert len({(t.configuration, t.seed) for t in record}) == len(record) <= 41
    assert study.total(record) == len(record)
    assert seen - {()} == {tuple(confirmation_seeds(record))}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("settings", [{"confirm_seeds": 0}, {"confirm_seeds": 2}])
def test_each_larger_budget_adds_the_difference(settings, seed):
    record = []
    for budget in (6, 10, 11, 20, 40, 43, 60):
        study, record = run(sampler="random", budget=budget, seed=seed, record=record, **settings)
        assert budget - 2 * settings["confirm_seeds"] <= len(record) <= budget
        assert all(confirmation_seeds(record)[c] >= 2 for c in study.finalists(record))
    assert len(explored(record)) >= 20


@pytest.mark.parametrize(("before", "after"), [(None, None), (40, 40)])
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
    study, trainings = run(RANGE, {"sites": ["b", "c"]}, budget=70, confirm_seeds=5, record=first)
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
    study = planner(sampler="random", time=40, confirm_seeds=5, packs=packs)
    trainings = simulate(study, loss, seconds=40)
    assert study.total([]) is None
    assert 60 < len(trainings) <= 80
    assert list(confirmation_seeds(trainings).values()) == [5] * 4
    again = planner(sampler="random", time=40, confirm_seeds=5, packs=packs)
    assert again.propose(trainings, 8) is None
    assert "time is spent" in again.ending(trainings)
    assert again.propose(trainings, 100).stage == "explore"


def test_time_is_kept_for_choosing_the_finalists_and_for_their_own_size():
    study = planner(sampler="random", time=1000, confirm_seeds=2)
    trainings = simulate(study, loss, seconds=1000, stop_after=30)
    done = [t for t in trainings if t.state == "complete"]
    best = sorted(done, key=lambda t: t.validation)[:4]
    # Eight confirmations on two workers take four times as long as one.
    uneven = [dataclasses.replace(t, seconds=50.0 if t in best else 1.0) for t in done]
    assert study.propose(uneven, 4 * 50).stage == "confirm"
    assert study.propose(uneven, 8 * 50).stage == "explore"

    brief = planner(sampler="random", time=10, confirm_seeds=2)
    instant = [dataclasses.replace(t, seconds=0.001) for t in done]
    assert brief.propose(instant, 4).stage == "confirm"
    assert brief.propose(instant, 8).stage == "explore"


def test_a_short_time_cuts_confirmation_but_not_below_two_seeds():
    study = planner(sampler="random", time=8, confirm_seeds=5)
    trainings = simulate(study, loss, seconds=8)
    assert 2 <= min(confirmation_seeds(trainings).values()) < 5
    assert "time is spent" in study.ending(trainings)


def noise(configuration, seed):
    return random.Random(f"{configuration.key}{seed}").gauss(0, 0.02)


def test_a_study_whose_dropout_always_fails_does_not_call_its_answer_clear():
    study = make_planner("a", {}, {}, {"budget": 60})
    trainings = simulate(study, lambda c, seed: math.nan if c.dropout else 1 + noise(c, seed))
    assert study.ending(trainings).startswith("Nothing can be compared after")


def test_the_race_gives_up_on_a_control_that_always_fails():
    study = make_planner("a", {}, {}, {})
    trainings = simulate(study, lambda c, seed: 1 + noise(c, seed) if c.dropout else math.nan)
    assert sum(t.state == "failed" and t.stage == "explore" for t in trainings) <= 4
    assert study.ending(trainings).startswith("Nothing can be compared after")


def test_a_factor_that_always_fails_does_not_cut_short_the_others():
    def objective(configuration, seed):
        return math.nan if configuration.params["x"] else 1 + noise(configuration, seed)

    space, search = {"x": [True], "y": [True]}, {"budget": 30, "margin": 1e-4}
    study = make_planner([], space, {}, search, ablation={"x": False, "y": False})
    trainings = simulate(study, objective)
    assert len(trainings) >= 29
    assert study.stopping(trainings) == "final"


def test_the_seeds_that_a_report_asks_for_go_to_all_three_finalists():
    def objective(configuration, seed):
        on, exponent = bool(configuration.dropout), math.log10(configuration.params["lr"]) + 3
        return 1 - 0.006 * on + 0.1 * (exponent - 0.7 * on) ** 2 + noise(configuration, seed)

    space = {"lr": RANGE["learning_rate"]}
    search = {"budget": 60, "seed": 3}
    first = simulate(make_planner("a", space, {}, search), objective, timing_seed=3)
    search |= {"confirm_seeds": 40, "budget": len(explored(first)) + 3 * 40}
    more = simulate(make_planner("a", space, {}, search), objective, first, look=2)
    assert explored(more) == explored(first)
    assert confirmation_seeds(more) == dict.fromkeys(confirmation_seeds(first), 40)
    assert len(confirmation_seeds(more)) == 3


def test_more_seeds_without_a_budget_do_not_reopen_an_exhausted_space():
    tables = {}, {"rates": [0.1, 0.3]}
    _, first = run(*tables, sites="a")
    _, more = run(*tables, sites="a", record=first, confirm_seeds=50)
    assert explored(more) == explored(first)
    assert list(confirmation_seeds(more).values()) == [50, 50]
