"""A program as the model: what it is given, how it ends, and what a study notices of it."""

import json
import shutil
from pathlib import Path

import psutil
import pytest

from dropscout import InputError, Study
from dropscout.search.prepare import prepare
from dropscout.spaces.command import Command
from dropscout.spaces.configuration import Configuration
from dropscout.training.protocol import Pack
from tests.bilstm_support import Recorder
from tests.commands import alive, wait_until, write
from tests.search.record.opening import opened

LINE = "python -S train.py {dropout.a} {seed} {folder}"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "my é project").mkdir()
    monkeypatch.chdir(tmp_path / "my é project")


def prepared(source="", command=LINE, model=None, **tables):
    write(Path(), {"train.py": source})
    return prepare(
        Study(model={"command": command, "metric": "val_loss", **(model or {})}, **tables)
    )


def trained(experiment, params=None, prune=None):
    observer, folder = Recorder(prune), Path("trials/4").absolute()
    pack = Pack((Configuration({"a": 0.25}, params or {}),), 7, 4, folder, threads=3)
    experiment.trainer.train(pack, "cpu", observer)
    return observer.outcomes[0]


def test_the_program_gets_its_values_untouched_by_any_shell_and_its_output_is_kept(monkeypatch):
    source = """
        import json, os, sys
        names = "P", "OMP_NUM_THREADS", "CUDA_VISIBLE_DEVICES"
        with open(sys.argv[3] + "/seen", "w") as file:
            json.dump([sys.argv[1:], [os.environ[name] for name in names]], file)
        print("val_loss: 0.5\\nval_loss: 0.25\\nval_loss: 0.75\\ntest_loss: 1", file=sys.stderr)
    """
    name = "a b; touch $HOME/x '{seed}'"
    command, env = LINE + " --name={name} '{{\"n\": {number}}}'", {"P": "{dropout.a}/{device}"}
    experiment = prepared(source, command, {"env": env, "select": "best"}, space={"name": name})
    outcome = trained(experiment, {"name": name})
    assert json.loads(Path("trials/4/seen").read_text()) == [
        ["0.25", "7", str(Path("trials/4").absolute()), f"--name={name}", '{"n": 4}'],
        ["0.25/cpu", "3", ""],
    ]
    assert (outcome.scores, outcome.best_step) == ({"validation": 0.25, "test": 1}, 2)
    assert "test_loss: 1" in Path("trials/4.log").read_text()


def test_values_are_written_as_argparse_and_hydra_read_them():
    command = Command.of(
        "x --sizes {sizes} m.sizes={sizes} on={on} {flag} \\\n --gone {gone} {none}"
    )
    values = {"sizes": [64, 32], "on": True, "flag": "", "none": None}
    assert command.line(values) == "x --sizes 64 32 'm.sizes=[64,32]' on=true null"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"space": {"lr": [1, 2]}}, "neither it nor model.env has {lr}"),
        ({"dropout": {"sites": ["a", "b"]}}, "has {dropout.b}"),
        ({"dropout": {"kinds": ["standard", "word"]}}, "has {kind.a}"),
        ({"command": LINE + " {sed}"}, "did you mean 'seed'"),
        ({"command": "python train.py {dropout}"}, "as in {dropout.hidden}"),
        ({"command": LINE + " {epochs}"}, "needs training.epochs"),
        ({"command": LINE + " {"}, "write it twice"),
        ({"command": LINE + " 'x"}, "no closing quotation"),
        ({"command": LINE + " 2>&1"}, "no shell runs it"),
        ({"command": LINE + ' "$DATA/x"'}, "no shell runs it, so `$DATA`"),
        ({"command": "GPU=0 " + LINE}, "Put variables in model.env"),
        ({"command": "pyhton train.py"}, "no such program"),
        ({"command": "train.py"}, "as in `python train.py`"),
        ({"command": "python trian.py"}, "no such file"),
        ({"command": LINE + " --hub-token hf_abc"}, "would be stored"),
        ({"model": {"env": {"WANDB_API_KEY": "abc"}}}, "would be stored"),
        ({"model": {"metric": None}}, "needs metric"),
    ],
)
def test_a_command_that_cannot_work_is_refused_before_it_runs(options, message):
    with pytest.raises(InputError) as refusal:
        prepared(**options)
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    ("source", "cause", "message"),
    [
        ("print('start\\nvalloss 0.5')", "no_score", "no value of val_loss (model.metric); last"),
        ("print('val_loss: 0.5'); 1 / 0", "exception", "status 1; last output: ZeroDivisionError"),
        ("import os; os.kill(os.getpid(), 9)", "exception", "signal 9"),
        ("raise SystemExit('CUDA out of memory')", "out_of_memory", "CUDA out of memory"),
        ("print('val_loss: 0.5\\nval_loss: nan')", "diverged", "val_loss nan"),
        ("input()", "exception", "EOFError"),
        ("print('Val. Loss: 0.5')", "bad_input", 'one of "Val. Loss"'),
    ],
)
def test_a_failure_has_the_programs_last_lines(source, cause, message):
    failure = trained(prepared(source)).failure
    assert failure.cause == cause
    assert message in failure.message.splitlines()[0]


