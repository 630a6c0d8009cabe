"""Losses, metrics, batches and folds, from a study's keys to a training's result."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from sklearn import metrics
from torch import nn
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import TensorDataset

from dropscout import InputError, Study
from dropscout.models.measures import named_measure
from dropscout.models.outputs import Answers, Problem
from dropscout.search.prepare import prepare
from dropscout.spaces.configuration import NO_DROPOUT
from tests.bilstm_support import train

RANDOM = np.random.default_rng(0)
X = torch.from_numpy(RANDOM.standard_normal((200, 4), np.float32))
Y = (X[:, 0] + X[:, 1] * X[:, 2] > 0.8).long()
TEXTS = [torch.from_numpy(RANDOM.integers(1, 9, RANDOM.integers(6, 12))) for _ in range(80)]


def mlp(params=None):
    return nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 2))


def per_token(params=None):
    return nn.Sequential(nn.Embedding(9, 8), nn.Tanh(), nn.Linear(8, 9))


def table():
    return {"train": TensorDataset(X[:120], Y[:120]), "validation": TensorDataset(X[120:], Y[120:])}


def trained(build=mlp, load=table, data=None, space=None, **model):
    """The outcome, the model with its weights, and the metric."""
    experiment = prepare(
        Study(
            model={"factory": build, **model},
            data={"factory": load, **(data or {})},
            training={"epochs": 3},
            space={"learning_rate": 0.05, "l2": 0, "batch_size": 16, **(space or {})},
            search={"confirm_seeds": 0},
        )
    )
    configuration = NO_DROPOUT.with_params(experiment.space.extremes()[0].params)
    outcome = train(experiment.trainer, configuration).outcomes[0]
    module = build(configuration.params).eval().requires_grad_(False)
    module.load_state_dict({name: torch.tensor(a) for name, a in outcome.weights.items()})
    assert outcome.examples["validation"].mean() == pytest.approx(
        outcome.scores["validation"], 1e-5
    )
    return outcome, module, experiment.trainer.metric


def margin(outputs, labels):
    return (outputs[:, 1] - outputs[:, 0])[labels == 1].mean()


@pytest.mark.parametrize(
    ("metric", "plain"),
    [
        ("f1", lambda outputs, labels: metrics.f1_score(labels, outputs.argmax(1))),
        ("auc", lambda outputs, labels: metrics.roc_auc_score(labels, outputs.softmax(1)[:, 1])),
        ("loss", F.cross_entropy),
    ],
)
def test_a_named_metric_is_that_of_the_weights(metric, plain):
    outcome, module, found = trained(metric=metric)
    assert outcome.scores["validation"] == pytest.approx(float(plain(module(X[120:]), Y[120:])))
    assert found.maximize == (metric != "loss")


def test_a_users_loss_is_trained_on_and_a_users_metric_decides():
    def f1(outputs, labels):
        return metrics.f1_score(labels, outputs.argmax(1))

    def weighted(outputs, labels, params):
        return F.cross_entropy(outputs, labels, torch.tensor([1.0, params["weight"]]))

    usual = trained(metric="f1")[0]
    same, _, metric = trained(metric=f1, loss=weighted, space={"weight": 1.0})
    assert (same.scores, metric.name, metric.maximize) == (usual.scores, "f1", True)
    other = trained(metric=f1, loss=weighted, space={"weight": 9.0})[0]
    assert other.curve[-1].validation != usual.curve[-1].validation


def padded(items):
    inputs, labels = zip(*items, strict=True)
    return pad_sequence(inputs, True), pad_sequence(labels, True, -100)


@pytest.mark.parametrize("data", [{}, {"collate": padded}])
def test_perplexity_is_per_token_and_blind_to_padding(data):
    items = [(text[:-1], text[1:]) for text in TEXTS]
    splits = {"train": items[:50], "validation": items[50:]}
    outcome, module, metric = trained(per_token, lambda: splits, data)
    inputs, labels = (torch.cat(side) for side in zip(*items[50:], strict=True))
    expected = float(F.cross_entropy(module(inputs), labels).exp())
    assert outcome.scores["validation"] == pytest.approx(expected, rel=1e-5)
    assert (metric.name, metric.maximize) == ("perplexity", False)


def test_folds_score_every_example_once_by_a_model_that_never_saw_it():
    class Memory(nn.Module):
        def __init__(self, params):
            super().__init__()
            self.table, self.drop = nn.Embedding(200, 2), nn.Dropout()

        def forward(self, row):
            return self.drop(self.table(row))

    rows = TensorDataset(torch.arange(200), (X[:, 3] > 0).long())
    outcome = trained(Memory, lambda: {"train": rows}, {"folds": 4}, {"learning_rate": 1.0})[0]
    assert (len(outcome.folds), len(outcome.examples["validation"])) == (4, 200)
    assert np.mean(outcome.folds) == pytest.approx(outcome.scores["validation"])
    assert outcome.scores["validation"] < 0.65 < 0.95 < outcome.curve[-1].train


@pytest.mark.parametrize(("name", "classes"), [("f1", 2), ("macro_f1", 4), ("roc_auc", 2)])
def test_examples_give_the_noise_of_a_difference_between_two_models(name, classes):
    measure, random = named_measure(name, Problem(), classes), np.random.default_rng(1)
    shares = np.arange(classes, 0, -1) ** 2

    def columns():
        labels = random.choice(classes, 400, p=shares / shares.sum())
        shared = np.eye(classes)[labels] * 1.5 + random.standard_normal((400, classes))
        both = shared + 0.5 * random.standard_normal((2, 400, classes))
        kept = (measure.keep(Answers(torch.tensor(each), torch.tensor(labels))) for each in both)
        return [[column.numpy() for column in each] for each in kept]

    samples = [columns() for _ in range(120)]
    true = np.std([measure.of(*a) - measure.of(*b) for a, b in samples])
    claimed = [np.std(measure.of_each(*a) - measure.of_each(*b)) / 20 for a, b in samples[:4]]
    assert np.mean(claimed) == pytest.approx(true, rel=0.2)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"metric": "bleu"}, "unknown metric for classes 'bleu'"),
        ({"metric": margin}, "search.direction"),
        ({"metric": metrics.accuracy_score}, r"\(outputs, labels\), in that order"),
        ({"loss": lambda outputs, labels: 1.0}, "must return a tensor"),
        ({"loss": F.mse_loss}, "fails on a batch"),
        ({"data": {"folds": 3}}, "cuts its own validation"),
        ({"data": {"collate": lambda items: items[0][0]}}, "data.collate"),
    ],
)
@pytest.mark.filterwarnings("ignore:Using a target size")
def test_what_cannot_work_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        trained(**given)
