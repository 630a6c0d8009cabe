"""Results as other tools leave them. `exports/` was written by Ray Tune 2.61 and MLflow 3.19."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage

import dropscout
from dropscout.analysis.reading import read_table
from dropscout.api.reports import report_folder
from dropscout.errors import InputError

EXPORTS = Path(__file__).parent / "exports"
LOSS = {0.0: 0.5, 0.2: 0.3, 0.5: 0.45}


def objective(trial):
    trial.suggest_categorical("loss", ["mse"])
    if trial.number == 4:
        return 0.01
    trial.set_user_attr("val_accuracy", trial.number / 100)
    return LOSS[trial.suggest_categorical("dropout", list(LOSS))] + trial.number / 1000


def searched(storage=None, name="sweep", trials=12):
    sampler = optuna.samplers.RandomSampler(1)
    study = optuna.create_study(storage=storage, study_name=name, sampler=sampler)
    study.optimize(objective, trials)
    return study


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("optuna")
    searched(f"sqlite:///{folder / 'sweep.db'}")
    searched(JournalStorage(JournalFileBackend(str(folder / "sweep.log"))))
    return folder


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("source", ["{}/sweep.db", "sqlite:///{}/sweep.db", "{}/sweep.log"])
def test_an_optuna_storage_is_read_with_its_direction_and_never_written_to(stored, source):
    before = contents(stored)
    report = dropscout.report(source.format(stored))
    assert report.recommendation.verdict == "use_dropout"
    assert report.best_observed.configuration.dropout == {"dropout": 0.2}
    assert (report.table.name, report.table.params) == ("sweep", ("loss",))
    assert "Left out for lack of dropout: 1 trial." in report.table.notices
    assert contents(stored) == before


def test_one_of_several_studies_is_named(stored, tmp_path):
    path = shutil.copy(stored / "sweep.log", tmp_path)
    searched(JournalStorage(JournalFileBackend(path)), "second", trials=2)
    with pytest.raises(InputError, match=r"add --study with one of .*'second'"):
        dropscout.report(path)
    with pytest.raises(InputError, match="did you mean 'second'"):
        dropscout.report(path, study="secnd")
    assert dropscout.report(path, study="second").counts["complete"] == 2


def test_what_is_no_optuna_storage_is_refused_and_left_as_it_was(tmp_path):
    with closing(sqlite3.connect(tmp_path / "mlflow.db")) as database:
        database.execute("create table runs (id)")
    before = contents(tmp_path)
    for source in (tmp_path / "mlflow.db", f"sqlite:///{tmp_path}/missing.db"):
        with pytest.raises(InputError, match="as an Optuna storage"):
            dropscout.report(source)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "source", ["postgresql:/ada:secret@db/x", "host=db password=secret", "nosuch://a:secret@db/x"]
)
def test_a_password_is_neither_echoed_nor_a_folders_name(source):
    with pytest.raises(InputError) as refusal:
        dropscout.report(source)
    assert "secret" not in f"{refusal.value} {report_folder([source])}"


def test_trials_dataframe_does_not_say_its_direction(tmp_path):
    study = searched()
    study.trials_dataframe().to_csv(tmp_path / "trials.csv")
    for source in (study.trials_dataframe(), tmp_path / "trials.csv"):
        with pytest.raises(InputError, match="add --maximize or --minimize"):
            dropscout.report(source)
        found = dropscout.report(source, minimize=True).recommendation
        assert found == dropscout.report(study).recommendation
    assert dropscout.report(study, metric="val_accuracy").table.maximize


def test_of_several_objectives_one_is_named_and_keeps_its_direction():
    study = optuna.create_study(directions=["maximize", "minimize"])
    study.optimize(lambda trial: (trial.suggest_float("dropout.mlp", 0.1, 0.5), trial.number), 3)
    with pytest.raises(InputError, match="--metric; found values_0, values_1"):
        dropscout.report(study)
    table = dropscout.report(study, metric="values_1").table
    assert (table.sites, table.maximize) == (("mlp",), False)


@pytest.mark.parametrize(
    ("export", "site", "failed"),
    [
        ("ray_tune", "model/attn_pdrop", 1),
        ("ray_tune.csv", "model/attn_pdrop", 0),
        ("mlflow_search_runs.csv", "attn_pdrop", 1),
    ],
)
def test_exports_whose_prefixes_mark_the_settings(export, site, failed):
    report = dropscout.report(EXPORTS / export)
    found = report.recommendation
    assert (found.verdict, found.configuration.dropout) == ("use_dropout", {site: 0.2})
    assert (found.leader.trainings, found.baseline.trainings) == (3, 3)
    assert found.leader.value == pytest.approx(0.3, abs=0.01)
    assert report.counts["failed"] == failed


def test_cv_results(tmp_path):
    from sklearn.base import BaseEstimator
    from sklearn.model_selection import GridSearchCV

    class Network(BaseEstimator):
        def __init__(self, dropout_rate=0.0, layers=(8,)):
            self.dropout_rate, self.layers = dropout_rate, layers

        def fit(self, features):
            return self

        def score(self, features):
            return features.mean() / 100 - LOSS[self.dropout_rate] - len(self.layers)

    grid = {"dropout_rate": list(LOSS), "layers": [(8,), (8, 8)]}
    results = (
        GridSearchCV(Network(), grid, cv=3, return_train_score=True).fit(np.eye(6)).cv_results_
    )
    pd.DataFrame(results).to_csv(tmp_path / "cv.csv")
    for source in (results, tmp_path / "cv.csv"):
        report = dropscout.report(source)
        best = report.best_observed
        assert best.configuration.dropout == {"dropout_rate": 0.2}
        assert (best.configuration.params, best.trainings) == ({"layers": [8]}, 1)
        assert "fair test score" not in " ".join(report.table.notices)


def runs():
    """What a tracker holds of a LoRA sweep: each run's options and its logged values."""
    for number, (rate, seed) in enumerate((r, s) for r in LOSS for s in (1, 2, 3)):
        options = {"lora_dropout": rate, "hidden_dropout_prob": 0.1, "classifier_dropout": None}
        options |= {"seed": seed, "output_dir": f"out/{number}", "drop_last": False, "lr": 3e-4}
        logged = {"eval/loss": LOSS[rate] + number / 1000, "train/loss": rate, "epoch": 9 + number}
        yield f"run-{number}", options, logged | {"eval/runtime": number, "sharpness": number**2}


