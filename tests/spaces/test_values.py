import tomllib

import optuna
import pytest
import tomli_w

from benchmarks.simulation import make_planner, simulate
from dropscout.errors import InputError
from dropscout.search.record.parameters import Parameters
from dropscout.spaces.bilstm import BILSTM
from dropscout.spaces.catalogue import Catalogue
from dropscout.spaces.dimensions import Range
from dropscout.spaces.space import resolve_space
from dropscout.spaces.study import Study

RICH = {
    "layers": [(64,), [64, 64]],
    "clip": [None, 1.0],
    "optimizer": [{"name": "sgd", "nesterov": None}, "adam"],
    "beta": {"low": 0.5, "high": 0.99, "when": {"optimizer": "adam"}},
    "amsgrad": {"values": [False, True], "when": {"optimizer": ["adam"], "clip": [None]}},
    "decay": optuna.distributions.FloatDistribution(1e-5, 1e-1, log=True),
}


def resolved(**tables):
    study = Study(model={"objective": "train.py:objective"}, **tables)
    return study, resolve_space(study, Catalogue({}), [])


def test_a_space_from_python_reads_the_same_from_its_own_toml():
    study, space = resolved(space=RICH, ablation={"decay": 0.0, "clip": None})
    assert space.params["layers"] == ([64], [64, 64])
    assert space.params["optimizer"][0] == {"name": "sgd", "nesterov": None}
    assert space.params["decay"] == Range(1e-5, 1e-1, log=True, control=(0.0,))
    again = Study(**tomllib.loads(tomli_w.dumps(study.as_text())))
    assert resolve_space(again, Catalogue({}), []) == space


def test_optunas_distributions_become_lists_and_ranges():
    kinds = optuna.distributions
    space = {
        "a": kinds.IntDistribution(1, 9),
        "b": kinds.IntDistribution(2, 6, step=2),
        "c": kinds.FloatDistribution(0, 1, step=0.5),
        "d": kinds.CategoricalDistribution([None, "x"]),
    }
    expected = {"a": Range(1, 9), "b": (2, 4, 6), "c": (0, 0.5, 1), "d": (None, "x")}
    assert resolved(space=space)[1].params == expected


@pytest.mark.parametrize("sampler", ["auto", "tpe"])
def test_a_search_gives_each_key_only_where_it_applies(sampler):
    ablation = {"clip": None, "decay": 0.0, "optimizer": "adam"}
    planner = make_planner([], RICH, {}, {"sampler": sampler, "budget": 60}, ablation=ablation)
    trainings = simulate(planner, lambda c, seed: len(c.key) + seed % 7)
    stored = Parameters(planner.scope.space, {})
    for configuration in (training.configuration for training in trainings):
        params, adam = configuration.params, configuration.params["optimizer"] == "adam"
        assert ("beta" in params) == adam
        assert ("amsgrad" in params) == (adam and params["clip"] is None)
        assert params["decay"] == 0 or 1e-5 <= params["decay"] <= 0.1
        values, kinds = stored.values(configuration), stored.distributions(configuration)
        optuna.trial.create_trial(params=values, distributions=kinds, value=0)
    confirmed = [t.configuration.params for t in trainings if t.stage == "confirm"]
    for key, control in ablation.items():
        assert {params[key] == control for params in confirmed} == {False, True}


def test_a_grid_trains_a_key_that_does_not_apply_once():
    space = {
        "optimizer": ["sgd", "adam"],
        "beta": {"values": [1, 2], "when": {"optimizer": "adam"}},
    }
    planner = make_planner([], space, {}, {"sampler": "grid", "confirm_seeds": 0})
    assert planner.total([]) == len(simulate(planner, lambda *_: 1.0)) == 3


@pytest.mark.parametrize(
    ("space", "ablation", "message"),
    [
        ({"decay": [0, 1]}, {"decoy": 0}, "ablation.decoy: unknown key.*decay"),
        ({"decay": 0}, {"decay": 0}, "space.decay: list a value besides the control"),
        ({"a": [0.1]}, {"a": "0.0"}, "ablation.a: '0.0' is text"),
        ({"a": [1]}, {"dropout": 0}, "dropout always gets a verdict"),
        ({"a": {"name": "sgd"}}, {}, "put a table that is a value in a list"),
        ({"a": [len]}, {}, "cannot be stored"),
        ({"a": [[float("nan")]]}, {}, "not a finite number"),
        ({"b": {"values": [1], "when": {"a": 1}}, "a": [1]}, {}, "earlier key"),
        ({"a": [1, 2], "b": {"values": [1], "when": {"a": 3}}}, {}, "has no value 3"),
        ({"a": [1], "b": {"values": [1], "when": {"a": 1}}}, {"b": 0}, "cannot be decided on"),
    ],
)
def test_mistakes_are_named(space, ablation, message):
    with pytest.raises(InputError, match=message):
        resolved(space=space, ablation=ablation)


def test_a_control_that_stands_for_another_value_is_refused():
    tables = {"space": {"learning_rate": [0.01]}, "ablation": {"learning_rate": 0}}
    study = Study(model={"name": "bilstm"}, data={"synthetic": 100}, **tables)
    with pytest.raises(InputError, match=r"ablation\.learning_rate: 0\.0 trains as 0\.001"):
        resolve_space(study, BILSTM, BILSTM.sites)
