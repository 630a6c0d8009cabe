from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks.factors import Factors
from benchmarks.simulation import ACCURACY, SimulatedStudy
from dropscout.analysis.findings import analyse, recommendation_for
from dropscout.spaces.factors import Factor
from tests.analysis.studies import analysed, grid, table


def worths(analysis):
    return {each.factor: each.verdict for each in analysis.verdicts}


def test_each_factor_gets_a_verdict_and_the_recommendation_has_those_that_help():
    def truth(smoothing, norm, rate):
        best_rate = 0.1 if norm else 0.01
        return 0.8 + 0.03 * (smoothing == 0.2) - 0.05 * (rate != best_rate)

    space = {"smoothing": [0.0, 0.1, 0.2], "norm": [False, True], "rate": [0.01, 0.1]}
    frame = grid(truth, sites=(), space=space, seeds=8)
    analysis = analysed(frame, ablated=(Factor("smoothing", 0.0), Factor("norm", False)))
    assert worths(analysis) == {"smoothing": "helps", "norm": "no_gain"}
    smoothing = analysis.verdicts[0]
    assert smoothing.best == 0.2
    assert smoothing.gain.low < 0.03 < smoothing.gain.high
    found = analysis.recommendation
    assert found.verdict is None
    assert found.headline == "Keep smoothing; no gain from norm"
    assert found.configuration.params == {"smoothing": 0.2, "norm": False, "rate": 0.01}


def test_dropout_is_one_factor_among_the_others():
    def truth(a, b, decay):
        return 0.8 + 0.03 * (a > 0) - 0.02 * (b > 0) - 0.02 * (decay > 0)

    analysis = analysed(grid(truth, space={"decay": [0, 1]}), ablated=(Factor("decay", 0),))
    assert worths(analysis) == {"dropout": "helps", "decay": "no_gain"}
    assert analysis.verdicts[0].gain == analysis.recommendation.gain
    assert analysis.recommendation.verdict == "use_dropout"


@pytest.mark.parametrize(("count", "worth"), [(1, 0), (3, 6)])
def test_a_factor_that_only_moves_the_best_setting_is_no_gain_through_the_planner(count, worth):
    analysis = analyse([Factors(count, worth, seed=2).study()])
    helping = [name for name, found in worths(analysis).items() if found == "helps"]
    assert helping == ["factor0"] * bool(worth)
    assert analysis.recommendation.confirmed


def test_a_barely_tuned_baseline_is_compared_like_with_like():
    random = np.random.default_rng(0)
    exponent = np.append([-3.9, -1.2], random.normal(-2.5, 0.6, 38))
    rate = np.append([0, 0], random.choice([0.1, 0.3], 38))
    score = 0.8 - 0.05 * (exponent + 2.5) ** 2 + random.normal(0, 0.003, 40)
    frame = pd.DataFrame({"dropout.a": rate, "lr": 10**exponent, "validation": score})
    found = recommendation_for(table(frame, examples={"validation": 100_000}))
    assert found.leader.value - found.baseline.value > 0.07
    assert found.verdict != "use_dropout"
    assert found.gain.estimate < 0.02


def test_plain_tuning_confirms_the_best_and_gives_its_score_with_an_interval():
    def objective(configuration, seed):
        noise = np.random.default_rng([seed, len(configuration.key)]).normal(0, 0.002)
        return 0.8 - 0.02 * abs(len(configuration.params["layers"]) - 2) + noise

    space = {"layers": [[8], [8, 8], [8, 8, 8]], "clip": [None, 10.0]}
    analysis = analyse([SimulatedStudy(objective, [], space, {}, metric=ACCURACY).run()])
    found = analysis.recommendation
    assert (found.verdict, found.confirmed, analysis.verdicts) == (None, True, ())
    assert found.configuration.params["layers"] == [8, 8]
    assert found.configuration.params["clip"] in (None, 10.0)
    assert found.headline.startswith("Best configuration: layers [8, 8]")
    assert 0.79 < found.expected_interval.low < 0.8 < found.expected_interval.high < 0.81


def test_one_configuration_gets_its_score_with_the_t_interval():
    scores = [0.80123, 0.81234, 0.79345, 0.80456, 0.81567]
    frame = pd.DataFrame({"dropout.a": 0.2, "seed": range(5), "validation": scores})
    found = analysed(frame).recommendation
    assert found.headline == "Expected accuracy: 80.55%"
    half_width = 2.776 * np.std(scores, ddof=1) / np.sqrt(5)
    assert found.expected_interval.high - found.expected == pytest.approx(half_width, rel=1e-3)


def test_folds_that_disagree_widen_the_interval():
    frame = grid(lambda a: 0.8 + 0.01 * (a > 0), sites=("a",), noise=0.001)
    uneven = np.array([-0.04, 0.03, 0.0, 0.02, -0.01])
    folds = {n: row.validation + uneven * (row["dropout.a"] > 0) for n, row in frame.iterrows()}
    assert recommendation_for(table(frame)).verdict == "use_dropout"
    assert recommendation_for(table(frame, fold_scores=folds)).verdict == "inconclusive"


def test_a_budget_too_small_to_confirm_is_to_be_raised():
    def objective(configuration, seed):
        return np.random.default_rng([seed, len(configuration.key)]).normal(1, 0.1)

    study = SimulatedStudy(objective, "a", {}, {})
    settings = {"search": {"budget": 6, "confirm_seeds": 5}}
    found = recommendation_for(replace(study.run(budget=6), record={"settings": settings}))
    assert found.next_step.startswith("Raise search.budget")
    assert recommendation_for(study.run(budget=int(found.command.rpartition("=")[2]))).confirmed
