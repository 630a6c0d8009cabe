import numpy as np
import optuna
import pytest
from optuna.distributions import FloatDistribution
from optuna.study import StudyDirection

from dropscout.dashboards.live.importance import importances


def trials(columns, scores, stage="explore"):
    scales = dict.fromkeys(columns, FloatDistribution(0, 1))
    return [
        optuna.create_trial(
            params={name: float(values[row]) for name, values in columns.items()},
            distributions=scales,
            value=score,
            user_attrs={"stage": stage},
        )
        for row, score in enumerate(scores)
    ]


def first(shares):
    return max(shares, key=shares.get)


@pytest.mark.parametrize("continuous", [False, True])
def test_it_is_about_the_best_trainings_in_either_direction(continuous):
    generator = np.random.default_rng(0)
    drawn = generator.random((2, 200)) / 2
    high, low = drawn if continuous else drawn.round(1)
    scores = (high > 0.35) * 1.0 - (low > 0.35) * (high <= 0.35) + generator.normal(0, 0.01, 200)
    study = trials({"high": high, "low": low}, scores)
    assert first(importances(study, StudyDirection.MAXIMIZE)) == "high"
    assert first(importances(study, StudyDirection.MINIMIZE)) == "low"


def test_a_site_that_is_seldom_on_and_does_nothing_does_not_lead():
    useful = np.resize([0, 0.1, 0.3, 0.5], 40)
    seldom = np.isin(np.arange(40), [0, 1, 2, 39]) * 0.1
    study = trials({"useful": useful, "seldom": seldom}, useful + np.arange(40) / 10_000)
    assert importances(study, StudyDirection.MAXIMIZE)["useful"] > 0.9


def test_constants_and_confirmation_are_left_out():
    explored = trials({"varied": [0, 0.1, 0.2], "fixed": [0.5] * 3}, [1, 2, 3])
    confirmed = trials({"varied": [0.2], "fixed": [0.1]}, [9], "confirm")
    assert importances(explored + confirmed, StudyDirection.MAXIMIZE) == {"varied": 1}
    assert importances(explored[:1], StudyDirection.MAXIMIZE) == {}
    assert importances([], StudyDirection.MAXIMIZE) == {}