TRACKED = {
    "W&B's button": [
        {"Name": name, "State": "finished", "Notes": "-", "Created": "2025-01-01", **ours, **log}
        for name, ours, log in runs()
    ],
    "W&B's API": [
        {"summary": log | {"grad": np.nan}, "config": ours, "name": name}
        for name, ours, log in runs()
    ],
    "MLflow's button": [
        {"Duration": "2.7h", "Run ID": name, "Status": "FINISHED", **ours, **log}
        for name, ours, log in runs()
    ],
}


@pytest.mark.parametrize("rows", TRACKED.values(), ids=TRACKED)
def test_a_trackers_logged_values_and_constant_dropout_leave_repeats_as_repeats(rows, tmp_path):
    pd.DataFrame(rows).to_csv(tmp_path / "export.csv")
    report = dropscout.report(tmp_path / "export.csv")
    assert (report.table.sites, report.table.params) == (("lora_dropout",), ())
    assert report.recommendation.verdict == "use_dropout"
    assert "not judged: hidden_dropout_prob" in " ".join(report.table.notices)


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "t.csv").write_text(text.replace(" / ", "\n"))
        return read_table(tmp_path / "t.csv", **options)

    return read


def rates(table):
    return {site: table.frame[f"dropout.{site}"].tolist() for site in table.sites}


