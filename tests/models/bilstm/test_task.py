import pickle
from dataclasses import replace

import numpy as np
import pytest

from dropscout.models.bilstm.task import BiLSTMTask
from dropscout.models.bilstm.vectors import PretrainedVectors
from dropscout.training.protocol import Regime
from dropscout.training.trainer import LoopTrainer
from tests.bilstm_support import configuration, tiny_corpus, train


def weights(corpus, epochs=1, **params):
    trainer = LoopTrainer(BiLSTMTask(corpus), Regime(epochs))
    return train(trainer, configuration(**params)).outcomes[0].weights


def test_frozen_vectors_are_no_part_of_a_member():
    assert "word_embedding" not in weights(tiny_corpus())


def test_tuning_moves_only_the_vectors_of_words_seen_in_training():
    corpus = tiny_corpus(words=2000)
    split = corpus.splits["train"]
    sentences = np.union1d(split.premises, split.hypotheses)
    seen = {word for s in sentences for word in corpus.tokens[slice(*corpus.offsets[s : s + 2])]}
    table = weights(corpus, tune_embeddings=True, l2=0.01)["word_embedding"]
    assert set(np.flatnonzero((table != corpus.vectors).any(1))) == seen


def test_without_vectors_a_table_is_learned_that_fits_the_training_set():
    trainer = LoopTrainer(BiLSTMTask(tiny_corpus(vectors=False, words=6)), Regime(12))
    config = configuration(learning_rate=0.03, hidden_size=12, embedding_size=7)
    outcome = train(trainer, config).outcomes[0]
    assert outcome.weights["word_embedding"].shape == (6, 7)
    assert outcome.curve[-1].train > 0.9


def test_words_without_a_vector_get_fixed_distinct_ones_of_the_same_scale():
    has_vector = np.arange(200) % 4 > 0
    table = (
        3 * np.random.default_rng(1).standard_normal((200, 50), np.float32) * has_vector[:, None]
    )
    filled = PretrainedVectors(table, has_vector).look_up(np.arange(200)).numpy()
    assert np.array_equal(filled[has_vector], table[has_vector])
    assert filled[~has_vector].std() == pytest.approx(3, rel=0.05)
    assert len(np.unique(filled, axis=0)) == 200
    again = PretrainedVectors(table, has_vector).look_up(np.array([8, 3, 0]))
    assert np.array_equal(again, filled[[8, 3, 0]])


def test_a_pickled_trainer_reads_its_arrays_once_from_shared_read_only_memory():
    corpus = tiny_corpus(words=500, width=200)
    corpus = replace(corpus, has_vector=np.arange(500) > 9)
    original, buffers = LoopTrainer(BiLSTMTask(corpus), Regime(1)), []
    pickled = pickle.dumps(original, protocol=5, buffer_callback=buffers.append)
    shared = [bytes(buffer) for buffer in buffers]
    assert len(pickled) + sum(map(len, shared)) < 1.2 * corpus.vectors.nbytes
    copy = pickle.loads(pickled, buffers=shared)
    table = np.frombuffer(max(shared, key=len), np.uint8)
    assert np.shares_memory(copy.task.corpus.vectors, table)
    curves = [train(each, configuration()).outcomes[0].curve for each in (original, copy)]
    assert curves[0] == curves[1]
