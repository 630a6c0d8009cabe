"""Expected values are those of DIIN's original release."""

import pytest

from dropscout.training.schedules import Schedule, evaluation_interval
from tests.bilstm_support import configuration

ORIGINAL = {"l2": 9e-5, "l2_ramp": 100_000, "dropout_ramp": 100_000}
RATE = {"mlp": 1 - 0.977**10}


@pytest.mark.parametrize(
    ("step", "keep"), [(0, 1), (10_000, 0.977), (50_000, 0.890), (100_000, 0.792), (200_000, 0.628)]
)
def test_the_keep_rate_decays_as_in_diin(step, keep):
    rates = Schedule(configuration(RATE, **ORIGINAL), total_steps=300_000).rates(step)
    assert 1 - rates["mlp"] == pytest.approx(keep, abs=5e-4)


@pytest.mark.parametrize(
    ("step", "l2"), [(0, 3.02e-8), (25_000, 1.62e-6), (50_000, 4.5e-5), (100_000, 8.997e-5)]
)
def test_l2_rises_as_in_diin(step, l2):
    assert Schedule(configuration(**ORIGINAL), 300_000).l2(step) == pytest.approx(l2, rel=1e-3)


def test_scaled_ramps_fit_a_short_training():
    scaled = Schedule(configuration(RATE, **ORIGINAL, schedule_steps=100_000), total_steps=200)
    assert scaled.l2(100) == pytest.approx(4.5e-5)
    assert scaled.rates(200) == pytest.approx(RATE)
    assert scaled.notices() == []


def test_a_training_too_short_for_its_ramp_says_so():
    (notice,) = Schedule(configuration(RATE, dropout_ramp=1000), total_steps=200).notices()
    assert "20.0% of the way" in notice
    assert "schedule_steps = 1000" in notice


def test_a_keep_rate_never_decays_to_zero():
    assert Schedule(configuration({"mlp": 0.5}, dropout_ramp=1), 10**6).rates(10**6) == {
        "mlp": 0.99
    }


@pytest.mark.parametrize(("best", "steps"), [(0.872, 1000), (0.873, 500), (0.879, 100)])
def test_evaluations_come_faster_as_the_score_rises(best, steps):
    config = configuration(evaluate_every=1000, evaluate_faster="0.872:500>0.878:100")
    assert evaluation_interval(config, 7, best, maximize=True) == steps
