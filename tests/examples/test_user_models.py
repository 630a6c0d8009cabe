import difflib
import json
import runpy
from pathlib import Path

import pandas as pd
import pytest

import dropscout

EXAMPLES = Path(__file__).parents[2] / "examples"
SMALL = {"search.budget": 4, "search.confirm_seeds": 0, "resources.cpus": 1}

pytestmark = pytest.mark.usefixtures("shared_ray")


def trials(study, out, overrides=None):
    dropscout.run(study, out=out, overrides=SMALL | (overrides or {}), progress=False)
    assert json.loads((out / "report.json").read_text())["recommendation"]["verdict"]
    table = pd.read_csv(out / "trials.csv")
    assert set(table["state"]) == {"complete"}
    return table


def test_digits(tmp_path):
    table = trials(EXAMPLES / "digits" / "study.toml", tmp_path, {"training.epochs": 8})
    assert {"dropout.conv1", "dropout.conv2", "dropout.hidden"} <= set(table)
    assert table["test"].max() > 0.8


def test_own_loop_tries_no_dropout_and_the_original_placement(tmp_path):
    study = runpy.run_path(str(EXAMPLES / "own_loop" / "after.py"))["study"]
    table = trials(study, tmp_path)
    assert {(0, 0), (0, 0.5)} <= set(zip(table["dropout.1"], table["dropout.4"], strict=True))
    assert table["validation"].min() > 0.85


def test_own_loop_adds_at_most_ten_lines():
    before, after = (
        (EXAMPLES / "own_loop" / name).read_text().splitlines()
        for name in ("before.py", "after.py")
    )
    assert sum(line.startswith("+ ") for line in difflib.ndiff(before, after)) <= 10


def test_transformer(tmp_path, real_data):
    rows = (real_data / "sick" / "SICK_train.txt").read_text().splitlines(keepends=True)
    (tmp_path / "sick.txt").write_text("".join(rows[:61]))
    overrides = {"data.train": str(tmp_path / "sick.txt"), "training.epochs": 1, "search.budget": 2}
    overrides |= {"space.train_size": 16, "space.batch_size": 8}
    table = trials(EXAMPLES / "transformer" / "study.toml", tmp_path / "run", overrides)
    assert set(table["dropout.bert.encoder.layer.*.output.dropout"]) == {0, 0.1}
