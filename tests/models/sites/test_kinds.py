"""Path, weight and alpha dropout, and rates by depth, each against a plain version."""

import copy
import pickle

import pytest
import torch
from torch import nn
from torch.func import functional_call
from torch.nn import functional as F

from dropscout.errors import InputError
from dropscout.models.sites import apply, find_sites
from tests.models.sites import zoo


def seeded(function, *args):
    torch.manual_seed(1)
    return function(*args)


def found(model, example, *names, **options):
    return {site.name: site for site in find_sites(model, example, *names, **options)}


@pytest.mark.parametrize(("neighbour", "batch"), [(nn.Identity(), 0), (nn.GRU(4, 4), 1)])
def test_path_drops_whole_examples_at_its_rate(neighbour, batch):
    model = nn.ModuleDict({"branch": nn.Identity(), "neighbour": neighbour})
    apply(model, {"branch": 0.2}, {"branch": "path"})
    values = torch.rand(4000, 3, 4).add(1).movedim(0, batch)
    scale = (model["branch"](values) / values).movedim(batch, 0).flatten(1)
    kept = scale[:, :1] > 0
    torch.testing.assert_close(scale, kept.expand_as(scale) / 0.8)
    assert kept.float().mean() == pytest.approx(0.8, abs=0.02)
    assert torch.equal(model.eval()["branch"](values), values)


def test_path_is_offered_on_residual_branches_only():
    sites = found(*zoo.vit([None] * 4), kinds=["path"])
    offering = [name for name, site in sites.items() if "path" in site.kinds]
    assert offering == ["blocks.*.attn", "blocks.*.mlp"]
    assert sites["blocks.*.mlp"].kinds == ("path",)
    assert "blocks.*.mlp" not in found(*zoo.vit([None] * 4))


