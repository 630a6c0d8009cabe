"""Time and memory to prepare a corpus of SNLI's size with vectors of GloVe 840B's size.

    python -m benchmarks.preparation [--scale 0.1] [--zip] [--parses]

The inputs are generated in a temporary folder, about 6 GB at full scale. Each load runs in a fresh
process, so its time includes Python's start and the imports. Needs Linux or macOS.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import zipfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

PAIRS = {"train": 550_000, "validation": 10_000, "test": 10_000}
VECTOR_WORDS = 2_000_000
CORPUS_WORDS = 40_000
WIDTH = 300
LOAD = """
import json, sys
from dropscout.data.loading import load_corpus
from dropscout.spaces.data_section import DataSection
keys, tags = json.loads(sys.argv[1])
load_corpus(DataSection(**keys), keep_case=tags, with_tags=tags)
"""


def write_split(path: Path, pairs: int, words: list[str], random: np.random.Generator) -> None:
    """Lines like SNLI's: three hypotheses per premise, Zipf's law, and two parses per sentence."""
    weights = np.cumsum(1 / np.arange(1, len(words) + 1))

    def sentence(key: str, mean_length: int) -> dict[str, str]:
        draws = random.random(1 + random.poisson(mean_length - 1)) * weights[-1]
        chosen = [words[rank] for rank in np.searchsorted(weights, draws)]
        leaves = " ".join(f"(NP (NN {word}))" for word in chosen)
        return {
            key: " ".join(chosen).capitalize() + ".",
            f"{key}_binary_parse": " ".join(f"( {word}" for word in chosen) + " )" * len(chosen),
            f"{key}_parse": f"(ROOT (S {leaves} (. .)))",
        }

    with path.open("w") as file:
        for _ in range(pairs // 3):
            premise = sentence("sentence1", 13)
            for label in ("entailment", "neutral", "contradiction"):
                record = {"gold_label": label, **premise, **sentence("sentence2", 7)}
                file.write(json.dumps(record) + "\n")


def write_vectors(path: Path, words: list[str], random: np.random.Generator) -> None:
    # The rows repeat too far apart for a zip to profit from it.
    rows = [" ".join(f"{x:.5g}" for x in row) for row in random.normal(0, 0.4, (1000, WIDTH))]
    with path.open("w") as file:
        file.writelines(f"{word} {rows[index % len(rows)]}\n" for index, word in enumerate(words))


def generate(folder: Path, scale: float, zipped: bool) -> dict[str, str]:
    random = np.random.default_rng(0)
    words = [f"w{index:x}" for index in range(int(VECTOR_WORDS * scale))]
    used = words[:: VECTOR_WORDS // CORPUS_WORDS]
    paths = {split: folder / f"{split}.jsonl" for split in PAIRS}
    for split, path in paths.items():
        write_split(path, int(PAIRS[split] * scale), used, random)
    paths["embeddings"] = text = folder / "vectors.txt"
    write_vectors(text, words, random)
    if zipped:
        paths["embeddings"] = folder / "vectors.zip"
        with zipfile.ZipFile(paths["embeddings"], "w", zipfile.ZIP_DEFLATED, True, 1) as archive:
            archive.write(text, text.name)
        text.unlink()
    return {key: str(path) for key, path in paths.items()}


def measure(name: str, keys: dict[str, str], parses: bool, cache: Path) -> None:
    command = [sys.executable, "-c", LOAD, json.dumps([keys, parses])]
    start = time.perf_counter()
    process = subprocess.Popen(command, env={**os.environ, "DROPSCOUT_CACHE": str(cache)})
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit(f"the {name} load failed")
    gigabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    cpu = usage.ru_utime + usage.ru_stime
    print(f"{name:6} {seconds:6.1f} s {cpu:6.1f} CPU s {gigabytes:5.2f} GB at the peak")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="a fraction of the full size")
    parser.add_argument("--zip", action="store_true", help="zip the vectors, as GloVe's are")
    parser.add_argument("--parses", action="store_true", help="take tokens and tags from parses")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        # A child's peak memory counts what its parent held, so the inputs are made elsewhere.
        with ProcessPoolExecutor(1) as pool:
            keys = pool.submit(generate, Path(folder), options.scale, options.zip).result()
        print(
            f"{PAIRS['train'] * options.scale:,.0f} pairs, {VECTOR_WORDS * options.scale:,.0f} "
            f"vectors, {sum(Path(path).stat().st_size for path in keys.values()) / 1e9:.2f} GB"
        )
        for name in ("first", "cached"):
            measure(name, keys, options.parses, Path(folder, "cache"))


if __name__ == "__main__":
    main()
