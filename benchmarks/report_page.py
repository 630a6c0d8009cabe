"""The time and size of report.html for a large study, from its storage to the files.

python -m benchmarks.report_page
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import dropscout
from dropscout.dashboards.formats.html import page
from dropscout.dashboards.report.outline import document
from tests.dashboards.studies import Recorder

SITES = ["embedding", "recurrent", "intra_attention", "inter_attention", "mlp"]
WORTH = np.array([0.06, 0.03, -0.08, -0.01, 0.0])
SPACE = {"hidden_size": [50, 100, 200], "learning_rate": {"low": 1e-4, "high": 1e-2, "log": True}}


def store_study(folder: Path, trainings: int, epochs: int) -> None:
    """A random search with made-up scores, in SQLite."""
    generator, recorder = np.random.default_rng(0), Recorder(folder, SITES, SPACE)
    for _ in range(trainings):
        rates = (generator.random(len(SITES)) < 0.4) * generator.integers(1, 6) / 10
        params = {"hidden_size": int(generator.choice([50, 100, 200]))}
        params |= {"learning_rate": 10 ** generator.uniform(-4, -2)}
        score = 0.6 + float(rates @ WORTH) + generator.normal(0, 0.008)
        dropout = dict(zip(SITES, rates.tolist(), strict=True))
        recorder.train(dropout, params, score=score, epochs=epochs)
    recorder.finish()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trainings", type=int, default=5000)
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--keep", type=Path, help="store the study here, or reuse the one there")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch) / "run"
        if not folder.exists():
            store_study(folder, arguments.trainings, arguments.epochs)
        before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        command = [sys.executable, "-m", "dropscout", "report", str(folder)]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        wall, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        size = (folder / "report.html").stat().st_size
        table = dropscout.report(folder / "trials.csv")
        started = time.process_time()
        page(table, document(table))
        alone = time.process_time() - started
    print(f"{len(table.table.frame):,} trainings: report.html is {size / 1e6:.1f} MB")
    print(f"dropscout report, all formats: {cpu:.1f} s of CPU, {wall:.1f} s on the clock")
    print(f"the page alone, from the analysis of trials.csv: {alone:.2f} s of CPU")


if __name__ == "__main__":
    main()
