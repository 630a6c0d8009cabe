"""A user's model in a pack: stacked by `vmap`, or on a GPU replayed as CUDA graphs."""

import random
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close
from torch.utils.data import TensorDataset

from dropscout.models.factory import FactoryTask
from dropscout.models.goal import Wishes
from dropscout.spaces.configuration import Configuration
from dropscout.spaces.recipe import settle_recipe
from dropscout.spaces.user_models import FACTORY
from dropscout.training.protocol import Pack, Regime
from dropscout.training.trainer import LoopTrainer
from tests.bilstm_support import Recorder, needs_cuda, on_each_device

PARAMS = settle_recipe({**FACTORY.defaults, "learning_rate": 0.01, "batch_size": 16})
X = torch.from_numpy(np.random.default_rng(0).standard_normal((100, 4, 6), np.float32))
Y = X[:, 0, :3].argmax(1)


class Net(nn.Module):
    def __init__(self, params):
        super().__init__()
        self.first, self.norm = nn.Linear(6, 8, bias=False), nn.BatchNorm1d(4)
        self.drop, self.head = nn.Dropout(0.1), nn.Linear(32, 3)

    def middle(self, hidden):
        return hidden

    def forward(self, x):
        return self.head(self.drop(self.middle(self.norm(self.first(x)).tanh())).flatten(1))


class Attending(Net):
    def __init__(self, params):
        super().__init__(params)
        self.middle_layer = nn.TransformerEncoderLayer(8, 2, 8, batch_first=True)

    def middle(self, hidden):
        return self.middle_layer(hidden)


class Recurrent(Net):
    def __init__(self, params):
        super().__init__(params)
        self.lstm = nn.LSTM(8, 8, batch_first=True)

    def middle(self, hidden):
        return self.lstm(hidden)[0]


class ChangesItsInput(Net):
    def forward(self, x):
        return super().forward(x.mul_(0.5))


class Branching(Net):
    def middle(self, hidden):
        return hidden if hidden.sum() > 0 else hidden * 0.9


class SkipsAtRandom(Net):
    def middle(self, hidden):
        return hidden * 0.5 if self.training and random.random() < 0.5 else hidden


class Counting(Net):
    calls = 0

    def middle(self, hidden):
        self.calls += self.training
        return hidden * min(1, self.calls / 20)


def without_norm(params):
    model = Net(params)
    model.norm = nn.Identity()
    return model


def trainer(build=Net, wishes=None, data=None, **regime):
    load = lambda: {"train": data or TensorDataset(X, Y)}  # noqa: E731
    task = FactoryTask(build, load, PARAMS, wishes, folds=regime.get("folds", 0))
    task.keep_others(["drop"], PARAMS)
    return LoopTrainer(task, Regime(4, **regime))


def member(rate=0.0, **params):
    return Configuration({"drop": rate}, PARAMS | params)


def run(loop, trainings, device="cpu", stacked=None, checkpoint=None, **recorder):
    observer = Recorder(**recorder)
    loop.train(Pack.of(trainings, stacked=stacked), device, observer, checkpoint)
    return observer


def losses(outcome):
    return [point.validation_loss for point in outcome.curve]


RECIPES = [
    (member(l2=0.01, l2_ramp=9, clip_norm=0.3), 0),
    (member(optimizer="adamw", l2=0.1, warmup=4, lr_decay="cosine"), 1),
    (member(optimizer="sgd", lr_decay="linear"), 0),
    (member(optimizer="adagrad"), 2),
    (member(l2=0.05), 1),
]


@on_each_device
def test_stacked_members_train_as_they_would_alone(device):
    loop = trainer()
    together = run(loop, RECIPES, device, stacked=True, prune={1: 10}).outcomes
    for position, training in enumerate(RECIPES):
        alone = run(loop, [training], device, prune={0: 10} if position == 1 else {}).outcomes[0]
        assert (together[position].as_run["stacked"], alone.as_run["stacked"]) == (True, False)
        assert_close(together[position].weights, alone.weights, rtol=0, atol=1e-3)


def test_a_stacked_member_has_its_own_rate_and_masks_whatever_its_mates():
    loop, own = trainer(), (member(0.4), 1)
    first = run(loop, [own, (member(), 1)]).outcomes
    second = run(loop, [(member(0.2), 0), (member(0.4), 2), own]).outcomes
    assert losses(first[0]) == pytest.approx(losses(second[2]), abs=1e-4)
    for other in first[1], second[1]:
        assert losses(first[0]) != pytest.approx(losses(other), abs=1e-3)


