import numpy as np
import pytest
from scipy import stats

from dropscout.analysis.statistics.critical import dunnett, tail_at_look


@pytest.mark.parametrize(
    ("comparisons", "degrees", "correlation"), [(2, 4, 0.5), (3, 24, 0.5), (9, 60, 0.2)]
)
def test_critical_values_match_the_multivariate_t(comparisons, degrees, correlation):
    (critical,) = dunnett(0.025, np.array([float(degrees)]), comparisons, correlation)
    shape = correlation + (1 - correlation) * np.eye(comparisons)
    reference = stats.multivariate_t(shape=shape, df=degrees, seed=0)
    within = reference.cdf([critical] * comparisons, maxpts=50_000)
    assert within == pytest.approx(0.975, abs=0.001)


def test_the_largest_of_many_statistics_exceeds_its_critical_value_as_often_as_stated():
    random, draws = np.random.default_rng(0), 40_000
    arms = random.normal(size=(draws, 51))
    spread = np.sqrt(2 * random.chisquare(12, draws) / 12)
    largest = (arms[:, 1:].max(axis=1) - arms[:, 0]) / spread
    exceeded = largest > dunnett(0.025, np.array([12.0]), 50, 0.5)
    assert exceeded.mean() == pytest.approx(0.025, abs=0.003)


def test_any_number_of_looks_spends_at_most_five_percent():
    assert sum(map(tail_at_look, range(1, 10_000))) == pytest.approx(0.05, abs=1e-5)
