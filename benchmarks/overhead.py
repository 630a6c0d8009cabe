"""What the search itself costs per training: an empty objective under the random sampler.

python -m benchmarks.overhead
"""

import argparse
import tempfile
import time
from pathlib import Path

import psutil

from dropscout import Study, Trial
from dropscout.search.execution.driver import search
from dropscout.search.prepare.experiment import prepare
from dropscout.search.record import Location, Status, Store, open_study


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trainings", type=int, default=2000)
    trainings = parser.parse_args().trainings

    def empty(trial: Trial) -> float:
        return sum(trial.dropout.values())

    study = Study(
        model={"objective": empty},
        space={"learning_rate": {"low": 1e-4, "high": 1e-2, "log": True}},
        dropout={"sites": ["a", "b", "c"]},
        search={"sampler": "random", "budget": trainings, "confirm_seeds": 0},
    )
    samples: list[tuple[float, float, int]] = []

    def watch(status: Status) -> None:
        samples.append((status.done, time.perf_counter(), psutil.Process().memory_info().rss))

    started = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        experiment, store = prepare(study), Store(Location.of(Path(folder)), writing=True)
        open_study(store, experiment, adaptive=True, command=None)
        search(experiment, store, address=None, watcher=watch)
    seconds = time.perf_counter() - started
    print(f"{trainings} trainings, start-up included: {1000 * seconds / trainings:.1f} ms each")
    working = [sample for sample in samples if sample[0] > 0]
    for quarter in range(4):
        first, last = (working[(len(working) - 1) * end // 4] for end in (quarter, quarter + 1))
        each = 1000 * (last[1] - first[1]) / (last[0] - first[0])
        print(f"{first[0]:5.0f} to {last[0]:5.0f}: {each:5.1f} ms each, driver {last[2] >> 20} MiB")


if __name__ == "__main__":
    main()
