"""Whole studies through real Ray and real storage, from Python."""

import json
import math
import os
import random
import time
from dataclasses import replace

import optuna
import pytest
import torch

import dropscout
from dropscout import InputError, Study, StudyError
from dropscout.data import loading
from dropscout.models.bilstm import task
from dropscout.search.workers.relay import SLOW_POINT_SECONDS
from tests.commands import rows, stock_trials

pytestmark = pytest.mark.usefixtures("shared_ray")

TINY = {
    "data.synthetic": 400,
    "training.epochs": 3,
    "space.learning_rate": 0.02,
    "dropout.placements": [[], ["embedding"], ["recurrent", "mlp"]],
    "dropout.rates": [0.3],
    "search.sampler": "grid",
    "search.confirm_seeds": 2,
    "resources.cpus": 1,
}


def study_of(objective, **tables):
    defaults = {"dropout": {"sites": ["a", "b", "c"]}, "search": {"confirm_seeds": 0}}
    # Each worker costs seconds of imports, so only tests that ask for two get them.
    defaults["resources"] = {"cpus": 1}
    return Study(model={"objective": objective}, **defaults | tables)


def run(study, out, **overrides):
    overrides = {key.replace("__", "."): value for key, value in overrides.items()}
    return dropscout.run(study, out, overrides=overrides, progress=False)


def trainings(folder):
    keys = [key for key in rows(folder)[0] if key.startswith("dropout.") or key in ("seed", "act")]
    return [tuple(row[key] for key in keys) for row in rows(folder)]


def likes_a():
    # Made inside a function so that it is sent by value, as one from a notebook is.
    def train(trial):
        noise = random.Random(repr((trial.seed, trial.dropout))).gauss(0, 0.01)
        return 1 + trial.dropout["a"] - trial.dropout["b"] - trial.dropout["c"] + noise

    return train


def test_a_study_loses_no_budget_to_errors_grows_without_repeats_and_refuses_to_mix(tmp_path):
    needed, score = tmp_path / "data.txt", likes_a()

    def train(trial):
        return float(needed.read_text()) + score(trial)

    study = study_of(train, space={"act": ["relu", "tanh"]})
    with pytest.raises(StudyError, match=r"(?s)Traceback.*FileNotFoundError"):
        run(study, tmp_path, search__budget=5)
    needed.write_text("1")
    run(study, tmp_path, search__budget=5)
    first = rows(tmp_path)
    assert [row["state"] for row in first] == ["complete"] * 5

    grown = {
        "space__act": ["gelu", "relu", "tanh"],
        "dropout__rates": [0.1, 0.2, 0.3, 0.4, 0.5, 0.6],
    }
    run(study, tmp_path, search__budget=10, **grown)
    assert rows(tmp_path)[:5] == first
    assert len(set(trainings(tmp_path))) == 10
    stored = len(stock_trials(tmp_path))
    assert [row["look"] for row in rows(tmp_path)] == ["1"] * 5 + ["2"] * 5

    run(study, tmp_path, search__budget=10, **grown)
    for change, named in [
        ({"search__direction": "minimize"}, r"search.direction \(was maximize, now minimize\)"),
        ({"training__epochs": 3}, "training.epochs"),
        ({"model__objective": lambda trial: 0}, "from before this edit"),
        ({"space__depth": 2}, r"the keys of \[space\]"),
    ]:
        with pytest.raises(InputError, match=named):
            run(study, tmp_path, search__budget=20, **change)
    assert len(stock_trials(tmp_path)) == stored


def test_a_real_effect_is_confirmed_in_rounds_on_fresh_seeds_and_losers_are_pruned(tmp_path):
    score = likes_a()

    def train(trial):
        for step in range(1, 11):
            # After a slow point it waits for the pruner, however busy the machine is.
            time.sleep(SLOW_POINT_SECONDS * (step == 5))
            trial.report(step, validation=score(trial) * step / 10)
        return score(trial)

    search = {"sampler": optuna.samplers.TPESampler(seed=0), "budget": 80, "pruner": "median"}
    recommendation = run(study_of(train, search=search, resources={}), tmp_path).recommendation
    assert recommendation.verdict == "use_dropout"
    assert "a" in recommendation.configuration.dropout
    assert len(rows(tmp_path)) < 80
    explored, confirmed = (
        {row["seed"] for row in rows(tmp_path) if row["stage"] == stage}
        for stage in ("explore", "confirm")
    )
    assert not explored & confirmed
    assert dropscout.status(tmp_path).leaders[0].trainings == len(confirmed) > 1
    pruned = [t for t in stock_trials(tmp_path) if t.state == optuna.trial.TrialState.PRUNED]
    assert 0 < len(pruned) == [row["state"] for row in rows(tmp_path)].count("pruned")
    assert min(len(trial.intermediate_values) for trial in pruned) < 10


