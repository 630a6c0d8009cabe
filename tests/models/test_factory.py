import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset, random_split

from dropscout.errors import InputError
from dropscout.models.factory import FactoryTask
from dropscout.models.user_data import read_user_data
from dropscout.spaces.configuration import Configuration
from dropscout.spaces.recipe import settle_recipe
from dropscout.spaces.user_models import FACTORY
from dropscout.training.protocol import Regime
from dropscout.training.trainer import LoopTrainer
from tests.bilstm_support import train

PARAMS = settle_recipe({**FACTORY.defaults, "learning_rate": 0.03, "batch_size": 32})
X = torch.from_numpy(np.random.default_rng(0).standard_normal((300, 4)))
CLASSES = X[:, :3].argmax(1)
ONE_MODEL = nn.Linear(4, 3)


def mlp(outputs=3, *last):
    def build(params):
        hidden = [
            nn.Sequential(nn.Linear(16, 16), nn.Tanh()) for _ in range(params.get("depth", 0))
        ]
        first = [nn.Linear(4, 16), nn.ReLU(), nn.Dropout(params.get("own", 0.5))]
        return nn.Sequential(*first, *hidden, nn.Linear(16, outputs), *last)

    return build


class TwoInputs(nn.Module):
    def __init__(self, params):
        super().__init__()
        self.layers = mlp()(params)

    def forward(self, left, right):
        return {"logits": self.layers(torch.cat([left, right], 1))}


def task(build=None, labels=CLASSES, load=None):
    return FactoryTask(
        build or mlp(), load or (lambda: {"train": TensorDataset(X, labels)}), PARAMS
    )


def outcome(task, dropout=None, epochs=6, **params):
    configuration = Configuration(dropout or {}, PARAMS | params)
    return train(LoopTrainer(task, Regime(epochs)), configuration).outcomes[0]


@pytest.mark.parametrize(
    ("outputs", "labels"),
    [
        (3, CLASSES),
        (3, CLASSES.float()[:, None]),
        (3, nn.functional.one_hot(CLASSES)),
        (1, X[:, 0] > 0),
        (1, (X[:, 0] > 0).float()),
    ],
    ids=["indices", "floats", "one-hot", "bool", "one logit"],
)
def test_learns_classes_however_they_are_written(outputs, labels):
    classes = task(mlp(outputs), labels)
    assert classes.goal.problem.has_classes
    assert classes.summary.majority < 0.65 < 0.85 < outcome(classes).scores["validation"]


@pytest.mark.parametrize("labels", [X[:, 0], X[:, :2], (3 * X[:, 0]).long()])
def test_learns_regression(labels):
    regression = task(mlp(labels[0].numel()), labels)
    assert regression.goal.problem.kind == "regression"
    assert outcome(regression).scores["validation"] < 0.1 * labels.float().var()


def test_every_form_of_input_trains_the_same():
    left, right, labels = X[:, :1], X[:, 1:], CLASSES.tolist()
    datasets = [
        TensorDataset(left, right, CLASSES),
        list(zip(left.numpy(), right.numpy(), labels, strict=True)),
        [((a, b), label) for a, b, label in zip(left, right, labels, strict=True)],
        [({"right": b, "left": a}, label) for a, b, label in zip(left, right, labels, strict=True)],
    ]
    tasks = [task(TwoInputs, load=lambda d=d: {"train": d}) for d in datasets]
    assert len({outcome(each, epochs=1).curve for each in tasks}) == 1


def test_the_placement_replaces_the_models_own_dropout():
    without = outcome(task(), own=0.0).curve
    assert outcome(task(), own=0.5).curve == without
    assert outcome(task(), {"2": 0.5}).curve != without


def test_a_ramp_reaches_the_sites():
    constant, ramped = (outcome(task(), {"1": 0.5}, dropout_ramp=n).curve for n in (0, 40))
    assert len({constant, ramped, outcome(task()).curve}) == 3


