"""Studies that are interrupted, through the command line."""

import json
import os
import resource
import signal
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from dropscout import InputError, report, rerun, run, status
from tests.commands import (
    alive,
    family,
    kill,
    start,
    stock_trials,
    wait_until,
    write,
)

FILES = {
    "study.toml": """
        [model]
        objective = "models.py:train"
        [dropout]
        sites = ["a", "b", "c"]
        [search]
        sampler = "random"
        budget = 30
        confirm_seeds = 2
        [resources]
        cpus = 1
    """,
    "helper.py": "WEIGHT = 2",
    "models.py": """
        import os, subprocess, time

        def train(trial):
            import helper
            print("training", trial.seed)
            with open("started.txt", "a") as file:
                print(os.getpid(), trial.seed, trial.dropout, file=file)
            # As a command's process does, it has a group of its own.
            program = subprocess.Popen(["sleep", "600"], process_group=0)
            time.sleep(0.1)
            while os.path.exists("hold"):
                print("holding")
                time.sleep(0.3)
            program.kill()
            return helper.WEIGHT * trial.dropout["a"] + trial.seed % 7 / 100
    """,
}


def started(folder):
    file = folder / "started.txt"
    return [line.split(" ", 1) for line in file.read_text().splitlines()] if file.exists() else []


def states(folder):
    return [trial.state.name for trial in stock_trials(folder)]


def test_the_same_command_carries_on_after_any_ending(tmp_path):
    home = tmp_path / "mes études"
    write(home, FILES)
    folder = home / "runs" / "study"
    recorded = {}

    def run_until(count):
        before = len(started(home))
        process = start("run", "study.toml", cwd=home)
        wait_until(lambda: len(started(home)) >= before + count, process)
        return process

    def hold(process):
        """Until a training has said that it waits."""
        log = folder / "workers.log"
        before = log.read_text().count("holding") if log.exists() else 0
        (home / "hold").touch()
        wait_until(lambda: log.exists() and log.read_text().count("holding") > before, process)

    def note_recorded():
        for trial in stock_trials(folder):
            if trial.state.name == "COMPLETE":
                rates = {name.removeprefix("dropout."): rate for name, rate in trial.params.items()}
                training = f"{trial.user_attrs['seed']} {rates}"
                runs = [line for _, line in started(home)].count(training)
                assert recorded.setdefault(training, runs) == runs > 0

    # A terminal signals the whole group, `kill` the driver alone, and Slurm every process.
    endings = [(signal.SIGINT, "group"), (signal.SIGHUP, "group")]
    for ending, whom in [*endings, (signal.SIGTERM, "driver"), (signal.SIGTERM, "all")]:
        process = run_until(2)
        hold(process)
        ray_processes = family(process)
        assert {"raylet", "sleep"} <= {child.name() for child in alive(ray_processes)}
        (os.kill if whom == "driver" else os.killpg)(process.pid, ending)
        for child in alive(ray_processes) if whom == "all" else ():
            with suppress(psutil.NoSuchProcess):
                child.terminate()
        output, _ = process.communicate()
        assert process.returncode == 130, output
        assert "Traceback" not in output
        assert "RUNNING" not in states(folder)
        (home / "hold").unlink()
        wait_until(lambda left=ray_processes: not alive(left), seconds=2)
        note_recorded()
    assert status(folder).state == "interrupted"

    process = run_until(4)
    hold(process)
    with pytest.raises(InputError, match="in use"):
        run(home / "study.toml", folder)
    assert status(folder).state == "running"
    assert "has not finished" in " ".join(report(folder).table.notices)
    orphans = family(process)
    scratch = Path(orphans[0].environ()["HOME"])
    process.kill()
    process.wait()
    (home / "hold").unlink()
    note_recorded()

    process = run_until(2)
    assert not scratch.exists()
    wait_until(lambda: not alive(orphans), seconds=2)
    # From now on the driver's writes fail, as they do on a full disk.
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (0, 0))
    output, _ = process.communicate()
    assert process.returncode == 1, output
    assert "cannot use the study's storage" in output
    assert "Traceback" not in output
    note_recorded()

    process = run_until(1)
    psutil.Process(int(started(home)[-1][0])).kill()
    output, _ = process.communicate()
    assert process.returncode == 0, output
    note_recorded()
    assert states(folder) == ["COMPLETE"] * 30
    assert len(recorded) == 30
    assert "ray" not in output.lower(), output
    assert "training 0" in (folder / "workers.log").read_text()


def test_a_killed_pack_resumes_from_its_checkpoint_and_ends_as_if_undisturbed(tmp_path):
    settings = {
        "data.synthetic": 600,
        "training.epochs": 8,
        "space.hidden_size": 8,
        "dropout.placements": [[], ["embedding"], ["recurrent"], ["mlp"]],
        "dropout.rates": 0.3,
        "search.sampler": "grid",
        "search.confirm_seeds": 0,
        "resources.checkpoint_seconds": 0.01,
        "resources.cpus": 1,
    }
    command = [
        "run",
        "quickstart",
        *(f"--set={key}={json.dumps(value)}" for key, value in settings.items()),
    ]
    killed = tmp_path / "killed"
    process = start(*command, "--out", killed)
    wait_until(lambda: list(killed.glob("checkpoints/*.ckpt")), process)
    kill(process)
    assert "COMPLETE" not in states(killed)
    # Here, where torch is imported anyway.
    run("quickstart", killed, overrides=settings, progress=False)

    assert rerun(killed, 3).identical
    assert [len(trial.intermediate_values) for trial in stock_trials(killed)] == [8] * 4
    assert not (killed / "checkpoints").exists()
    record = json.loads((killed / "record.json").read_text())
    assert all(training["resumed"] for training in record["trainings"])