def test_an_optuna_pruner_stops_trainings_and_optunas_verbosity_is_left_alone(tmp_path, capfd):
    def train(trial):
        for step in range(3):
            time.sleep(SLOW_POINT_SECONDS * (step == 1))
            trial.report(step, validation=trial.dropout["a"])
        return trial.dropout["a"]

    optuna.logging.set_verbosity(optuna.logging.INFO)
    search = {"pruner": optuna.pruners.ThresholdPruner(lower=0.2), "budget": 12, "confirm_seeds": 0}
    study, journal = study_of(train, search=search), str(tmp_path / "journal.log")
    dropscout.run(study, tmp_path, storage=journal, progress=False)
    states = {(float(row["dropout.a"]) < 0.2, row["state"]) for row in rows(tmp_path)}
    assert states == {(True, "pruned"), (False, "complete")}
    assert optuna.logging.get_verbosity() == optuna.logging.INFO
    assert "A new study" not in capfd.readouterr().err


def test_a_small_space_is_run_once_and_a_failing_training_takes_no_other_with_it(tmp_path):
    def train(trial):
        active = "".join(site for site, rate in trial.dropout.items() if rate)
        if active == "a":
            raise RuntimeError("a is broken")
        if active == "ab":
            raise MemoryError("too wide")
        if active == "c":
            os._exit(1)
        # A training may have processes of its own.
        batches = torch.utils.data.DataLoader(range(5), batch_size=2, num_workers=1)
        return math.nan if active == "b" else sum(batch.sum() for batch in batches) + len(active)

    run(study_of(train), tmp_path, dropout__rates=0.3, search__budget=20, resources__pack_size=4)
    assert len(trainings(tmp_path)) == len(set(trainings(tmp_path))) == 8
    assert "exhausted" in dropscout.status(tmp_path).ending
    scores = [float(row["validation"]) for row in rows(tmp_path) if row["state"] == "complete"]
    assert sorted(scores) == [10, 12, 12, 13]
    errors = [row["error"] for row in rows(tmp_path)]
    for reason in ("too wide", "a is broken", "nan", "worker died"):
        assert sum(reason in error for error in errors) == 1


def test_a_pack_that_runs_out_of_memory_is_split_until_it_fits(tmp_path, monkeypatch):
    class Cramped(task.BiLSTMTask):
        def forward_stacked(self, weights, modules, inputs):
            if len(modules) > 2:
                torch.empty(2**60, dtype=torch.uint8)
            return super().forward_stacked(weights, modules, inputs)

    monkeypatch.setattr(task, "BiLSTMTask", Cramped)
    overrides = TINY | {"dropout.rates": [0.1, 0.2, 0.3], "search.confirm_seeds": 0}
    overrides |= {"resources.pack_size": 7, "training.epochs": 1}
    record = dropscout.run("quickstart", tmp_path, overrides=overrides, progress=False).table.record
    assert [training["state"] for training in record["trainings"]] == ["complete"] * 7
    assert {len(training["pack"]) for training in record["trainings"]} == {1, 2}


def test_a_model_too_large_for_memory_is_bad_input(monkeypatch):
    monkeypatch.setattr(
        task.BiLSTMTask, "forward_stacked", lambda *_: torch.empty(2**60, dtype=torch.uint8)
    )
    with pytest.raises(InputError, match=r"does not fit in memory with .*hidden_size = 12"):
        dropscout.plan("quickstart")


def test_an_objective_that_ignores_its_placement_is_bad_input(tmp_path):
    with pytest.raises(InputError, match=r"neither read trial\.dropout"):
        run(study_of(lambda trial: 1.0), tmp_path)


