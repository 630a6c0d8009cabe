"""A third built-in model needs only its task, its spec and an entry in `BUILT_IN`."""

import numpy as np
import pytest
import torch
from torch import nn

from dropscout import InputError, Study
from dropscout.models.task import Model, Task
from dropscout.search.prepare import prepare
from dropscout.spaces.built_in import BUILT_IN
from dropscout.spaces.catalogue import ModelSpec, Setting, Site
from dropscout.spaces.recipe import RECIPE
from tests.bilstm_support import train


class FirstWords(nn.Module):
    def __init__(self, words, width, classes, masks):
        super().__init__()
        self.masks = masks
        self.table, self.output = nn.Embedding(words, width), nn.Linear(2 * width, classes)

    def forward(self, words):
        return self.output(self.masks.apply("words", self.table(words).flatten(1)))


class FirstWordsTask(Task):
    def __init__(self, corpus):
        self.corpus = corpus

    @property
    def sizes(self):
        return {name: len(split) for name, split in self.corpus.splits.items()}

    def batch(self, split, indices, params, device):
        pairs = self.corpus.splits[split]
        sentences = np.stack([pairs.premises[indices], pairs.hypotheses[indices]], 1)
        words = self.corpus.tokens[self.corpus.offsets[sentences]]
        return torch.from_numpy(words), torch.from_numpy(pairs.labels[indices])

    def build(self, configuration, masks):
        words, classes = len(self.corpus.vocabulary()), len(self.corpus.labels)
        return Model(FirstWords(words, configuration.params["width"], classes, masks))


def check(params):
    if params["width"] > params["batch_size"]:
        raise InputError("space.width: more than the batch_size")


@pytest.fixture(autouse=True)
def third_model(monkeypatch):
    spec = ModelSpec(
        task=f"{__name__}:FirstWordsTask",
        settings={**RECIPE, "width": Setting(4, "of a word vector", low=1)},
        sites=(Site("words", "the first word of each sentence"),),
        check=check,
        dependent_keys=(("width", "batch_size"),),
    )
    monkeypatch.setitem(BUILT_IN, "first_words", spec)


def study(**space):
    model, data = {"name": "first_words"}, {"synthetic": 200}
    return Study(model=model, data=data, training={"epochs": 1}, space=space)


def test_a_third_model_is_prepared_and_trains_with_its_dropout():
    experiment = prepare(study(width=8))
    dropping = next(each for each in experiment.space.grid() if each.dropout)
    outcome = train(experiment.trainer, dropping).outcomes[0]
    assert outcome.state == "complete"
    measured = outcome.as_run["sites"]["words"]["measured_rate"]
    assert measured == pytest.approx(dropping.dropout["words"], abs=0.05)


def test_its_dependent_settings_are_checked_in_every_combination():
    with pytest.raises(InputError, match="more than the batch_size"):
        prepare(study(width=[4, 32], batch_size=[64, 16]))