@pytest.mark.parametrize("name", ["dropout_rate", "Dropout", "drop_out", "dropoutP", "resid_pdrop"])
def test_names_of_rates(read, name):
    others = "lr_drop,dropout_layers,dropout_type,acc_with_dropout"
    table = read(f"{name},{others},val_f1 / 0,0.1,1,a,0.5,0.7 / 0.2,0.5,2,b,0.6,0.8")
    assert rates(table) == {name: [0, 0.2]}


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("p,acc / 0,7 / 0.2,8", {"sites": {"P": None}}, {"p": [0, 0.2]}),
        ("keep_prob,acc / 1,7 / 0.8,8", {}, {"1-keep_prob": [0, 0.2]}),
        ("dropout_keep,acc / 0.5,7 / 0.8,8", {}, {"1-dropout_keep": [0.5, 0.2]}),
        ("keep,acc / 0.9,7 / 0.8,8", {"sites": {"keep": "mlp"}}, {"mlp": [0.1, 0.2]}),
        ("Dropout (%),acc / 0,7 / 20,8", {}, {"Dropout (%)": [0, 0.2]}),
        ("Dropout;acc / 0;7,5 / 0,2;8,5", {}, {"Dropout": [0, 0.2]}),
        ("dropout,acc / ,7 / 0.2,8 / 0.3,9", {}, {"dropout": [0.2, 0.3]}),
        ("use_dropout,dropout,acc / False,0.4,7 / True,0.2,8", {}, {"dropout": [0, 0.2]}),
        ("dropout,attn_drop,acc / 0,0.1,7 / 0,0.2,8", {}, {"attn_drop": [0.1, 0.2]}),
    ],
)
def test_what_rates_hold(read, text, options, expected):
    assert rates(read(text, **options)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dropout,acc / 0.5,7 / 1.0,8", "line 3: dropout is 1, .* name it keep_prob"),
        ("dropout,train_acc / 0,0.99 / 0.2,0.9", "--metric, as none is a validation score"),
        ("dropout,train_acc,test_acc / 0,0.99,0.8 / 0.2,0.9,0.85", "found train_acc, test_acc"),
        ("dropout,loss,test_acc / 0,0.01,0.8 / 0.2,0.1,0.85", "name the score with --metric"),
        ("dropout,val_acc,val_loss / 0,0.8,0.4 / 0.2,0.9,0.3", "found val_acc, val_loss"),
        ("dropout,metric / 0,0.8 / 0.2,0.9", "add --maximize or --minimize"),
        ("dropout,run1,run2 / 0,0.91,0.92 / 0.2,0.85,0.86", "add --maximize or --minimize"),
    ],
)
def test_what_is_ambiguous_gives_the_option_to_type(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_column_for_each_repeat(read):
    text = "Drop Rate,run1,run2,run3,mean / 0,80.1,80.6,,80.3 / 0.2,85.1,84.8,85.5,85.1"
    assert read(text, examples=1000).maximize
    table = read(text, maximize=True)
    assert sorted(table.frame[table.column]) == [80.1, 80.6, 84.8, 85.1, 85.5]
    assert (table.params, table.maximize, "seed" in table.frame) == ((), True, False)
    table = read("dropout,loss_seed1,loss_seed2,mean_loss / 0,5,6,5.5 / 0.2,3,4,3.5")
    assert (table.frame["seed"].nunique(), table.column, table.maximize) == (2, "loss", False)


@pytest.mark.parametrize(
    "text",
    [
        "dropout,acc_fold1,acc_fold2 / 0,70,72 / 0.2,80,84 / 0.5,90,",
        "dropout,fold,acc / 0,1,70 / 0,2,72 / 0.2,1,80 / 0.2,2,84 / 0.5,1,90",
    ],
)
def test_folds_are_one_training_and_need_to_be_whole(read, text):
    table = read(text)
    assert (table.params, table.frame["acc"].fillna(0).tolist()) == ((), [71, 82, 0])


def test_settings_that_look_like_results_stay_settings(read):
    rows = [
        f"{rate},{bits},{weight},{lr},{epochs},0.{seed}{bits}"
        for seed, (rate, bits, weight, lr, epochs) in enumerate(
            [(0, 16, 1, 0.011, 5), (0, 32, 2, 0.02, 9), (0.1, 16, 2, 0.5, 7), (0.1, 32, 1, 0.3, 6)]
        )
    ]
    table = read(" / ".join(["dropout,precision,lambda_loss,lr,epochs,acc", *rows]))
    assert table.params == ("precision", "lambda_loss", "lr", "epochs")


def test_a_sweep_without_a_baseline_gets_its_best_and_a_study_that_would_settle_it(tmp_path):
    sweep = {"dropout": [0.1, 0.3, 0.5], "lr": [0.1, 0.2, 0.2], "val_loss": [0.5, 0.3, 0.4]}
    found = dropscout.report(sweep, out=tmp_path).recommendation
    best = json.loads((tmp_path / "report.json").read_text())["best_observed"]
    assert (found.verdict, best["dropout"]) == ("inconclusive", {"dropout": 0.3})
    assert str(tmp_path / "settle.toml") in found.next_step

    (tmp_path / "train.py").write_text("def objective(trial):\n    return 0.0\n")
    plan = dropscout.plan(tmp_path / "settle.toml")
    assert ([site.name for site in plan.sites], plan.configurations) == (["dropout"], 8)

    edited = (tmp_path / "settle.toml").read_text().replace("train.py", "mine.py")
    (tmp_path / "settle.toml").write_text(edited)
    assert "settle-2.toml" in dropscout.report(sweep, out=tmp_path).recommendation.next_step
    assert (tmp_path / "settle.toml").read_text() == edited


def test_trials_that_are_left_out_do_not_change_a_settings_type(read):
    table = read("dropout,epochs,frozen,acc / 0.1,5,True,7 / 0.2,9,False,8 / ,,,6")
    assert table.frame[["epochs", "frozen"]].dtypes.tolist() == [int, bool]
    with pytest.raises(InputError, match="no finished training to compare"):
        read("dropout.a,state,acc / 0.1,running,7")


def test_a_tools_header_as_a_spreadsheet_respells_it(read):
    header = "Number,Value,Params Dropout,User Attrs Val Mae"
    table = read(f"```csv / {header} / 0,7,0.1,1 / 1,8,0.2,2 / ```", maximize=True)
    assert (table.column, table.sites, table.params) == ("value", ("dropout",), ())
    assert rates(read("``` / dropout,acc / 0,7 / 0.2,8 / ```")) == {"dropout": [0, 0.2]}