def test_a_missing_validation_split_is_cut_from_train():
    cut = task()
    assert cut.sizes == {"train": 240, "validation": 60}
    assert "60 training examples were set aside" in cut.summary.notices[0]
    batches = [
        cut.batch(s, np.arange(n), PARAMS, torch.device("cpu")) for s, n in cut.sizes.items()
    ]
    assert len(torch.cat([inputs[0] for inputs, _ in batches]).unique(dim=0)) == 300


def test_hashes_follow_the_content_and_survive_a_random_split():
    def hashes(inputs):
        def load():
            parts = random_split(TensorDataset(inputs, CLASSES), [200, 100])
            return {"train": parts[0], "validation": parts[1]}

        torch.rand(())
        return task(load=load).summary.hashes

    changed = X.clone()
    changed[7, 1] += 1
    assert hashes(X) == hashes(X.clone()) != hashes(changed)


def test_inputs_that_are_text_are_hashed_too():
    def hashes(word):
        return read_user_data(lambda: {"train": [(word, 0), ("b", 1)] * 5}).hashes

    assert hashes("a") == hashes("a") != hashes("c")


def test_only_sites_that_every_setting_has_are_offered():
    settings = [PARAMS | {"depth": depth} for depth in (1, 2)]
    found = task().survey(settings)
    assert [site.name for site in found.sites] == ["2", "3.1"]
    assert "have the sites 4.1," in found.notices[0]
    assert [site.name for site in task().survey(settings, ["*.1"], "off").sites] == ["2", "*.1"]
    with pytest.raises(InputError, match=r"unknown site '4\.1'"):
        task().survey(settings, ["4.1"])


def test_a_rate_searched_through_build_is_reported():
    [notice] = task().survey([PARAMS | {"own": rate} for rate in (0.1, 0.2)]).notices
    assert "sets the model's own dropout" in notice


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ((X, CLASSES), "must return .*not tuple"),
        ({"train": [(X[0], 1)] * 9, "val": []}, "unknown split 'val'"),
        ({"train": DataLoader(TensorDataset(X, CLASSES))}, r"return its \.dataset"),
        ({"train": (X, CLASSES)}, "wrap tensors as TensorDataset"),
        ({"train": []}, "train is empty"),
        ({"train": [(X[0], 1)] * 2}, "too few"),
        ({"train": [(X[0], "cat")]}, "labels of train must be class indices"),
        ({"train": [(X[:2], 1), (X[:2, :2], 0)]}, "cannot be stacked"),
        ({"train": TensorDataset(X.log(), CLASSES)}, "contains NaN"),
        ({"train": TensorDataset(X, CLASSES + 1)}, "labels run from 1 to 3"),
        ({"train": TensorDataset(X, X[:, 0])}, "neither classes, nor .* give model.loss"),
        ({"train": TensorDataset(X[:, :2], CLASSES)}, "cannot run on the example batch"),
    ],
)
def test_bad_data_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        task(load=lambda: given)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda params: None, "must return an nn.Module, not NoneType"),
        (lambda params: params["width"], r"'width'; is that key missing from \[space\]"),
        (lambda params: ONE_MODEL, "a new model on each call"),
        (mlp(3, nn.Softmax(1)), "must return logits"),
        (mlp(3, nn.Flatten(0)), "a row per example"),
    ],
)
def test_a_bad_model_is_refused(build, message):
    with pytest.raises(InputError, match=message):
        task(build)


def test_lazy_layers_are_counted_and_penalised():
    lazy = task(lambda params: nn.Sequential(nn.LazyLinear(16), nn.ReLU(), nn.LazyLinear(3)))
    assert outcome(lazy, epochs=1, l2=1.0).curve != outcome(lazy, epochs=1, l2=0.0).curve
    assert LoopTrainer(lazy, Regime(1)).describe(PARAMS)["parameters"] == {"0": 80, "2": 51}
