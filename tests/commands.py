"""Running the real command line, and reading what it leaves behind."""

import csv
import subprocess
import sys
import textwrap
import time
from contextlib import suppress

import optuna
import psutil

COMMAND = [sys.executable, "-m", "dropscout"]


def dropscout(*arguments, status=0, prefix=(), **options):
    words = [*prefix, *COMMAND, *map(str, arguments)]
    done = subprocess.run(words, capture_output=True, text=True, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def start(*arguments, **options):
    words = [*COMMAND, *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen(words, start_new_session=True, **pipes, **options)


def wait_until(condition, process=None, seconds=150):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert process is None or process.poll() is None, process.stdout.read()
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return found


def family(process):
    return psutil.Process(process.pid).children(recursive=True)


def alive(processes):
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def kill(process):
    """`kill -9` of the driver, and then of what it had started."""
    children = family(process)
    process.kill()
    for child in children:
        with suppress(psutil.NoSuchProcess):
            child.kill()
    process.communicate()


def write(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(textwrap.dedent(text))


def rows(folder):
    with (folder / "trials.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def results(folder):
    """The rows without what differs between two runs of one study."""
    return [row | {"seconds": None, "study.name": None} for row in rows(folder)]


def stock_trials(folder):
    """As any user of Optuna would read them."""
    return optuna.load_study(study_name=None, storage=f"sqlite:///{folder}/study.db").trials
