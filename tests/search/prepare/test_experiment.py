"""What is settled before anything trains: direction, unlisted dropout, a factory's faults."""

import tomllib

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.data import Subset, TensorDataset

from dropscout import InputError, Study
from dropscout.dashboards.formats.best_study import best_study
from dropscout.dashboards.formats.markdown import markdown
from dropscout.dashboards.report import document
from dropscout.search.prepare import prepare
from dropscout.spaces.configuration import Placement
from tests.analysis.studies import analysed, grid
from tests.bilstm_support import train

X = torch.randn(200, 4, generator=torch.Generator().manual_seed(0))
Y = (X[:, 0] > 0).long()
ROWS = torch.arange(200)


def build(params=None):
    return nn.Sequential(
        nn.Linear(4, 8), nn.Dropout(0.1), nn.Dropout(0.2), nn.Dropout(0.3), nn.Linear(8, 2)
    )


def splits(train=ROWS[:100], validation=ROWS[100:], inputs=X):
    parts = {"train": train, "validation": validation}
    return lambda: {name: TensorDataset(inputs[rows], Y[rows]) for name, rows in parts.items()}


def factory(build=build, load=None, **tables):
    return Study(model={"factory": build}, data={"factory": load or splits()}, **tables)


def objective(metric=None, **search):
    model = {"objective": lambda trial: 0, "metric": metric}
    return prepare(Study(model=model, dropout={"sites": "a"}, search=search))


def trained(study, rates):
    experiment = prepare(study)
    configuration = Placement(rates).with_params(experiment.space.extremes()[0].params)
    return train(experiment.trainer, configuration).outcomes[0]


def test_a_metrics_name_gives_its_direction_unless_the_study_does():
    assert not objective("val_loss").trainer.metric.maximize
    assert objective("val/f1").trainer.metric.maximize
    assert objective("val_loss", direction="maximize").trainer.metric.maximize
    with pytest.raises(InputError, match=r"search\.direction"):
        objective("value")


def test_an_unnamed_result_is_maximized_and_a_notice_says_so():
    assert objective().trainer.metric.maximize
    assert "is maximized" in objective().model["notices"][0]
    assert not objective(direction="maximize").model["notices"]


@pytest.mark.parametrize(("others", "third"), [("keep", 0.3), ("off", 0)])
@pytest.mark.parametrize("kind", ["factory", "objective"])
def test_the_pasted_lines_and_best_toml_give_the_model_that_was_trained(kind, others, third):
    models = []

    def remembered(params=None):
        models.append(build())
        return models[-1]

    def own_loop(trial):
        return trial.apply(remembered())(X).mean().item()

    def trained_rates(**tables):
        if kind == "factory":
            study = factory(remembered, training={"epochs": 1}, **tables)
        else:
            study = Study(model={"objective": own_loop}, **tables)
        outcome = trained(study, {"1": 0.2})
        return study, outcome, [layer.p for layer in models[-1][1:4]]

    study, outcome, rates = trained_rates(dropout={"sites": ["1", "2"], "others": others})
    assert rates == [0.2, 0, third]

    frame = grid(lambda a, b: 0.7 + a * (0.4 - a) * 3 - b / 5)
    frame = frame.rename(columns={"dropout.a": "dropout.1", "dropout.b": "dropout.2"})
    record = {"trainings": [{"trial": 0, "params": {}, "kinds": {}, "as_run": outcome.as_run}]}
    notices = tuple(prepare(study).model["notices"])
    analysis = analysed(frame, study=study.as_text(), record=record, notices=notices)
    model = build()
    exec(document(analysis).sections[-1].blocks[-1].text, {"model": model})
    assert [layer.p for layer in model[1:4]] == rates
    assert trained_rates(dropout=tomllib.loads(best_study(analysis))["dropout"])[2] == rates
    assert markdown(document(analysis)).count("included: 3 at 0.3") == (others == "keep")


@pytest.mark.parametrize(("others", "sites"), [("keep", 5), ("off", 1)])
def test_a_built_in_model_keeps_the_dropout_that_is_not_listed(others, sites):
    small = {"length": 4, "blocks": 1, "block_layers": 1, "growth": 2, "char_filters": 4}
    study = Study(
        model={"name": "diin"},
        data={"synthetic": 60},
        training={"epochs": 1},
        space=small | {"embedding_size": 8, "dropout_ramp": 0, "evaluate_every": 0},
        dropout={"sites": ["word"], "others": others},
    )
    assert len(trained(study, {"word": 0.1}).as_run["sites"]) == sites
    assert len(prepare(study).space.dropout.original) == 6 - sites


class Augmented(TensorDataset):
    def __getitem__(self, index):
        return X[index] + torch.randn(4), Y[index]


def augmented_overlap():
    data = Augmented(X, Y)
    return {"train": Subset(data, range(150)), "validation": Subset(data, range(100, 200))}


def oversampled_bits():
    return {"train": TensorDataset(torch.randn(len(Y), 99).sign().repeat(2, 1), Y.repeat(2))}


def seeded_build(params):
    torch.manual_seed(0)
    return build()


class AlwaysDrops(nn.Linear):
    def __init__(self, params):
        super().__init__(4, 2)
        self.dropout = 0.0

    def forward(self, x):
        return super().forward(F.dropout(x, self.dropout))


@pytest.mark.parametrize(
    ("parts", "guard"),
    [
        ({"load": splits(ROWS)}, "overlap"),
        ({"load": splits(ROWS[:120])}, "overlap"),
        ({"load": lambda: {"train": TensorDataset(X.repeat(2, 1), Y.repeat(2))}}, "overlap"),
        ({"load": augmented_overlap}, "overlap"),
        (
            {
                "load": oversampled_bits,
                "build": lambda params: nn.Sequential(nn.Linear(99, 4), build()),
            },
            "overlap",
        ),
        ({"build": seeded_build}, "fixed_seed"),
        ({"build": AlwaysDrops}, "dropout_in_evaluation"),
    ],
)
def test_a_factorys_mistake_is_refused_unless_it_is_allowed(parts, guard):
    with pytest.raises(InputError, match=f'add "{guard}" to search.allow'):
        prepare(factory(**parts))
    assert prepare(factory(**parts, search={"allow": [guard]})).sites


@pytest.mark.parametrize(
    "load", [splits(ROWS[:104]), splits(inputs=X.sign())], ids=["few", "discrete"]
)
def test_natural_duplicates_pass(load):
    assert prepare(factory(load=load)).data.splits["validation"].examples == 100


def test_a_dataset_that_seeds_its_augmentation_does_not_fix_the_masks():
    class Seeded(TensorDataset):
        def __getitem__(self, index):
            torch.manual_seed(5)
            return super().__getitem__(index)

    seeds = set()

    def spy(params):
        model = build()
        model.register_forward_pre_hook(
            lambda module, _: seeds.add(torch.initial_seed()) if module.training else None
        )
        return model

    trained(factory(spy, lambda: {"train": Seeded(X, Y)}, training={"epochs": 1}), {"1": 0.5})
    assert len(seeds - {0, 5}) == 3


def test_an_objective_needs_sites_only_if_the_study_has_rates_for_them():
    model = {"objective": lambda trial: trial.params["k"]}
    assert trained(Study(model=model, space={"k": [1, 2]}), {}).scores == {"validation": 1}
    with pytest.raises(InputError, match="name the sites"):
        prepare(Study(model=model, dropout={"rates": [0.1]}))
