import pytest

from dropscout.errors import InputError
from dropscout.spaces.recipe import RECIPE, Phase, check_recipe, optimizer_phases, settle_recipe

DEFAULTS = {name: setting.default for name, setting in RECIPE.items()}


def test_a_chain_names_each_phase_with_its_rate_and_patience():
    chain = {"optimizer": "adam::3 > adadelta:0.4:4 > sgd", "learning_rate": 0.002}
    assert optimizer_phases(chain) == (
        Phase("adam", 0.002, 3),
        Phase("adadelta", 0.4, 4),
        Phase("sgd", 0.1, 0),
    )


def test_settling_fills_in_the_rate_that_takes_effect():
    assert settle_recipe(DEFAULTS)["learning_rate"] == 1e-3
    assert settle_recipe(DEFAULTS | {"optimizer": "adadelta"})["learning_rate"] == 0.5
    overridden = DEFAULTS | {"optimizer": "sgd:0.3", "learning_rate": 0.01}
    assert settle_recipe(overridden)["learning_rate"] == 0.3
    assert settle_recipe(DEFAULTS | {"schedule_steps": 99}) == settle_recipe(DEFAULTS)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("optimizer", "Adam", "did you mean 'adam'"),
        ("optimizer", "adam:1e-3:3>", "unknown optimizer ''"),
        ("optimizer", "adam>sgd", "never reaches sgd"),
        ("optimizer", "adam:fast", "above 0, not 'fast'"),
        ("optimizer", "adam:nan", "above 0"),
        ("optimizer", "adam:1e-3:2.5>sgd", "whole number"),
        ("optimizer", "adam:1:2:3", "name:rate:patience"),
        ("evaluate_faster", "0.8", "score:steps"),
        ("evaluate_faster", "0.8:0", "above 0"),
    ],
)
def test_a_malformed_recipe_is_refused_with_its_cause(key, value, message):
    with pytest.raises(InputError, match=message):
        check_recipe(DEFAULTS | {key: value})
