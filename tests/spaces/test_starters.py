"""The study files that `init` writes for a user's own code."""

import shutil
import tomllib
from pathlib import Path

import pytest

import dropscout
from dropscout.search.prepare import prepare
from dropscout.spaces.loading import load_study
from dropscout.spaces.starters import starters

EXAMPLES = Path(__file__).parents[2] / "examples"
OPTIONS = """
parser.add_argument("data")
parser.add_argument("-d", "--dropout", type=float, default=0.1)
parser.add_argument("--attn_pdrop", type=float)
parser.add_argument("--drop-path-rate", type=float)
parser.add_argument("--no-dropout", action="store_true")
parser.add_argument("--drop-last", type=bool)
parser.add_argument("--lr", type=float)
parser.add_argument("--task", required=True)
parser.add_argument("--manualSeed", type=int)
parser.add_argument("--output_dir")
print("eval mode", f"train loss {a}, val loss {b}")  # é
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(script, out="study.toml"):
    return tomllib.loads(dropscout.init(script, out).read_text(encoding="utf-8"))


@pytest.mark.parametrize("way", starters())
def test_each_way_in_has_a_valid_study(way):
    assert load_study(dropscout.init(way)).search.budget == 60


@pytest.mark.parametrize(
    ("script", "opening"),
    [
        ("argparse_script/train.py", "Any program"),
        ("char_gpt/before.py", "Your own training loop"),
        ("digits/model.py", "Your model and data"),
        ("lightning/before.py", "A Lightning script"),
        ("trainer_lora/after.py", "A Hugging Face Trainer"),
    ],
)
def test_a_script_gets_the_study_for_its_way_in(script, opening):
    assert dropscout.init(EXAMPLES / script).read_text().startswith(f"# {opening}")


def test_the_study_of_an_argparse_script_needs_no_edit():
    shutil.copy(EXAMPLES / "argparse_script" / "train.py", "my {new} script.py")
    experiment = prepare(load_study(dropscout.init("my {new} script.py", "studies/a.toml")))
    assert [site.name for site in experiment.sites] == ["input", "hidden"]
    assert experiment.trainer.metric.name == "val_accuracy"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_options_are_told_apart_by_their_names(encoding):
    Path("train.py").write_text(OPTIONS, encoding, newline="\r\n")
    assert written("train.py")["model"] == {
        "command": "python train.py DATA --dropout {dropout.model} --attn_pdrop {dropout.attn} "
        "--drop-path-rate {dropout.drop_path} --task TASK --manualSeed {seed} "
        "--output_dir {folder}",
        "metric": "val loss",
    }


@pytest.mark.parametrize(
    ("reads", "keys"),
    [
        ("instantiate(cfg.model)", "model.dropout={dropout.hidden} seed={seed}"),
        (
            "cfg.model.attn_drop, cfg.model.width, cfg.train.seed",
            "model.attn_drop={dropout.attn} train.seed={seed}",
        ),
    ],
)
def test_a_hydra_script_is_given_the_keys_that_it_reads(reads, keys):
    Path("a.py").write_text(f"import hydra\ndef main(cfg): {reads}")
    assert written("a.py")["model"]["command"] == f"python a.py {keys} hydra.run.dir={{folder}}"


def test_a_models_own_dropout_modules_are_its_first_sites():
    Path("a.py").write_text("self.drop = nn.Dropout(0.1)\ndef fit(trial): ...")
    study = written("a.py")
    assert (study["model"]["objective"], study["dropout"]["sites"]) == ("a.py:fit", ["**.drop"])


def test_a_script_that_is_not_yet_an_objective_is_told_what_to_change():
    with pytest.raises(dropscout.InputError, match=r"def train\(trial\)"):
        dropscout.plan(dropscout.init(EXAMPLES / "char_gpt" / "before.py"))


@pytest.mark.parametrize(
    ("name", "message"),
    [("lightening", "did you mean 'lightning'"), ("b.py", "no such file"), ("a.py", "not valid")],
)
def test_nothing_is_written_for_bad_input(name, message):
    Path("a.py").write_text("def")
    with pytest.raises(dropscout.InputError, match=message):
        dropscout.init(name)
    assert not Path("study.toml").exists()
