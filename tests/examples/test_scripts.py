"""The examples that began as ordinary scripts, each trained with and without dropout."""

import difflib
import os
import sys
from pathlib import Path

import pytest

from dropscout.search.prepare import prepare
from dropscout.spaces.configuration import Configuration
from dropscout.spaces.loading import load_study
from dropscout.training.protocol import Pack
from tests.bilstm_support import Recorder

EXAMPLES = Path(__file__).parents[2] / "examples"
TINY = {
    "char_gpt": {"STEPS": 3},
    "lightning": {"EPOCHS": 1},
    "tabular_folds": {"EPOCHS": 1},
    "trainer_lora": {"EPOCHS": 1},
}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", os.environ.copy())


def trained(experiment, rate):
    rates = {site.name: rate for site in experiment.sites if rate}
    observer, folder = Recorder(), Path("trials", str(rate)).absolute()
    experiment.trainer.train(Pack((Configuration(rates, {}),), 1, 0, folder), "cpu", observer)
    outcome = observer.outcomes[0]
    assert outcome.error is None
    assert outcome.as_run["evidence"]["mistakes"] == {}
    return outcome


@pytest.mark.parametrize(
    ("name", "gives"),
    [
        ("char_gpt", lambda outcome: len(outcome.examples["reserved"]) == 240),
        ("lightning", lambda outcome: "test" in outcome.scores),
        ("tabular_folds", lambda outcome: len(outcome.folds) == 5),
        ("trainer_lora", lambda outcome: "eval_accuracy" in outcome.metrics),
    ],
    ids=TINY,
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_objective_trains_differently_with_dropout(name, gives):
    experiment = prepare(load_study(EXAMPLES / name / "study.toml"))
    experiment.functions["model.objective"].__globals__.update(TINY[name])
    plain, dropped = trained(experiment, 0), trained(experiment, 0.5)
    assert (plain.scores, plain.metrics) != (dropped.scores, dropped.metrics)
    assert gives(dropped)
    assert all(path.is_relative_to("trials") for path in Path().rglob("*") if path.is_file())


def test_the_argparse_script_runs_as_it_is(monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    study = load_study(EXAMPLES / "argparse_script" / "study.toml", {"training.epochs": 2})
    outcome = trained(prepare(study), 0.1)
    assert [point.step for point in outcome.curve] == [0, 1]
    assert min(outcome.scores["validation"], outcome.scores["test"]) > 0.3
    assert "--p-input 0.1 --p-hidden 0.1" in Path("trials/0.1.log").read_text()


@pytest.mark.parametrize("name", TINY)
def test_at_most_six_lines_are_added_changed_or_removed(name):
    before, after = (
        [line for line in (EXAMPLES / name / file).read_text().splitlines() if line]
        for file in ("before.py", "after.py")
    )
    edits = difflib.SequenceMatcher(a=before, b=after).get_opcodes()
    assert sum(max(j - i, m - k) for edit, i, j, k, m in edits if edit != "equal") <= 6
