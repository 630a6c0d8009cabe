import numpy as np
import pandas as pd
import pytest

from tests.analysis.studies import a_helps, analysed, flat, grid, with_confirmation

EXACT = {"abs": 2e-4}


def effects(analysis):
    return {effect.site: effect for effect in analysis.ablation.sites}


def test_a_factorial_gives_each_effect_and_the_exact_shapley_values():
    def truth(a, b, c):
        return 0.7 + 0.04 * (a > 0) + 0.01 * (b > 0) - 0.02 * (c > 0) + 0.03 * (a > 0) * (b > 0)

    analysis = analysed(grid(truth, sites=("a", "b", "c"), noise=1e-4))
    found = effects(analysis)
    expected = {
        "average": [0.055, 0.025, -0.02],
        "tuned": [0.07, 0.04, -0.02],
        "alone": [0.04, 0.01, -0.02],
        "shapley": [0.055, 0.025, -0.02],
    }
    for measure, values in expected.items():
        estimates = [getattr(found[site], measure).estimate for site in "abc"]
        assert estimates == pytest.approx(values, **EXACT), measure
    assert [found[site].in_best.estimate for site in "ab"] == pytest.approx([0.07, 0.04], **EXACT)
    assert found["c"].in_best is None
    pairs = {pair.sites: pair.effect.estimate for pair in analysis.ablation.interactions}
    assert pairs == pytest.approx({("a", "b"): 0.03, ("a", "c"): 0, ("b", "c"): 0}, **EXACT)


def test_shapley_values_share_what_only_all_sites_give_and_need_every_subset():
    frame = grid(lambda a, b, c: 0.7 + 0.09 * (a * b * c > 0), sites="abc", noise=1e-4)
    found = effects(analysed(frame))["a"]
    assert (found.shapley.estimate, found.average.estimate) == pytest.approx(
        (0.03, 0.0225), **EXACT
    )
    assert effects(analysed(frame.iloc[4:]))["a"].shapley is None


def test_sites_that_are_only_ever_on_together_share_one_effect():
    frame = grid(a_helps).assign(**{"dropout.c": lambda rows: rows["dropout.b"]})
    found = effects(analysed(frame))
    assert found["b"].together == found["c"].together == ("b", "c")
    assert found["c"].average.estimate == pytest.approx(-0.02, abs=0.003)


def crowded_sample(random):
    """Site `a` costs a point, but was mostly tried at the good learning rates."""
    log_rate = random.uniform(-4, -2, 80)
    on = random.random(80) < np.where(log_rate > -3, 0.85, 0.15)
    score = 0.8 + 0.05 * (log_rate + 3) - 0.01 * on + 0.004 * random.normal(size=80)
    return pd.DataFrame({"dropout.a": 0.2 * on, "lr": 10**log_rate, "validation": score})


def test_an_adaptive_sample_is_not_read_by_its_raw_means():
    random, covered = np.random.default_rng(0), []
    for _ in range(30):
        frame = crowded_sample(random)
        assert frame.groupby("dropout.a")["validation"].mean().diff().iloc[-1] > 0
        average = effects(analysed(frame, adaptive=True))["a"].average
        assert average.estimate < 0
        covered.append(average.low <= -0.01 <= average.high)
    assert np.mean(covered) >= 0.85


def test_intervals_of_several_useless_sites_hold_together():
    wrong = [
        any(
            not effect.average.low <= 0 <= effect.average.high
            for effect in analysed(grid(flat, sites="abc", seeds=2, seed=seed)).ablation.sites
        )
        for seed in range(40)
    ]
    assert np.mean(wrong) <= 0.1


def test_a_safe_range_ends_where_a_rate_does_harm():
    score = {0: 0.8, 0.1: 0.81, 0.2: 0.83, 0.3: 0.83, 0.4: 0.829, 0.5: 0.7}
    analysis = analysed(grid(lambda a: score[a], sites="a", rates=list(score), noise=0.001))
    assert analysis.ablation.placements[0].safe == (0.2, 0.4)
    assert analysis.ablation.site_rates[0].safe == (0.2, 0.4)


def test_no_rate_is_safe_if_all_are_worse_than_none():
    analysis = analysed(grid(lambda a: 0.7 if a else 0.8, sites="a", rates=(0.1, 0.2)))
    assert analysis.ablation.placements[0].safe is None


def test_other_settings_get_the_same_effects():
    def truth(a, b, optimizer):
        return {"adam": 0.8, "sgd": 0.85 if a and b else 0.7}[optimizer]

    frame = grid(truth, space={"optimizer": ["adam", "sgd"]}, noise=1e-4)
    (response,) = analysed(frame).ablation.settings
    adam = next(level for level in response.levels if level.value == "adam")
    assert response.reference == "sgd"
    assert (adam.average.estimate, adam.tuned.estimate) == pytest.approx((0.0625, -0.05), **EXACT)


def test_what_a_seed_adds_to_all_scores_is_no_noise_in_an_exploration_on_one_seed():
    finalists = grid(a_helps, seeds=5, seed=1)
    finalists["validation"] -= 0.05 * finalists["seed"]
    analysis = analysed(with_confirmation(grid(a_helps, seeds=1), finalists))
    average = effects(analysis)["a"].average
    assert 0.02 < average.low < 0.03 < average.high < 0.04
    assert "fitted to all 24 trainings" in analysis.ablation.basis


def test_pruned_trainings_count_at_their_forecasts_so_that_harm_is_not_hidden():
    def truth(a, lr):
        return 0.8 - 0.06 * (a > 0 and lr > 1)

    frame = grid(truth, sites="a", space={"lr": [1, 2]}).assign(state="complete")
    curves = pd.DataFrame(
        {"trial": trial, "step": epoch, "epoch": epoch, "validation": score * (1 - 0.02 / epoch)}
        for trial, score in enumerate(frame["validation"])
        for epoch in range(1, 6 if score < 0.77 else 13)
    )
    frame.loc[frame["validation"] < 0.77, "state"] = "pruned"
    frame["validation"] = curves.groupby("trial")["validation"].max()
    analysis = analysed(frame, curves=curves)
    assert analysis.counts["pruned"] == 4
    assert analysis.ablation.sites[0].average.estimate == pytest.approx(-0.03, abs=0.01)
