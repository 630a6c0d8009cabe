"""Kills a study at random moments, and compares its end with that of an undisturbed run.

python -m benchmarks.kills {grid,adaptive}
"""

import argparse
import random
import tempfile
import time
from pathlib import Path

from dropscout import status
from tests.commands import dropscout, kill, results, rows, start, stock_trials, wait_until

STUDIES = {
    "grid": [
        "search.sampler=grid",
        "search.seeds=2",
        "search.confirm_seeds=2",
        "resources.pack_size=3",
    ],
    "adaptive": ["search.budget=40", "search.confirm_seeds=4", "dropout.placements="],
}
# Of about 40. The kills are spread over this many, which reaches into the confirmation.
KILLED_TRAININGS = 32


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("--kills", type=int, default=20)
    options = parser.parse_args()
    settings = [*STUDIES[options.study], "training.epochs=20", "resources.checkpoint_seconds=0.2"]
    command = ["run", "quickstart", *(f"--set={setting}" for setting in settings)]
    moments = random.Random(0)
    with tempfile.TemporaryDirectory() as scratch:
        killed, calm = Path(scratch, "killed"), Path(scratch, "calm")
        for count in range(1, options.kills + 1):
            process = start(*command, "--out", killed)
            if count % 4:
                since = time.time()
                wait_until(lambda since=since: _has_checkpoint(killed, since), process)
                due = KILLED_TRAININGS * (count - 1) / options.kills
                wait_until(lambda due=due: _ended(killed) >= due, process)
                time.sleep(moments.uniform(0, 1))
            else:
                time.sleep(moments.uniform(1, 8))  # anywhere in the start-up
            if process.poll() is not None:
                raise SystemExit(f"the study ended before kill {count}")
            kill(process)
            print(f"kill {count}: {dict(status(killed).counts)}", flush=True)
        dropscout(*command, "--out", killed)
        keys = [key for key in rows(killed)[0] if key.startswith("dropout.") or key == "seed"]
        distinct = {tuple(row[key] for key in keys) for row in rows(killed)}
        states = {trial.state.name for trial in stock_trials(killed)}
        print(f"{len(stock_trials(killed))} trials, {len(distinct)} distinct, states {states}")
        if options.study == "grid":
            dropscout(*command, "--out", calm)
            ends = results(killed), results(calm)
            print(f"equal to the undisturbed run's {len(ends[1])} rows: {ends[0] == ends[1]}")


def _ended(folder: Path) -> int:
    time.sleep(0.3)  # reading the study without a pause would slow it down
    return sum(count for state, count in status(folder).counts.items() if state != "running")


def _has_checkpoint(folder: Path, since: float) -> bool:
    checkpoints = folder / "checkpoints"
    return checkpoints.is_dir() and checkpoints.stat().st_mtime > since


if __name__ == "__main__":
    main()
