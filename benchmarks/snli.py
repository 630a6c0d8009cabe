"""Where the benchmarks find SNLI and GloVe."""

import os
from pathlib import Path

FILES = {
    "train": "snli/snli_train_subset.jsonl.gz",
    "validation": "snli/snli_1.0_dev.jsonl.gz",
    "embeddings": "glove/glove.6B.50d.nli-vocab.txt.gz",
}


def snli_files():
    """The `[data]` table for the files under $DROPSCOUT_TEST_DATA."""
    folder = Path(os.environ["DROPSCOUT_TEST_DATA"]).resolve()
    return {key: str(folder / name) for key, name in FILES.items()}
