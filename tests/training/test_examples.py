from itertools import islice

import numpy as np

from dropscout.models.bilstm.task import BiLSTMTask
from dropscout.training.examples import Examples
from dropscout.training.protocol import Regime
from tests.bilstm_support import configuration, tiny_corpus

TASK = BiLSTMTask(tiny_corpus())


def examples(data_seed=0, reserve=True, **params):
    return Examples(TASK, Regime(2, 0, reserve, data_seed), configuration(**params).params)


def test_smaller_training_sets_lie_within_larger_ones_and_follow_the_seed():
    small = set(examples(train_size=20).folds[0].train)
    assert len(small) == 20
    assert small < set(examples(train_size=40).folds[0].train)
    assert small != set(examples(train_size=20, data_seed=1).folds[0].train)


def test_half_of_validation_is_reserved_whatever_the_settings():
    reserved = examples().folds[0].scored["reserved"].indices
    assert len(reserved) == 20
    assert sorted(
        [*reserved, *examples(train_size=9).folds[0].scored["validation"].indices]
    ) == list(range(41))
    assert "reserved" not in examples(reserve=False).held_out


def test_each_epoch_is_a_fresh_shuffle_of_every_example():
    batches = list(islice(examples().batches(seed=0, first_step=0), 10))
    first, second = np.concatenate(batches[:5]).tolist(), np.concatenate(batches[5:]).tolist()
    assert sorted(first) == sorted(second) == list(range(70))
    assert first != second


def test_a_lone_last_example_makes_no_batch_unless_it_is_the_only_one():
    assert [examples(train_size=n).epoch_steps for n in (1, 16, 17, 18)] == [1, 1, 1, 2]
    assert examples(batch_size=1).epoch_steps == 70
