"""Dev accuracy of a small BiLSTM without dropout, on the SNLI and GloVe of $DROPSCOUT_TEST_DATA.

python -m benchmarks.bilstm_accuracy [SEED ...]
"""

import sys

from benchmarks.snli import snli_files
from dropscout.data.loading import load_corpus
from dropscout.models.bilstm.task import BiLSTMTask
from dropscout.spaces.bilstm import BILSTM
from dropscout.spaces.configuration import Configuration
from dropscout.spaces.data_section import DataSection
from dropscout.training.process import keep_freed_memory
from dropscout.training.protocol import Pack, Regime
from dropscout.training.trainer import LoopTrainer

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
    keep_freed_memory()
    corpus, _ = load_corpus(DataSection(**snli_files()))
    params = BILSTM.defaults | SETTINGS
    trainer = LoopTrainer(BiLSTMTask(corpus), Regime(epochs=6))
    for seed in sys.argv[1:] or ["0"]:
        print(f"seed {seed}, by epoch:", end=" ")
        trainer.train(Pack((Configuration({}, params),), int(seed)), "cpu", Printer())


if __name__ == "__main__":
    main()
