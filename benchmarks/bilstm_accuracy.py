"""Dev accuracy of a small BiLSTM without dropout, on the SNLI and GloVe of $DROPSCOUT_TEST_DATA.

python -m benchmarks.bilstm_accuracy [SEED ...]
"""

import os
import sys
from pathlib import Path

from dropscout.data.loading import load_corpus
from dropscout.models.bilstm.task import BiLSTMTask
from dropscout.spaces.bilstm import BILSTM
from dropscout.spaces.configuration import Configuration
from dropscout.spaces.data_section import DataSection
from dropscout.training.protocol import Pack, Regime
from dropscout.training.trainer import LoopTrainer

FILES = {
    "train": "snli/snli_train_subset.jsonl.gz",
    "validation": "snli/snli_1.0_dev.jsonl.gz",
    "embeddings": "glove/glove.6B.50d.nli-vocab.txt.gz",
}
SETTINGS = {"hidden_size": 50, "batch_size": 64, "learning_rate": 1e-3}


class Printer:
    wants_weights = False

    def progressed(self, fraction):
        pass

    def evaluated(self, evaluations):
        print(f"{evaluations[0].validation:.2%}", end=" ", flush=True)
        return ()

    def finished(self, member, outcome):
        print(outcome.error or f"best: {outcome.scores['validation']:.2%}")

    def checkpoint_due(self):
        return False


def main():
    folder = Path(os.environ["DROPSCOUT_TEST_DATA"]).resolve()
    corpus, _ = load_corpus(DataSection(**{key: str(folder / name) for key, name in FILES.items()}))
    params = {name: setting.default for name, setting in BILSTM.settings.items()} | SETTINGS
    trainer = LoopTrainer(BiLSTMTask(corpus), Regime(epochs=6))
    for seed in sys.argv[1:] or ["0"]:
        print(f"seed {seed}, by epoch:", end=" ")
        trainer.train(Pack((Configuration({}, params),), int(seed)), "cpu", Printer())


if __name__ == "__main__":
    main()
