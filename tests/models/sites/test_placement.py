import copy
import pickle
from collections import namedtuple

import pytest
import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from dropscout.errors import InputError
from dropscout.models.sites import apply
from tests.models.sites import zoo


def identity(*others):
    return nn.ModuleDict({"site": nn.Identity(), "others": nn.ModuleList(others)})


def dropped(model, inputs, kind="standard", rate=0.5):
    apply(model, {"site": rate}, {"site": kind})
    return model["site"](inputs)


def shared_axes(values):
    zeros = values == 0
    assert zeros.any()
    return [axis for axis in range(zeros.ndim) if torch.equal(zeros.any(axis), zeros.all(axis))]


@pytest.mark.parametrize("kind", ["standard", "locked", "channel", "word"])
def test_a_rate_is_the_probability_of_dropping(kind):
    values = dropped(identity(), torch.ones(500, 20, 20), kind, rate=0.1)
    assert (values == 0).float().mean() == pytest.approx(0.1, abs=0.01)
    assert values.mean() == pytest.approx(1, abs=0.015)


@pytest.mark.parametrize(
    ("kind", "neighbour", "shape", "axes"),
    [
        ("standard", nn.Identity(), (6, 7, 8), []),
        ("locked", nn.Identity(), (6, 7, 8), [1]),
        ("locked", nn.GRU(8, 8), (7, 6, 8), [0]),
        ("word", nn.Identity(), (6, 7, 8), [2]),
        ("channel", nn.Identity(), (6, 7, 8), [1]),
        ("channel", nn.Conv1d(1, 1, 1), (6, 8, 7), [2]),
        ("channel", nn.Conv2d(1, 1, 1), (6, 8, 5, 5), [2, 3]),
    ],
)
def test_each_kind_shares_its_mask_along_its_axes(kind, neighbour, shape, axes):
    assert shared_axes(dropped(identity(neighbour), torch.ones(shape), kind)) == axes


def test_locked_dropout_keeps_one_mask_per_packed_sequence():
    lengths = [2, 5, 3]
    packed = pack_padded_sequence(torch.ones(5, 3, 64), lengths, enforce_sorted=False)
    padded, _ = pad_packed_sequence(dropped(identity(), packed, "locked"), batch_first=True)
    assert all(
        shared_axes(row[:length]) == [0] for row, length in zip(padded, lengths, strict=True)
    )
    assert not torch.equal(padded[0, 0], padded[1, 0])


def test_a_recurrent_site_covers_the_sequence_and_the_hidden_state():
    model = nn.ModuleDict({"site": nn.LSTM(4, 32)})
    sequence, (hidden, cell) = dropped(model, torch.randn(5, 3, 4))
    assert [bool((part == 0).any()) for part in (sequence, hidden, cell)] == [True, True, False]


@pytest.mark.parametrize(
    "wrap",
    [
        lambda *parts: parts,
        namedtuple("Output", "ids features weights"),
        lambda *parts: dict(enumerate(parts)),
    ],
    ids=["tuple", "namedtuple", "dict"],
)
def test_only_the_features_of_a_compound_output_are_dropped(wrap):
    given = wrap(torch.ones(99, dtype=torch.long), torch.ones(99), torch.ones(99))
    result = dropped(identity(), given)
    assert type(result) is type(given)
    assert [bool(result[index].all()) for index in range(3)] == [True, False, True]
    assert given[1].all()


def test_a_module_called_twice_draws_two_masks():
    model = identity()
    assert not torch.equal(dropped(model, torch.ones(99)), model["site"](torch.ones(99)))


def test_dropout_is_on_again_after_an_evaluation():
    model = identity()
    apply(model, {"site": 0.5})
    modes = [True, False, True]
    assert [not model.train(mode)["site"](torch.ones(99)).all() for mode in modes] == modes


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_a_copy_keeps_the_placement_and_is_independent(clone):
    model, ones = identity(), torch.ones(99)
    applied = apply(model, {"site": 0.5})
    twin = clone(model)
    applied.remove()
    model.eval()
    assert not twin["site"](ones).all()
    apply(twin, {})
    assert twin["site"](ones).all()


def test_a_second_placement_replaces_the_first():
    model, example = zoo.mlp()
    original = zoo.output(model, example, training=True)
    first = apply(model, {"2": 0.7, "4": 0.5})
    with apply(model, {"2": 0.2}):
        first.remove()
        assert torch.equal(zoo.output(model, example, training=True), original)
    assert (model[2].p, model[2].inplace) == (0.2, True)


def test_a_compiled_model_follows_each_placement():
    model, example = zoo.mlp()
    compiled = torch.compile(model, backend="aot_eager")

    def is_random():
        return not torch.equal(compiled(example), compiled(example))

    apply(compiled, {})
    assert not is_random()
    apply(compiled, {"4": 0.5})
    assert is_random()
    compiled.eval()
    assert not is_random()
    apply(compiled.train(), {})
    assert not is_random()


@pytest.mark.parametrize(
    ("dropout", "kinds", "message"),
    [
        *(({"layers.0": p}, {}, "probability of dropping") for p in (1.0, -0.1, "0.5", torch.nan)),
        ({"keep_prob": 0.9}, {}, "probability of dropping"),
        ({"layers.*.dropuot1": 0.0}, {}, r"did you mean 'layers\.\*\.dropout1'"),
        ({"layers": 0.1}, {}, "container"),
        ({"layers.*": 0.1, "layers.1": 0.2}, {}, "overlap"),
        ({"layers.0": 0.1}, {"layers.0": "lokced"}, "did you mean 'locked'"),
        ({"layers.0": 0.1}, {"layers.1": "word"}, "unknown site in kinds"),
        ({"*.*.self_attn.dropout": 0.1}, {"*.*.self_attn.dropout": "word"}, "cannot be 'word'"),
    ],
)
def test_a_bad_placement_is_refused_and_changes_nothing(dropout, kinds, message):
    model, _ = zoo.encoder()
    with pytest.raises(InputError, match=message):
        apply(model, dropout, kinds)
    assert model.layers[0].dropout1.p == 0.1
