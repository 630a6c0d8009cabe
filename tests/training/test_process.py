from unittest.mock import Mock

from dropscout.models.bilstm.task import BiLSTMTask
from dropscout.training import process
from dropscout.training.protocol import Regime
from dropscout.training.trainer import LoopTrainer
from tests.bilstm_support import configuration, tiny_corpus, train


def test_training_sets_no_option_of_the_allocator_unless_asked(monkeypatch):
    glibc = Mock()
    monkeypatch.setattr(process, "_GLIBC", glibc)
    train(LoopTrainer(BiLSTMTask(tiny_corpus()), Regime(epochs=1)), configuration())
    assert not glibc.mallopt.called
    process.keep_freed_memory()
    assert glibc.mallopt.called
