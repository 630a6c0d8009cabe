import copy
import gc
import random
import subprocess
import sys
import weakref

import numpy as np
import pytest
import torch

from dropscout.spaces.catalogue import Site
from dropscout.spaces.configuration import Configuration
from dropscout.training.objective import ObjectiveTrainer
from dropscout.training.protocol import Metric
from tests.bilstm_support import train
from tests.models.sites import zoo

SCORE = Metric("score", maximize=True)
SITES = ("fc1", Site("spatial"))


def outcomes(objective, *members, sites=SITES, **options):
    members = members or [Configuration({"fc1": 0.5}, {})]
    trainer = ObjectiveTrainer(objective, sites, SCORE, epochs=7)
    return [train(trainer, member, **options).outcomes[0] for member in members]


def test_the_objective_gets_its_settings_and_gives_its_score_and_curve():
    def objective(trial):
        assert (trial.params, trial.seed, trial.device, trial.epochs) == ({"k": 2}, 3, "cpu", 7)
        assert trial.dropout == {"fc1": 0.5, "spatial": 0.0}
        trial.report(1, validation=np.float32(0.75), train=torch.tensor(1.0))
        trial.report(2, validation=0.5)
        return torch.tensor(0.75)

    [outcome] = outcomes(objective, Configuration({"fc1": 0.5}, {"k": 2}), seed=3)
    assert (outcome.error, outcome.scores, outcome.best_step) == (None, {"validation": 0.75}, 1)
    assert [(p.step, p.validation, p.train) for p in outcome.curve] == [
        (1, 0.75, 1),
        (2, 0.5, None),
    ]


def test_each_member_is_seeded_as_if_alone():
    def objective(trial):
        return len(trial.dropout) + random.random() + np.random.rand() + torch.rand(())

    members = [Configuration({}, {}), Configuration({"fc1": 0.1}, {})]
    first, second = outcomes(objective, *members, seed=1)
    assert first.scores == second.scores != outcomes(objective, seed=2)[0].scores


@pytest.mark.parametrize(
    ("ending", "reason"),
    [
        (lambda: 1 / 0, "ZeroDivisionError: division by zero\nTraceback"),
        (lambda: sys.exit(3), "SystemExit: 3"),
        (lambda: None, "returned no score and reported none"),
        (lambda: float("nan"), "not nan"),
        (lambda: "0.5", "not '0.5'"),
        (lambda: torch.ones(2), "not tensor"),
    ],
)
def test_a_failure_has_its_reason_and_spares_its_mates(ending, reason):
    members = [Configuration({"fc1": 0.5}, {}), Configuration({}, {})]
    failed, mate = outcomes(lambda trial: ending() if trial.dropout["fc1"] else 1, *members)
    assert (failed.state, mate.state) == ("failed", "complete")
    assert reason in failed.error
    assert failed.failure.cause != "bad_input"


def test_pruning_gets_past_the_objectives_own_error_handling():
    def objective(trial):
        for step in range(1, 9):
            try:
                trial.report(step, validation=trial.dropout["fc1"] / step)
            except Exception:
                continue
        return 0

    [outcome] = outcomes(objective, prune={0: 3})
    assert (outcome.state, len(outcome.curve)) == ("pruned", 3)
    assert outcome.scores == {"validation": 0.5}


def applying(training=True, after=lambda model: model):
    def objective(trial):
        model, example = zoo.cnn()
        return after(trial.apply(model)).train(training)(example).sum().item()

    return objective


@pytest.mark.parametrize("after", [lambda model: model, copy.deepcopy], ids=["model", "copy"])
def test_the_applied_placement_changes_the_training(after):
    members = [Configuration({}, {}), Configuration({"fc1": 0.5}, {})]
    plain, dropped = outcomes(applying(after=after), *members)
    assert (plain.error, dropped.error) == (None, None)
    assert plain.scores != dropped.scores


@pytest.mark.parametrize(
    ("objective", "sites", "message"),
    [
        (lambda trial: 0.5, ["fc1"], "neither read trial.dropout nor called trial.apply"),
        (applying(), ["fc1", "fc3"], "unknown site 'fc3'"),
    ],
)
def test_a_placement_without_effect_is_fatal(objective, sites, message):
    [outcome] = outcomes(objective, sites=sites)
    assert (outcome.state, outcome.failure.cause) == ("failed", "bad_input")
    assert message in outcome.error


@pytest.mark.parametrize("reloads", [False, True])
def test_a_model_kept_between_trials_must_be_reloaded(reloads):
    model, example = zoo.cnn()
    start = copy.deepcopy(model.state_dict())

    def objective(trial):
        if reloads:
            model.load_state_dict(start)
        trial.apply(model)(example)
        model.fc1.weight.data += 1
        return 0

    _, second = outcomes(objective, Configuration({}, {}), Configuration({"fc1": 0.5}, {}))
    assert second.state == ("complete" if reloads else "failed")
    assert reloads or "an earlier trial has trained" in second.error


def test_a_model_is_freed_when_its_training_ends_and_not_at_some_later_collection():
    models = []

    def remember(model):
        model.dropout_rate = 0.1
        models.append(weakref.ref(model))
        return model

    def objective(trial):
        model, example = zoo.cnn()
        return trial.apply(remember(model))(example).sum().item()

    gc.disable()
    try:
        assert outcomes(objective)[0].state == "complete"
        assert models[0]() is None
    finally:
        gc.enable()


def test_torch_is_imported_only_by_an_objective_that_uses_it():
    script = """
import sys
from unittest.mock import MagicMock
from dropscout.spaces.configuration import Configuration
from dropscout.training.objective import ObjectiveTrainer
from dropscout.training.protocol import Metric, Pack

def score(objective):
    observer = MagicMock()
    trainer = ObjectiveTrainer(objective, ["a"], Metric("score", True))
    trainer.train(Pack((Configuration({}, {}),), 5), "cpu", observer)
    return observer.finished.call_args.args[1].scores["validation"]

def late_import(trial):
    import torch
    return trial.dropout["a"] + torch.initial_seed()

print(score(lambda trial: trial.dropout["a"]), "torch" in sys.modules, score(late_import))
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.split() == ["0.0", "False", "5.0"], result.stderr