@pytest.mark.parametrize(
    ("rates", "rate", "depth"),
    [
        ([0, 0, 0], 0, "constant"),
        ([0.1] * 3, 0.1, "constant"),
        ([0, 0.1 / 3, 0.2 / 3, 0.1], 0.1, "rising"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_models_own_stochastic_depth_is_one_site(rates, rate, depth):
    [site] = [site for site in find_sites(*zoo.vit(rates)) if "path" in site.kinds]
    assert (site.name, site.rate, site.depth) == ("blocks.*.drop_path*", rate, depth)


def test_own_stochastic_depth_changes_only_where_it_is_named():
    model, example = zoo.vit()
    as_it_came = zoo.output(model, example, training=True)
    apply(model, {})
    assert torch.equal(zoo.output(model, example, training=True), as_it_came)
    apply(model, {"blocks.2.drop_path1": 0.5, "blocks.0.drop_path1": 0.5})
    assert [model.blocks[n].drop_path1.drop_prob for n in (1, 2)] == [0.1, 0.5]
    assert not model.blocks[2].drop_path1._forward_hooks
    examples = seeded(model.blocks[0].drop_path1, torch.ones(20, 4, 8)).flatten(1)
    assert {tuple(row.unique().tolist()) for row in examples} == {(0,), (2,)}


@pytest.mark.parametrize(
    ("kind", "rates"), [("rising", [0, 0.0667, 0.1333, 0.2]), ("falling", [0.2, 0.1333, 0.0667, 0])]
)
def test_a_rate_is_spread_over_blocks_and_not_within_them(kind, rates):
    model, _ = zoo.encoder()
    apply(model, {"layers.*.dropout{1,2}": 0.2}, {"layers.*.dropout{1,2}": kind})
    assert [(layer.dropout1.p, layer.dropout2.p) for layer in model.layers] == [
        *zip(rates, rates, strict=True)
    ]


@pytest.mark.parametrize(
    ("layer", "shape", "site", "dropped"),
    [
        (nn.Linear(40, 50), (3, 40), "0", ["weight"]),
        (nn.Conv1d(4, 5, 3), (3, 4, 9), "0", ["weight"]),
        (
            nn.LSTM(4, 6, bidirectional=True),
            (5, 3, 4),
            "0",
            ["weight_hh_l0", "weight_hh_l0_reverse"],
        ),
        (nn.GRU(4, 6, 2), (5, 3, 4), "0.weight_hh_l1", ["weight_hh_l1"]),
    ],
)
def test_weight_is_dropconnect(layer, shape, site, dropped):
    plain, model, inputs = copy.deepcopy(layer), nn.Sequential(layer), torch.randn(shape)

    def by_hand():
        weights = {name: F.dropout(getattr(plain, name), 0.3) for name in dropped}
        return functional_call(plain, weights, inputs)

    with apply(model, {site: 0.3}, {site: "weight"}):
        for _ in range(2):
            ours, expected = seeded(model, inputs)[0], seeded(by_hand)[0]
            assert torch.equal(ours, expected)
            (ours.sum() + expected.sum()).backward()
        for ours, expected in zip(layer.parameters(), plain.parameters(), strict=True):
            torch.testing.assert_close(ours.grad, expected.grad)
        assert list(layer.state_dict()) == list(plain.state_dict())
        for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
            assert torch.equal(seeded(twin, inputs)[0], seeded(by_hand)[0])
        assert torch.equal(model.eval()(inputs)[0], plain(inputs)[0])
    assert torch.equal(model.train()(inputs)[0], plain(inputs)[0])


def test_weight_dropout_compiles_as_one_graph():
    model, inputs = nn.Sequential(nn.Linear(8, 8)), torch.randn(3, 8)
    apply(model, {"0": 0.5}, {"0": "weight"})
    compiled = torch.compile(model, backend="eager", fullgraph=True)
    assert torch.equal(seeded(compiled, inputs), seeded(model, inputs))
    assert isinstance(model[0].weight, nn.Parameter)


def test_weights_are_sites_on_request_and_beside_their_layers_output():
    assert {n: s.kinds for n, s in found(*zoo.mlp(), kinds=["weight"]).items()}["3"] == ("weight",)
    sites = found(*zoo.gru(), ["gru", "gru.weight_hh*"])
    assert ("weight" in sites["gru"].kinds, sites["gru.weight_hh*"].kinds) == (False, ("weight",))


def test_alpha_is_chosen_after_selu_and_keeps_the_variance():
    layers = [m for _ in range(4) for m in (nn.Linear(256, 256, bias=False), nn.SELU())]
    model, inputs = nn.Sequential(*layers, nn.Linear(256, 2)), torch.randn(256, 256)
    for layer in model[::2]:
        nn.init.normal_(layer.weight, std=1 / 16)
    kinds = {site.name: site.kinds[0] for site in find_sites(model, inputs[:4])}
    assert kinds == dict.fromkeys("1357", "alpha")
    apply(model, dict.fromkeys(kinds, 0.2), kinds)
    assert model[:-1](inputs).var().item() == pytest.approx(1, abs=0.1)
    assert torch.equal(seeded(model[1], inputs), seeded(nn.AlphaDropout(0.2), F.selu(inputs)))
    assert torch.equal(model.eval()[1](inputs), F.selu(inputs))
    with pytest.warns(UserWarning, match="alpha"):
        apply(model.train(), dict.fromkeys(kinds, 0.2))
    assert model[:-1](inputs).var() > 1.5


@pytest.mark.parametrize(
    ("site", "kind", "message"),
    [
        ("blocks.*.mlp.1", "weight", "GELU has no weight matrix"),
        ("blocks.*.drop_path1", "word", "is stochastic depth and cannot be 'word'"),
        ("head.weight", "path", "is a weight matrix"),
        ("blocks.*.mlp", "path upwards", "unknown kind"),
    ],
)
def test_a_kind_that_cannot_act_at_a_site_is_refused(site, kind, message):
    with pytest.raises(InputError, match=message):
        apply(zoo.vit()[0], {site: 0.1}, {site: kind})


def test_rates_can_be_changed_in_place():
    model, example = zoo.vit()
    kinds = {"blocks.*.drop_path*": "rising", "head": "weight", "patches": "channel"}
    applied = apply(model, dict.fromkeys(kinds, 0.6), kinds)
    applied.set_rates(dict.fromkeys(kinds, 0.3))
    ramped = zoo.output(model, example, training=True)
    apply(model, dict.fromkeys(kinds, 0.3), kinds)
    torch.testing.assert_close(zoo.output(model, example, training=True), ramped)