@pytest.mark.parametrize("build", [Branching, SkipsAtRandom, ChangesItsInput, Counting])
def test_a_model_that_stacking_would_change_trains_as_it_would_alone(build):
    loop, trainings = trainer(build), [(member(), 0), (member(l2=0.01), 0)]
    together = run(loop, trainings).outcomes
    for position, training in enumerate(trainings):
        alone = run(loop, [training]).outcomes[0]
        assert losses(together[position]) == pytest.approx(losses(alone), abs=1e-4)


@on_each_device
@pytest.mark.parametrize("stacked", [True, False])
def test_a_resumed_pack_goes_on_in_the_way_that_it_began(device, stacked):
    loop, trainings = trainer(), [(member(0.3), 0), (member(0.2, warmup=9), 1)]
    whole = run(loop, trainings, device, stacked, checkpoints=True)
    resumed = run(loop, trainings, device, checkpoint=whole.checkpoints[6])
    for position, outcome in resumed.outcomes.items():
        assert outcome.as_run["stacked"] == stacked
        tolerance = 0 if device == "cpu" else 1e-4
        assert_close(outcome.weights, whole.outcomes[position].weights, rtol=0, atol=tolerance)


def test_only_models_that_can_be_stacked_get_packs_on_a_cpu():
    assert trainer(Branching).footprint(member(0.1), "cpu").largest_useful_pack == 1


@on_each_device
def test_the_precision_takes_effect_and_is_recorded(device):
    full, half = (
        run(trainer(precision=name), [(member(), 0)], device).outcomes[0]
        for name in ("float32", "bfloat16")
    )
    assert losses(half) != losses(full) == pytest.approx(losses(half), abs=0.05)
    assert (full.as_run["precision"], half.as_run["precision"]) == ("float32", "bfloat16")
    assert ("matmul" in full.as_run["tf32"], "matmul" in half.as_run["tf32"]) == (
        False,
        device == "cuda",
    )
    assert torch.get_float32_matmul_precision() == "highest"


def replayed_and_plain(loop, trainings):
    replayed = run(loop, trainings, "cuda", stacked=False, prune={0: 10}).outcomes
    loop.task.can_replay = False
    plain = run(loop, trainings, "cuda", stacked=False, prune={0: 10}).outcomes
    for position, outcome in replayed.items():
        assert losses(outcome) == pytest.approx(losses(plain[position]), abs=1e-3)
    return {outcome.as_run["cuda_graph"] for outcome in replayed.values()}


# More of them than there are streams.
DROPPING = [(replace(m, dropout={"drop": rate}), s) for m, s in RECIPES for rate in (0, 0.2, 0.5)]


@needs_cuda
@pytest.mark.parametrize("build", [Net, Attending, Recurrent, ChangesItsInput])
def test_graphs_train_as_plain_steps_do(build):
    assert replayed_and_plain(trainer(build), DROPPING) == {True}


@needs_cuda
@pytest.mark.parametrize("build", [Branching, SkipsAtRandom, Counting])
def test_a_step_that_needs_python_is_not_replayed(build):
    assert replayed_and_plain(trainer(build), DROPPING[:4]) == {False}


@needs_cuda
def test_graphs_take_folds_lists_of_items_an_own_loss_and_a_chain():
    wishes = Wishes(loss=nn.CrossEntropyLoss(torch.tensor([1.0, 2.0, 3.0])))
    loop = trainer(wishes=wishes, data=list(zip(X, Y, strict=True)), folds=3)
    assert replayed_and_plain(loop, DROPPING[:2]) == {True}
    chain = member(0.2, optimizer="sgd:1e-30:1>adadelta")
    assert replayed_and_plain(trainer(without_norm), [(chain, 0)]) == {True}


@needs_cuda
def test_a_ramp_of_rates_is_not_replayed():
    assert replayed_and_plain(trainer(), [(member(0.5, dropout_ramp=9), 0)]) == {False}


@needs_cuda
def test_dropout_inside_cudnn_is_not_replayed():
    def build(params):
        model = Recurrent(params)
        model.lstm = nn.LSTM(8, 8, 2, batch_first=True, dropout=0.3)
        return model

    assert replayed_and_plain(trainer(build), DROPPING[:2]) == {False}


@needs_cuda
@pytest.mark.parametrize("when_recorded", [lambda h: h * 2, lambda h: h * h.sum().item()])
def test_training_goes_on_after_a_recording_that_differs_or_fails(when_recorded):
    class Odd(Net):
        def middle(self, hidden):
            is_recorded = hidden.is_cuda and torch.cuda.is_current_stream_capturing()
            return when_recorded(hidden) if is_recorded else hidden

    assert replayed_and_plain(trainer(Odd), DROPPING[:3]) == {False}
    assert replayed_and_plain(trainer(), DROPPING[:3]) == {True}
