"""Seconds from `dropscout run` to its first training step, and the workers' memory.

    python -m benchmarks.startup

The model has the paper's size. It reads SNLI from $DROPSCOUT_TEST_DATA, with random word vectors
300 wide, and prepares both beforehand. A step's end is when its pack was handed out, plus the
seconds that the pack has counted; the checkpoint's time is read from outside.
"""

import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.snli import snli_files
from dropscout.data.loading import load_corpus
from dropscout.spaces.data_section import DataSection
from dropscout.training.loop import read_checkpoint
from tests.commands import family, start, stock_trials, wait_until

WATCHED_SECONDS = 10


def with_wide_vectors(file):
    words = load_corpus(DataSection(**snli_files()))[0].vocabulary()
    numbers = " ".join(f"{x:.3f}" for x in np.random.default_rng(0).normal(0, 0.4, 300))
    file.write_text("".join(f"{word} {numbers}\n" for word in words))
    files = snli_files() | {"embeddings": str(file)}
    load_corpus(DataSection(**files))
    return files


def main():
    with tempfile.TemporaryDirectory() as scratch:
        files, out = with_wide_vectors(Path(scratch, "vectors.txt")), Path(scratch, "run")
        settings = [f"data.{key}={file}" for key, file in files.items()]
        # The first checkpoint then follows the first step.
        settings += ["space.hidden_size=300", "resources.checkpoint_seconds=0.001"]
        began = time.time()
        process = start("run", "snli-small", "--out", out, *(f"--set={s}" for s in settings))
        try:
            file = wait_until(lambda: list(out.glob("checkpoints/*.ckpt")), process)[0]
            stored, saved = time.time(), read_checkpoint(file.read_bytes())
            assert saved["step"] == 1
            handed_out = stock_trials(out)[0].datetime_start.timestamp()
            ended = handed_out + sum(member["seconds"] for member in saved["members"].values())
            print(f"first step ended after {ended - began:.1f} s")
            print(f"its checkpoint was on disk after {stored - began:.1f} s")
            workers = [child for child in family(process) if child.name().startswith("ray::")]
            samples = []
            for _ in range(5 * WATCHED_SECONDS):
                samples += [worker.memory_full_info() for worker in workers]
                time.sleep(0.2)
            resident, own = np.max([(sample.rss, sample.uss) for sample in samples], 0) / 1e9
            print(f"a worker peaks at {resident:.2f} GB resident, {own:.2f} GB of it its own")
        finally:
            process.terminate()
            process.communicate()


if __name__ == "__main__":
    main()
