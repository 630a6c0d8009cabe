import pytest

from dropscout import Study
from dropscout.search.prepare import prepare
from dropscout.search.record import Training
from dropscout.search.resources import Forecast


def seconds_left(key, values, seconds, finished):
    """The forecast and the truth, after the first trainings of a grid."""
    tables = {"dropout": {"sites": ["a"]}, "space": {key: values, "lr": [0.1, 0.01]}}
    space = prepare(Study(model={"objective": lambda trial: 0}, **tables)).space
    grid = [
        Training(n, c, 0, "explore", 1, n, "complete", seconds=seconds(c.params[key]))
        for n, c in enumerate(space.grid())
    ]
    done, forecast = grid[:finished], Forecast(space, adaptive=False)
    forecast.learn(done)
    rate = sum(t.seconds for t in done) / sum(forecast.size(t.configuration) for t in done)
    expected = rate * forecast.next_size(done, len(grid)) * (len(grid) - finished)
    return expected, sum(t.seconds for t in grid[finished:])


def test_large_trainings_that_come_first_do_not_inflate_the_time_left():
    # Counting trainings would say 6 times the truth.
    expected, true = seconds_left("train_size", [64_000, 8_000, 1_000], lambda n: n / 100, 11)
    assert expected == pytest.approx(true, rel=0.3)


@pytest.mark.parametrize(("key", "cost"), [("backbone", [90, 10]), ("layers", [10, 10])])
def test_timings_correct_what_a_name_suggests(key, cost):
    expected, true = seconds_left(key, [12, 2], lambda value: cost[value == 2], 15)
    assert expected == pytest.approx(true, rel=0.3)
