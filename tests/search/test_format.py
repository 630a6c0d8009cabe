"""A study as format 1 stores it, which every later version must open whole."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import dropscout

STORED = Path(__file__).with_name("format_1.sql").read_text()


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
    folder = restore(tmp_path, STORED.replace('"format": 1', '"format": 2'))
    with pytest.raises(dropscout.InputError, match="has format 2"):
        dropscout.status(folder)