@pytest.mark.parametrize(
    ("ending", "options", "state"),
    [("time.sleep(60)", {"start_new_session": True}, "pruned"), ("", {}, "complete")],
)
def test_nothing_that_the_program_started_outlives_it(ending, options, state):
    source = f"""
        import subprocess, time
        child = subprocess.Popen(["sleep", "60"], **{options})
        open("child", "w").write(str(child.pid))
        print("val_loss: 0.5")
        {ending}
    """
    outcome = trained(prepared(source), prune={0: 1} if ending else None)
    assert (outcome.state, outcome.scores) == (state, {"validation": 0.5})
    child = int(Path("child").read_text())
    wait_until(lambda: not alive(p for p in psutil.process_iter() if p.pid == child), seconds=20)


def test_the_best_value_of_a_lone_progress_bar_is_not_guessed():
    source = r"print('val_loss=0.5\rval_loss=0.25\rval_loss=0.75')"
    assert trained(prepared(source)).scores == {"validation": 0.75}
    assert "one progress bar" in trained(prepared(source, model={"select": "best"})).error


@pytest.mark.parametrize(("metric", "is_refused"), [("val_auc", True), ("mean val_auc", False)])
def test_one_fold_does_not_count_as_the_whole(metric, is_refused):
    source = r"print('Fold 1/2\nval_auc 0.5\nFold 2/2\nval_auc 1.0\nMean val_auc: 0.75')"
    mistakes = trained(prepared(source, model={"metric": metric})).as_run["evidence"]["mistakes"]
    assert ("repeated_steps" in mistakes) == is_refused


def test_a_bare_name_is_never_pruned_on_the_training_loss():
    source = "import time; print('iter 1 loss 9.0'); time.sleep(0.1); print('val loss 0.5')"
    outcome = trained(prepared(source, model={"metric": "loss"}), prune={0: 1})
    assert outcome.scores == {"validation": 0.5}


def test_a_program_that_resumes_keeps_its_earlier_points():
    source = """
        import os, sys
        last = sys.argv[3] + "/last"
        for epoch in [2, 3] if os.path.exists(last) else [0, 1, 2]:
            print(f"epoch {epoch} val_loss {abs(epoch - 1) + 0.5}")
        if not os.path.exists(last):
            open(last, "w"), sys.exit(1)
    """
    experiment = prepared(source, model={"select": "best"})
    assert trained(experiment).state == "failed"
    outcome = trained(experiment)
    assert [point.step for point in outcome.curve] == [0, 1, 2, 3]
    assert outcome.scores == {"validation": 0.5}


@pytest.mark.parametrize(("command", "alone"), [(LINE, False), ("python train.py", True)])
def test_trainings_that_would_share_a_checkpoint_run_one_at_a_time(command, alone):
    experiment = prepared("torch.save(model, 'best.pt'); torch.load('best.pt')", command)
    assert experiment.one_at_a_time == alone
    assert ("unpaired" in " ".join(experiment.model["notices"])) == alone


FILES = {
    "study.toml": """
        [model]
        command = "bash run.sh --epochs 10 --p {dropout.a} --config extra.json --out result.yaml"
        metric = "val_loss"
    """,
    "run.sh": 'TOKEN=hunter2\npython -m src.train "$@"\n',
    "extra.json": '{"width": 64}',
    "result.yaml": "loss: 1",
}
SOURCE = {
    "train.py": "from .net import DEPTH\n# a comment\nhydra.main(config_path='conf')",
    "net.py": "DEPTH = 2",
}


@pytest.mark.parametrize(
    ("file", "old", "new", "shown"),
    [
        ("study.toml", "10", "20", r"\+ --epochs 20"),
        ("study.toml", "val_loss", "val_err", "model.metric"),
        ("run.sh", '"$@"', '"$@" --fast', "run.sh"),
        ("extra.json", "64", "128", "128"),
        ("src/net.py", "2", "3", r"\+ DEPTH = 3"),
        ("src/conf/db.yaml", "0.1", "0.2", r"\+ lr: 0.2"),
        ("src/train.py", "a comment", "another", None),
        ("result.yaml", "1", "2", None),
    ],
)
def test_an_edit_is_noticed_wherever_the_command_leads_also_after_a_move(file, old, new, shown):
    write(Path("first"), FILES)
    write(Path("first/src"), SOURCE)
    write(Path("first/src/conf"), {"db.yaml": "lr: 0.1\npassword: hunter2\n"})
    first = opened("first/study.toml", Path("first/run")).train()
    assert "hunter2" not in first.store.header.model_dump_json()
    count = first.trainings
    first.store.disconnect()

    moved = Path(shutil.move("first", "second"))
    (moved / file).write_text((moved / file).read_text().replace(old, new))
    if shown:
        with pytest.raises(InputError, match=shown):
            opened(moved / "study.toml", moved / "run")
    else:
        assert opened(moved / "study.toml", moved / "run").trainings == count
