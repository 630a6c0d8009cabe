"""A quick version of benchmarks/calibration.py, whose full run holds each scenario to these."""

import pandas as pd
import pytest

from benchmarks.calibration import SCENARIOS, simulate

STUDIES = 40


def pooled(search, truth, wanted=lambda scenario: True):
    """One mean over a search's scenarios, as 40 studies are too few to judge each by."""
    chosen = [s for s in SCENARIOS if s.search == search and wanted(s)]
    results = [simulate(scenario, truth, STUDIES, seed) for seed, scenario in enumerate(chosen)]
    return pd.concat(results).groupby(level=0).mean()


@pytest.mark.parametrize("search", ["grid", "adaptive"])
def test_without_an_effect_dropout_is_rarely_advised_unlike_the_best_trial(search):
    shares = pooled(search, "null")
    assert shares["use_dropout"].max() <= 0.05
    assert shares["covered"].min() >= 0.93
    assert shares["best_trial_uses_dropout"].min() > 0.8
    assert (shares["bias"] < shares["best_trial_bias"] / 4).all()


@pytest.mark.parametrize("search", ["grid", "adaptive"])
def test_intervals_cover_when_configurations_differ(search):
    assert pooled(search, "mixed")["covered"].min() >= 0.93


@pytest.mark.parametrize("search", ["grid", "adaptive"])
def test_a_site_worth_three_deviations_is_found(search):
    shares = pooled(search, "site", lambda scenario: not scenario.evaluation_set)
    assert shares["found"].min() >= 0.85
