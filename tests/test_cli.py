import json
import re
import subprocess
import sys
from pathlib import Path

import optuna
import pytest

import dropscout as package
from dropscout.cli import app
from dropscout.spaces.presets import presets
from tests.commands import dropscout

HEAVY = ("torch", "ray", "optuna", "pandas")
DOCS = Path(__file__).parent.parent / "docs"


def imported_by(*arguments):
    words = [sys.executable, "-X", "importtime", "-m", "dropscout", *arguments]
    done = subprocess.run(words, capture_output=True, text=True)
    return done, set(re.findall(r"\| +(\w+)$", done.stderr, re.MULTILINE))


@pytest.mark.parametrize("command", [info.callback.__name__ for info in app.registered_commands])
def test_help_has_an_example_and_loads_no_heavy_library(command):
    done, imported = imported_by(command, "--help")
    assert f"Example: dropscout {command}" in done.stdout
    assert "typer" in imported
    assert not imported & {*HEAVY, "numpy"}
    assert callable(getattr(package, command))


@pytest.mark.parametrize("mistake", ["dropout.rates=1", "dropout.sites=mpl", "data.train=no.tsv"])
def test_bad_input_is_one_line_and_status_2_before_anything_starts(tmp_path, mistake):
    done, imported = imported_by("run", "quickstart", "--out", tmp_path / "run", "--set", mistake)
    (line,) = [line for line in done.stderr.splitlines() if not line.startswith("import time")]
    assert done.returncode == 2
    assert line.startswith(f"error: {mistake.partition('=')[0]}")
    assert not imported & {"torch", "ray"}
    assert not (tmp_path / "run").exists()


def test_init_lists_the_presets_and_never_overwrites(tmp_path):
    listing = dropscout("init", cwd=tmp_path).stdout
    assert all(name in listing for name in (*presets(), "lightning", "command"))
    (tmp_path / "study.toml").write_text("mine")
    assert "exists already" in dropscout("init", "quickstart", cwd=tmp_path, status=2).stderr
    assert (tmp_path / "study.toml").read_text() == "mine"


def test_plan_counts_the_papers_protocol_on_local_files(real_data):
    files = {
        "train": "scitail/scitail_train_fewshot.tsv",
        "validation": "scitail/scitail_dev.tsv",
        "embeddings": "glove/glove.6B.50d.nli-vocab.txt.gz",
    }
    settings = [f"--set=data.{key}={real_data / file}" for key, file in files.items()]
    settings += ["--set=space.hidden_size=[4, 8]"]
    plan = json.loads(dropscout("plan", "paper-scitail", "--json", *settings).stdout)
    assert plan["data"]["validation"] == {"examples": 1304, "dropped": 0}
    assert len(plan["data"]["labels"]) == 2
    assert [site["name"] for site in plan["sites"]][:2] == ["embedding", "recurrent"]
    assert plan["parameters"]["word_embedding"] % 50 == 0
    assert plan["trainings"] == 2 * (36 + 55) + 4 * 5
    assert plan["seconds"] > 0


def test_the_documented_study_file_is_valid(tmp_path):
    (text,) = re.findall(r"```toml\n(.*?)```", (DOCS / "study-file.md").read_text(), re.DOTALL)
    (tmp_path / "study.toml").write_text(text)
    assert "Trainings: 60" in dropscout("plan", tmp_path / "study.toml").stdout


def test_report_reads_the_papers_table(real_data, tmp_path):
    table = real_data / "tables" / "gajbhiye2018_scitail.csv"
    output = dropscout("report", table, "--examples", 2126, cwd=tmp_path).stdout
    report = json.loads((tmp_path / "gajbhiye2018_scitail-report" / "report.json").read_text())
    assert report["recommendation"]["verdict"] == "inconclusive"
    assert "report.md" in output
    assert "\x1b" not in output


def test_names_are_not_read_as_markup_in_the_terminal(tmp_path):
    name = "[bold]</script><b>&_%[/x]"
    (tmp_path / "t.csv").write_text(f"dropout.{name},score\n0,1\n0,1.1\n0.1,9\n0.1,9.1\n")
    assert name in dropscout("report", "t.csv", "--metric", "score", cwd=tmp_path).stdout


@pytest.mark.parametrize("command", ["status", "report"])
def test_a_folder_without_a_study_is_bad_input_and_stays_empty(tmp_path, command):
    assert "holds no study" in dropscout(command, tmp_path, status=2).stderr
    assert not list(tmp_path.iterdir())


def test_another_tools_optuna_study_can_be_analysed():
    def loss(trial):
        rates = [trial.suggest_categorical(name, [0.0, 0.3]) for name in ("p_in", "p_out")]
        return 1 - rates[0] + rates[1] + trial.number % 5 / 1000

    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    study.optimize(loss, n_trials=40)
    analysis = package.report(study, sites={"p_in": "input", "p_out": "output"})
    assert analysis.recommendation.verdict == "use_dropout"
    assert analysis.recommendation.configuration.dropout == {"input": 0.3}
