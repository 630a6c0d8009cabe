import numpy as np
import pytest

from dropscout.search.proposals.surrogate import (
    MOST_OBSERVATIONS,
    Noisier,
    Posterior,
    Warp,
    fit,
    informative,
    most_probable_kernel,
    warp,
)


def test_a_fit_finds_the_noise_and_the_feature_that_matters():
    rng = np.random.default_rng(0)
    features, fresh = rng.random((2, 120, 3))
    losses = np.sin(8 * features[:, 0]) + rng.normal(0, 0.2, 120)
    kernel = most_probable_kernel(features, losses, np.ones(120), 0, 0)
    assert kernel.noise**0.5 == pytest.approx(0.2, rel=0.25)
    assert kernel.lengths[0] < kernel.lengths[1:].min() / 4
    posterior = Posterior(kernel, features, losses, np.ones(120), Warp(), Noisier())
    mean, deviation = posterior.predict(fresh)
    assert deviation.mean() < 0.15
    assert np.mean(abs(mean - np.sin(8 * fresh[:, 0])) < 2 * deviation) > 0.9


def test_many_seeds_make_an_estimate_surer():
    rng = np.random.default_rng(0)
    features = rng.random((12, 4))
    results = [
        rng.normal(row.sum(), 0.5, 1 if index else 200) for index, row in enumerate(features)
    ]
    posterior = fit(features, results)
    deviation = posterior.predict(features)[1]
    assert deviation[0] == pytest.approx((posterior.kernel.noise / 200) ** 0.5, rel=0.1)
    assert deviation[0] < deviation[1:].min() / 3


def test_a_diverged_loss_does_not_flatten_the_leaders():
    warped = warp(np.array([0.22, 0.23, 0.25, 0.3, 0.35, 0.4, 0.5, 1e300, np.inf]))
    assert (np.diff(warped) > 0).all()
    assert warped[1] - warped[0] > 0.05


@pytest.mark.parametrize("losses", [[1.0, 1.0], [np.inf, np.inf], [0.0], []])
def test_results_that_do_not_differ_warp_to_zero(losses):
    assert warp(np.array(losses)).tolist() == [0] * len(losses)


def test_a_long_study_is_thinned_to_its_best_and_a_spread_of_the_rest():
    kept = informative(range(4999, -1, -1))
    assert len(set(kept)) == MOST_OBSERVATIONS
    assert kept[:3] == [4999, 4998, 4997]
    assert kept[-1] == 0