def test_a_time_budget_ends_the_study_with_a_confirmation(tmp_path):
    search = {"time": "10s", "sampler": "random", "confirm_seeds": 2}
    study = study_of(likes_a(), search=search, space={"x": {"low": 0.0, "high": 1.0}})
    assert run(study, tmp_path).recommendation.confirmed
    assert "time" in dropscout.status(tmp_path).ending


@pytest.fixture(scope="module")
def tiny_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny") / "a run? 100% é"
    return folder, dropscout.run("quickstart", folder, overrides=TINY, progress=False)


def test_the_bilstm_study_leaves_its_reports_and_record(tiny_run):
    folder, _ = tiny_run
    reports = [f"report.{kind}" for kind in ("md", "html", "tex", "json")]
    for name in ("study.db", "trials.csv", "record.json", "best.toml", *reports):
        assert (folder / name).stat().st_size
    assert "synthetic" in (folder / "report.md").read_text()
    record = json.loads((folder / "record.json").read_text())
    assert record["settings"]["space"]["optimizer"] == "adam"
    assert record["model"]["parameters"]["word_embedding"] > 0
    assert record["data"]["hashes"]["train"]
    assert record["environment"]["torch"]
    ran = next(t for t in record["trainings"] if t["dropout"] == {"embedding": 0.3})
    assert ran["as_run"]["sites"]["embedding"]["measured_rate"] == pytest.approx(0.3, abs=0.02)
    assert dropscout.plan(folder / "best.toml").trainings == 5


def test_rerun_repeats_a_training_that_shared_a_pack(tiny_run):
    folder, analysis = tiny_run
    trial = max(analysis.table.record["trainings"], key=lambda t: (len(t["pack"]), t["trial"]))
    assert len(trial["pack"]) > 1
    repeated = dropscout.rerun(folder, trial["trial"])
    assert len(repeated.repeated) == 3
    assert repeated.identical
    assert repeated.weights.stat().st_size > 0
    with pytest.raises(InputError, match="trial 99 is not a finished training"):
        dropscout.rerun(folder, 99)
    best = analysis.table.record["trainings"][dropscout.rerun(folder, "best").trial]
    assert best["dropout"] == analysis.recommendation.configuration.dropout


def test_rerun_repeats_a_diin_training_that_a_sampler_object_chose(tmp_path):
    small = {"length": 8, "blocks": 1, "block_layers": 1, "growth": 2, "char_filters": 4}
    study = Study(
        data={"synthetic": 140},
        model={"name": "diin"},
        training={"epochs": 2},
        space=small | {"embedding_size": 8, "dropout_ramp": 0, "evaluate_every": 0},
        dropout={"placements": [{"word": 0.2, "fuse": 0.1}]},
        search={"baseline": False, "confirm_seeds": 0, "sampler": optuna.samplers.RandomSampler()},
        resources={"cpus": 1},
    )
    run(study, tmp_path)
    repeated = dropscout.rerun(tmp_path, 0)
    assert (len(repeated.repeated), repeated.identical) == (2, True)


def test_other_data_is_refused(tiny_run):
    with pytest.raises(InputError, match=r"the content of data\.train"):
        dropscout.run("quickstart", tiny_run[0], overrides=TINY | {"data.synthetic": 401})


def test_shuffling_the_test_labels_changes_no_decision(tiny_run, tmp_path, monkeypatch):
    load_corpus = loading.load_corpus

    def with_shuffled_test(*arguments, **options):
        corpus, summary = load_corpus(*arguments, **options)
        labels = corpus.splits["test"].labels.copy()
        random.Random(0).shuffle(labels)
        splits = {**corpus.splits, "test": replace(corpus.splits["test"], labels=labels)}
        return replace(corpus, splits=splits), summary

    monkeypatch.setattr(loading, "load_corpus", with_shuffled_test)
    before = tiny_run[1]
    after = dropscout.run("quickstart", tmp_path, overrides=TINY, progress=False)
    decided = [c for c in before.table.frame if c not in ("test", "seconds")]
    assert not before.table.frame["test"].equals(after.table.frame["test"])
    assert before.table.frame[decided].equals(after.table.frame[decided])
    assert before.findings == after.findings
    for field in ("verdict", "configuration", "gain", "expected"):
        assert getattr(before.recommendation, field) == getattr(after.recommendation, field)
