"""A study as format 1 stores it, which every later version must open whole."""

import json
import sqlite3
import tomllib
from contextlib import closing
from pathlib import Path

import pytest

import dropscout
from dropscout.search.record import Store
from tests.commands import rows, write
from tests.search.record.opening import opened

STORED = Path(__file__).with_name("format_1.sql").read_text()
# As version 0.1.0 stored `run study.toml --set 'dropout.rates=[0.2, 0.4]'`, in another folder.
OBJECTIVE = Path(__file__).with_name("format_1_objective.sql").read_text()
PROJECT = {
    "train.py": """
        import torch
        from torch import nn


        def train(trial):
            layers = nn.Linear(4, 16), nn.ReLU(), nn.Dropout(0.5), nn.Linear(16, 1)
            model = trial.apply(nn.Sequential(*layers))
            inputs = torch.randn(64, 4)
            optimizer = torch.optim.SGD(model.parameters(), 0.1)
            for _ in range(5):
                optimizer.zero_grad()
                (model(inputs) - inputs[:, :1]).square().mean().backward()
                optimizer.step()
            with torch.no_grad():
                return (model.eval()(inputs) - inputs[:, :1]).square().mean().item()
    """,
    "study.toml": """
        [model]
        objective = "train.py:train"
        metric = "val_loss"

        [dropout]
        sites = ["0"]
        rates = [0.2]

        [search]
        sampler = "grid"
        confirm_seeds = 2
    """,
}


def restore(folder, script):
    with closing(sqlite3.connect(folder / "study.db")) as database:
        database.executescript(script)
    return folder


def test_format_1_opens_with_its_scores_curves_examples_and_record(tmp_path):
    folder = restore(tmp_path, STORED)
    assert dropscout.status(folder).state == "finished"
    report = dropscout.report(folder)
    table = report.table
    assert table.frame["stage"].tolist() == ["explore"] * 3 + ["confirm"] * 6
    assert table.frame["dropout.embedding"].tolist() == [0, 0.2, 0.4] * 3
    assert table.frame["validation"].tolist()[3:6] == pytest.approx([0.532, 0.533, 0.462])
    assert table.example_scores["reserved"][4].sum() == 559
    assert len(table.curves) == 27
    assert table.record["trainings"][8]["pack"] == [6, 7, 8]
    assert table.record["settings"]["space"]["hidden_size"] == 16
    assert report.recommendation.confirmed


def test_a_newer_format_is_refused(tmp_path):
    folder = restore(tmp_path, STORED.replace('"format": 1', '"format": 3'))
    with pytest.raises(dropscout.InputError, match="has format 3"):
        dropscout.status(folder)


def test_a_built_in_models_study_is_taken_up_and_stored_as_format_2(tmp_path):
    tables = Store.existing(restore(tmp_path, STORED)).header.study
    del tables["dropout"]["others"]
    opened(dropscout.Study(**tables), tmp_path)
    with closing(sqlite3.connect(tmp_path / "study.db")) as database:
        query = "SELECT value_json FROM study_system_attributes WHERE key = 'dropscout:study'"
        assert json.loads(database.execute(query).fetchone()[0])["format"] == 2
    assert len(dropscout.report(tmp_path).table.frame) == 9


@pytest.fixture
def old_run(tmp_path, monkeypatch):
    write(tmp_path, PROJECT)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs" / "study").mkdir(parents=True)
    return restore(tmp_path / "runs" / "study", OBJECTIVE)


def test_an_objectives_training_is_repeated_with_its_other_dropout_off(old_run):
    in_python = dropscout.Study(**tomllib.loads(PROJECT["study.toml"]))
    for study in (None, in_python):
        repeated = dropscout.rerun(old_run, 1, study=study)
        assert repeated.repeated_scores == pytest.approx(repeated.recorded_scores, rel=1e-4)
        assert "your code was not compared" in repeated.changes[-1]


def test_an_objectives_study_adopts_its_code_once_and_keeps_its_defaults(old_run):
    first = opened("study.toml", old_run).notices
    assert "adopts the code" in first
    again = opened("study.toml", old_run)
    assert "adopts the code" not in again.notices
    assert "goes on maximizing val_loss, though lower looks better" in again.notices
    assert again.experiment.trainer.metric.maximize
    assert again.experiment.study.dropout.others == "off"
    assert again.experiment.study.dropout.rates == [0.2, 0.4]

    for key, value in {"dropout.others": "keep", "search.direction": "minimize"}.items():
        with pytest.raises(dropscout.InputError, match=f"differ in {key}"):
            opened("study.toml", old_run, {key: value})
    Path("train.py").write_text(Path("train.py").read_text().replace("range(5)", "range(6)"))
    with pytest.raises(dropscout.InputError, match=r"\+ for _ in range\(6\)"):
        opened("study.toml", old_run)


def test_run_takes_it_up_without_a_flag_and_says_so_unless_it_is_quiet(old_run, capsys):
    overrides = {"search.confirm_seeds": 0}
    assert dropscout.run("study.toml", overrides=overrides).table.maximize
    assert "adopts the code" in capsys.readouterr().err
    assert len(rows(old_run)) == 9
    dropscout.run("study.toml", overrides=overrides, progress=False)
    assert capsys.readouterr().err == ""
