"""What an objective may return, and what else its trial gives it."""

import math
from functools import partial

import numpy as np
import pytest
import torch

from dropscout.spaces.configuration import Configuration
from dropscout.training.objective import ObjectiveTrainer
from dropscout.training.protocol import Metric, Pack
from tests.bilstm_support import Recorder

RIGHT = np.random.default_rng(0).random(1001) < 0.8
LOSSES = np.random.default_rng(0).exponential(2, 4000)


def outcome(objective, metric="accuracy", pack=(), prune=None, **options):
    trainer = ObjectiveTrainer(objective, [], Metric(metric, "loss" not in metric), **options)
    observer = Recorder(prune)
    trainer.train(Pack((Configuration({}, {}),), 0, *pack), "cpu", observer)
    return observer.outcomes[0]


def returning(value, *arguments, **options):
    return outcome(lambda trial: value, *arguments, **options)


def test_a_dict_gives_test_folds_and_other_metrics():
    others = {"f1": torch.tensor(0.25), "name": "run", "auc": math.nan, "epoch": 3}
    found = returning({"folds": [torch.tensor(0.5), 0.75], "test": 0.5, **others})
    assert found.scores == {"validation": 0.625, "test": 0.5}
    assert (found.folds, found.metrics) == ((0.5, 0.75), {"f1": 0.25})


@pytest.mark.parametrize("name", ["f1", "eval_f1"])
def test_a_frameworks_dict_is_read_by_the_metrics_name(name):
    found = returning([{"eval_f1": 0.5, "test_f1": 0.25, "eval_runtime": 9}], name)
    assert found.scores == {"validation": 0.5, "test": 0.25}
    assert "eval_runtime" not in found.metrics


@pytest.mark.parametrize(
    "examples",
    [RIGHT, RIGHT.tolist(), torch.tensor(RIGHT), torch.tensor(RIGHT)[:, None].bfloat16()],
    ids=["array", "list", "tensor", "column"],
)
def test_half_of_the_examples_is_reserved(examples):
    found = returning({"validation": RIGHT.mean(), "examples": examples}, reserve_seed=0)
    searched, reserved = found.examples["validation"], found.examples["reserved"]
    assert (len(searched), len(reserved), searched.dtype) == (501, 500, bool)
    assert searched.sum() + reserved.sum() == RIGHT.sum()
    assert found.scores == {"validation": searched.mean(), "reserved": reserved.mean()}


def test_neither_the_curve_nor_the_searched_score_depends_on_reserved_examples():
    rows = returning({"examples": np.arange(1001)}, reserve_seed=0).examples["reserved"]
    changed = RIGHT.copy()
    changed[rows.round().astype(int)] = False
    first, second = (
        outcome(lambda trial, each=each: trial.report(1, each), reserve_seed=0)
        for each in (RIGHT, changed)
    )
    assert (first.curve, first.scores["validation"]) == (second.curve, second.scores["validation"])
    assert second.scores["reserved"] == 0 < first.scores["reserved"]


@pytest.mark.parametrize(
    ("metric", "score"), [("val_ppl", np.exp), ("rmse", np.sqrt), ("score", lambda m: 100 * m)]
)
def test_examples_carry_the_noise_of_a_score_that_is_a_function_of_their_mean(metric, score):
    found = returning({"validation": score(LOSSES.mean()), "examples": LOSSES}, metric)
    shares = found.examples["validation"]
    assert shares.mean() == pytest.approx(score(LOSSES.mean())) == found.scores["validation"]
    resampled = score(np.random.default_rng(1).choice(LOSSES, (400, len(LOSSES))).mean(1))
    assert shares.std() / math.sqrt(len(shares)) == pytest.approx(resampled.std(), rel=0.12)


@pytest.mark.parametrize(
    ("value", "cause", "message"),
    [
        ({"val_acc": 0.5}, "bad_input", "set model.metric to one of val_acc"),
        ({"validation": 0.5, "examples": RIGHT}, "bad_input", "no examples for F1 or AUC"),
        ({"examples": [torch.ones(3), torch.ones(2)]}, "bad_input", "one flat list"),
        ({"folds": [0.5]}, "bad_input", "two or more"),
        ({"folds": [0.5, math.nan]}, "no_score", "finite"),
        ({"validation": math.inf}, "no_score", "finite"),
    ],
)
def test_a_result_that_cannot_be_read_says_why(value, cause, message):
    failure = returning(value).failure
    assert failure.cause == cause
    assert message in failure.message


@pytest.mark.parametrize(("select", "score", "step"), [(None, 3, 2), ("best", 1, 1)])
def test_a_loop_that_returns_nothing_is_scored_by_its_curve(select, score, step):
    def objective(trial):
        for epoch, loss in enumerate([2, 1, 3]):
            trial.report(epoch, loss)

    found = outcome(objective, "loss", select=select)
    assert (found.scores, found.best_step) == ({"validation": score}, step)


def test_a_training_finds_what_it_saved_and_one_without_a_folder_leaves_none(tmp_path):
    folders = []

    def objective(trial):
        folders.append(trial.folder)
        if (trial.folder / "last").exists():
            return trial.number
        (trial.folder / "last").touch()
        raise RuntimeError

    pack = (7, tmp_path / "trials" / "7")
    assert outcome(objective, pack=pack).state == "failed"
    assert outcome(objective, pack=pack).scores == {"validation": 7}
    assert outcome(objective).state == "failed"
    assert not folders[-1].exists()


@pytest.mark.parametrize("resumed_at", [0, 2, 4])
@pytest.mark.parametrize("shape", [np.mean, torch.tensor], ids=["score", "examples"])
def test_a_resumed_loop_keeps_its_earlier_points_and_their_best(tmp_path, resumed_at, shape):
    def objective(trial, start=0, fails=False):
        assert trial.folder.is_dir()
        for epoch in range(start, 4):
            trial.report(epoch, shape(LOSSES + abs(epoch - 1)), train=epoch or None)
        assert not fails

    def attempt(**options):
        pack = (7, tmp_path / "7")
        return outcome(partial(objective, **options), "loss", pack, select="best", reserve_seed=0)

    whole = attempt()
    assert attempt(fails=True).state == "failed"
    with (tmp_path / "7.curve").open("ab") as journal:
        journal.write(np.array([4000.0, 4]).tobytes() + b"cut")
    resumed = attempt(start=resumed_at)
    assert (resumed.curve, resumed.scores, resumed.best_step) == (whole.curve, whole.scores, 1)
    assert [path.name for path in tmp_path.iterdir()] == ["7"]


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (
            lambda trial: trial.suggest_float("lr", 1e-5, 1, log=True),
            '`lr = { low = 1e-05, high = 1.0, log = true }` under [space], and read trial.params["',
        ),
        (lambda trial: trial.suggest_int("n", 2, 8, step=2), "{ low = 2, high = 8, step = 2 }"),
        (lambda trial: trial.suggest_categorical("a b", ("x", True)), '`"a b" = ["x", true]`'),
        (lambda trial: trial.suggest_uniform("dropout_1", 0, 0.5), "under [dropout]"),
        (lambda trial: trial.should_prune(), "with the step first"),
    ],
)
def test_optunas_calls_say_what_to_write_instead(call, advice):
    failure = outcome(call).failure
    assert failure.cause == "bad_input"
    assert advice in failure.message
