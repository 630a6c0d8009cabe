"""The trainer's answers to the search, and ordinary models under the loop."""

import random

import numpy as np
import pytest
import torch
from torch import nn

from dropscout.errors import InputError
from dropscout.models.bilstm.task import BiLSTMTask
from dropscout.models.goal import Goal, Wishes
from dropscout.models.outputs import Problem
from dropscout.models.task import Model, Task
from dropscout.training import trainer as trainer_module
from dropscout.training.protocol import Metric, Pack, Regime
from dropscout.training.trainer import LoopTrainer
from tests.bilstm_support import configuration, tiny_corpus, train

BILSTM = LoopTrainer(BiLSTMTask(tiny_corpus()), Regime(2))


class NoisyRegression(Task):
    """Has buffers, and draws from all three global generators."""

    goal = Goal.of(Problem("regression"), 0, Wishes())
    inputs = torch.linspace(-1, 1, 66).view(33, 2).sin()

    @property
    def sizes(self):
        return {"train": 33, "validation": 10}

    def batch(self, split, indices, params, device):
        noise = 0.01 * (random.random() + np.random.rand()) * (split == "train")
        return self.inputs[indices] + noise, self.inputs[indices].sum(1)

    def build(self, configuration, masks):
        layers = nn.Linear(2, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, 1)

        def set_rates(rates):
            layers[2].p = rates.get("hidden", 0)

        return Model(nn.Sequential(*layers), set_rates=set_rates)


REGRESSION = LoopTrainer(NoisyRegression(), Regime(8))


def test_regression_keeps_the_lowest_squared_error():
    outcome = train(REGRESSION, configuration(learning_rate=0.05)).outcomes[0]
    errors = [point.validation for point in outcome.curve]
    assert REGRESSION.metric == Metric("mean squared error", maximize=False)
    assert outcome.scores == {"validation": min(errors)}
    assert min(errors) < errors[0]
    assert outcome.examples["validation"].dtype == np.float32
    assert outcome.examples["validation"].mean() == pytest.approx(min(errors))


def test_a_model_with_buffers_global_randomness_and_its_own_dropout_resumes_exactly():
    config = configuration({"hidden": 0.4}, dropout_ramp=15)
    whole = train(REGRESSION, config, checkpoints=True)
    resumed = train(REGRESSION, config, checkpoint=whole.checkpoints[4]).outcomes[0]
    assert resumed.curve == whole.outcomes[0].curve
    assert resumed.as_run["sites"]["hidden"]["last_rate"] == pytest.approx(0.4)
    assert train(REGRESSION, configuration({"hidden": 0.4})).outcomes[0].curve != resumed.curve
    assert train(REGRESSION, config, seed=1).outcomes[0].curve != resumed.curve


def test_training_leaves_no_global_state_behind():
    def draws(between):
        random.seed(5)
        np.random.seed(5)
        torch.manual_seed(5)
        between()
        return random.random(), np.random.rand(), torch.rand(()), torch.tensor(1e-30) * 1e-10

    expected = draws(lambda: None)
    assert draws(lambda: train(REGRESSION, configuration({"hidden": 0.4}))) == expected


def test_a_pack_that_does_not_fit_raises_memory_error():
    class Enormous(NoisyRegression):
        def forward(self, module, inputs):
            return torch.empty(2**58)

    with pytest.raises(MemoryError):
        train(LoopTrainer(Enormous(), Regime(1)), configuration())


def test_only_configurations_with_the_same_batches_and_shapes_share_a_pack():
    key = BILSTM.pack_key(configuration())
    assert key == BILSTM.pack_key(configuration({"mlp": 0.1}, l2=1.0, optimizer="sgd", l2_ramp=9))
    for name in ("batch_size", "hidden_size", "train_size", "evaluate_every", "tune_embeddings"):
        assert BILSTM.pack_key(configuration(**{name: 3})) not in (key, None)
    assert BILSTM.pack_key(configuration(optimizer="adam::3>sgd")) is None
    assert BILSTM.pack_key(configuration(evaluate_faster="0.5:1")) is None
    assert REGRESSION.pack_key(configuration()) is None
    with pytest.raises(ValueError, match="cannot share"):
        train(BILSTM, configuration(), configuration(batch_size=3))


def test_describe_counts_parameters_and_states_the_rules():
    description = BILSTM.describe(configuration(evaluate_every=4, l2_ramp=100).params)
    assert description["parameters"] == {
        "word_embedding": 30 * 6,
        "encoder": 2 * 4 * 5 * (6 + 5 + 2),
        "intra_attention": 2 * 10 * 10 + 10,
        "mlp": 41 * 5,
        "output": 6 * 3,
    }
    assert "highest accuracy on 41 validation examples" in description["selection"]
    assert description["evaluation"].startswith("every 4 steps")
    assert "l2_ramp" in description["notices"][0]


def test_a_train_size_beyond_the_data_is_refused():
    with pytest.raises(InputError, match="train_size is 71, but there are only 70"):
        BILSTM.describe(configuration(train_size=71).params)


def test_the_footprint_grows_with_the_batch_and_large_models_gain_nothing_from_packs():
    small, large = (
        BILSTM.footprint(configuration(hidden_size=300, batch_size=size), "cpu") for size in (8, 64)
    )
    assert small.member_bytes < large.member_bytes
    assert small.largest_useful_pack > large.largest_useful_pack == 1


def test_the_time_estimate_counts_every_step_and_every_example_scored(monkeypatch):
    def a_second_each(work, budget):
        work()
        return 1.0

    monkeypatch.setattr(trainer_module, "seconds_per_call", a_second_each)
    monkeypatch.setattr(trainer_module, "seconds_per_step", lambda run, budget: 1.0)
    # Ten steps; validation and as many training examples twice; test once; 41 examples a call.
    expected = 10 + (2 * (41 + 41) + 20) / 41
    assert BILSTM.time_pack(Pack((configuration(),), 0), "cpu") == pytest.approx(expected)
