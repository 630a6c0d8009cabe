import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from dropscout.errors import InputError
from dropscout.models.sites import apply, find_sites
from dropscout.models.sites.survey import survey
from tests.models.sites import zoo


class Net(nn.Module):
    def __init__(self, forward, **parts):
        super().__init__()
        self.run = forward
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, x):
        return self.run(self, x)


def two_layers(between, **parts):
    def forward(net, x):
        return net.b(between(net, F.relu(net.a(x))))

    return Net(forward, a=nn.Linear(4, 8), b=nn.Linear(8, 2), **parts), torch.randn(3, 4)


def rates(model, example, *names, **options):
    return {site.name: site.rate for site in find_sites(model, example, *names, **options)}


def test_lists_in_forward_order_without_logits_duplicates_or_idle_modules():
    sites = find_sites(*zoo.cnn())
    assert [(site.name, site.shape, site.kinds[1:], site.rate) for site in sites] == [
        ("norm", (5, 4, 6, 6), ("channel",), 0),
        ("conv2", (5, 8, 4, 4), ("channel", "weight"), 0),
        ("spatial", (5, 8, 2, 2), (), 0.25),
        ("fc1", (5, 16), ("weight",), 0),
    ]


def test_groups_the_layers_of_a_transformer():
    assert list(rates(*zoo.gpt2()).items()) == [
        ("transformer.wte", 0),
        ("transformer.drop", 0.1),
        ("transformer.h.*.attn.attn_dropout", 0.1),
        ("transformer.h.*.attn.resid_dropout", 0.1),
        ("transformer.h.*.mlp.act", 0),
        ("transformer.h.*.mlp.dropout", 0.1),
        ("transformer.h.*", 0),
    ]


def test_grouping_can_be_switched_off():
    assert len(rates(*zoo.encoder(), group=False)) == 4 * 4 + 3


def test_layers_with_different_rates_stay_apart():
    model, example = zoo.encoder()
    model.layers[3].dropout1.p = 0.3
    found = rates(model, example)
    assert (found["layers.{0..2}.dropout1"], found["layers.3.dropout1"]) == (0.1, 0.3)


def test_an_irregular_group_takes_few_names_and_keeps_its_kinds():
    model, example = zoo.resnet18()
    found = {site.name: site.kinds for site in find_sites(model.resnet, example[..., :32, :32])}
    assert found["encoder.stages.{0..2}.layers.*.activation"] == ("standard", "channel")
    assert found["encoder.stages.3.layers.0.activation"] == ("standard",)
    assert found["encoder.stages.*.layers.*.layer.0.activation"] == ("standard", "channel")


def test_a_long_flat_stack_is_grouped():
    layers = [layer for _ in range(11) for layer in (nn.Linear(8, 8), nn.Tanh())]
    model = nn.Sequential(*layers, nn.Linear(8, 2))
    assert rates(model, torch.randn(3, 8)) == {"{1,3,5,7,9,11,13,15,17,19,21}": 0}


def test_a_shared_activation_gives_a_site_per_layer():
    def forward(net, x):
        return net.relu(net.c(net.relu(net.b(net.relu(net.a(x))))))

    layers = {name: nn.Linear(16, 16) for name in "abc"}
    model = Net(forward, relu=nn.ReLU(inplace=True), **layers)
    assert list(rates(model, torch.randn(3, 16))) == ["a", "b"]


def test_no_head_of_several_is_a_site():
    def forward(net, x):
        features = net.a(x).relu()
        return {"first": net.b(features) * 2, "second": net.c(features), "features": features}

    model = Net(forward, a=nn.Linear(4, 8), b=nn.Linear(8, 2), c=nn.Linear(8, 3))
    assert list(rates(model, torch.randn(3, 4))) == ["a"]


def test_zero_weights_one_example_and_lazy_layers_hide_no_site():
    model = nn.Sequential(nn.LazyLinear(8), nn.BatchNorm1d(8), nn.ReLU(), nn.Linear(8, 2))
    nn.init.zeros_(model[3].weight)
    assert list(rates(model, torch.zeros(1, 4))) == ["2"]
    assert model[0].has_uninitialized_params()
    assert not model[3].weight.any()


def test_an_installed_placement_does_not_hide_the_original():
    model, example = zoo.mlp()
    apply(model, {"4": 0.5})
    assert rates(model, example) == {"2": 0.2, "4": 0}


def test_a_rate_held_as_an_attribute_is_a_site():
    model, example = two_layers(lambda net, x: F.dropout(x, net.dropout, net.training), dropout=0.3)
    assert rates(model, example) == {"dropout": 0.3}


@pytest.mark.parametrize("part", [0, 1], ids=["sequence", "state"])
@pytest.mark.filterwarnings("ignore:dropout option")
def test_a_one_layer_lstm_offers_its_output_but_not_its_dead_rate(part):
    def forward(net, x):
        sequence, (state, _) = net.lstm(x)
        return net.head((sequence, state)[part][-1])

    model = Net(forward, lstm=nn.LSTM(4, 8, dropout=0.5), head=nn.Linear(8, 2))
    with pytest.warns(UserWarning, match="dropout=0.5 does nothing in lstm"):
        assert rates(model, torch.randn(6, 3, 4)) == {"lstm": 0}
    with pytest.raises(InputError, match="unknown site"):
        apply(model, {"lstm.dropout": 0.5})


def test_locked_is_not_offered_where_the_time_axis_would_be_guessed_wrong():
    def forward(net, x):
        return net.head(net.gru(net.embedding(x).transpose(0, 1))[1][-1])

    model = Net(forward, embedding=nn.Embedding(50, 4), gru=nn.GRU(4, 8), head=nn.Linear(8, 2))
    assert [site.kinds[1:] for site in find_sites(model, zoo.tokens())] == [
        ("word",),
        ("locked", "word", "weight"),
    ]


def test_functional_dropout_left_on_in_evaluation_is_reported():
    inner, example = two_layers(lambda net, x: F.dropout(x, 0.5))
    found = survey(nn.Sequential(nn.Identity(), inner), example)
    assert "stays on in evaluation, in 1," in found.mistakes["dropout_in_evaluation"]
    assert "in 1 cannot be switched off" in found.notices[0]


def test_other_noise_in_evaluation_is_no_mistake():
    found = survey(*two_layers(lambda net, x: x + torch.randn_like(x)))
    assert not found.mistakes
    assert "random in evaluation" in found.notices[0]


def attends(net, x):
    return F.scaled_dot_product_attention(x[None], x[None], x[None], dropout_p=net.dropout)[0]


def forgets(net, x):
    net.dropout *= net.training
    return F.dropout(x, net.dropout)


def recomputes(**options):
    def between(net, x):
        return checkpoint(lambda y: F.dropout(y, net.dropout, net.training).sin(), x, **options)

    return between


@pytest.mark.parametrize(
    ("between", "warning"),
    [
        (attends, "stays on in evaluation, in dropout,"),
        (forgets, "Evaluation resets the rate at dropout,"),
        (recomputes(use_reentrant=False, preserve_rng_state=False), "wrong gradients"),
        (recomputes(use_reentrant=True, preserve_rng_state=False), "wrong gradients"),
    ],
)
@pytest.mark.parametrize("rate", [0.0, 0.1])
def test_dropout_that_would_not_act_as_meant_is_reported_even_at_rate_0(between, warning, rate):
    with pytest.warns(UserWarning, match=warning) as caught:
        assert rates(*two_layers(between, dropout=rate))["dropout"] == rate
    assert len([w for w in caught if "requires_grad" not in str(w.message)]) == 1


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing_that_repeats_its_masks_is_no_mistake(reentrant):
    assert not survey(*two_layers(recomputes(use_reentrant=reentrant), dropout=0.1)).mistakes


def test_a_hard_coded_rate_is_reported_and_makes_no_idle_module_look_live():
    model, example = two_layers(lambda net, x: F.dropout(x, 0.5, net.training), idle=nn.Dropout())
    with pytest.warns(UserWarning, match="in Net cannot be switched off") as caught:
        assert rates(model, example) == {"a": 0}
    assert len(caught) == 1


def test_named_sites_come_with_the_rest_of_the_original_placement_if_others_are_off():
    model, example = zoo.encoder()
    found = survey(model, example, ["layers.0.dropout1", "layers.*.linear1"], others="off")
    assert not found.notices
    assert {site.name: site.rate for site in found.sites if "1" in site.name} == {
        "layers.0.dropout1": 0.1,
        "layers.*.linear1": 0,
        "layers.{1..3}.dropout1": 0.1,
    }
    kept = survey(model, example, ["layers.*.linear1"])
    assert ([site.name for site in kept.sites], kept.notices) == (["layers.*.linear1"], ())


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["conv3"], "unknown site 'conv3' .did you mean 'conv"),
        (["unused"], "'unused' changes nothing"),
        (["conv*", "conv1"], "overlap"),
    ],
)
def test_a_bad_name_is_refused(names, message):
    with pytest.raises(InputError, match=message):
        find_sites(*zoo.cnn(), names)


def test_an_example_that_does_not_fit_is_refused():
    with pytest.raises(InputError, match="cannot run on the example batch: RuntimeError"):
        find_sites(zoo.mlp()[0], torch.randn(2, 99))


@pytest.mark.parametrize("rate", [0.0, 0.1])
def test_loras_dropout_is_one_site_at_any_rate(rate):
    model, example = zoo.lora(rate)
    found = {site.name: site for site in find_sites(model, example)}
    assert [(s.label, s.rate) for name, s in found.items() if "lora" in name] == [
        ("LoRA, layers 0-1", rate)
    ]
    apply(model, {"**.lora_dropout.default": 0.5})
    assert not torch.equal(*(zoo.output(model, example, training=True, seed=s) for s in (0, 1)))


def test_rates_in_a_list_are_sites_but_for_that_of_the_logits():
    def forward(net, x):
        for layer, rate in zip(net.layers, net.dropout, strict=True):
            x = F.dropout(layer(x), rate, net.training)
        return x

    given, example = [0.5, 0.0, 0.0], torch.randn(3, 8)
    model = Net(forward, layers=nn.ModuleList(nn.Linear(8, 8) for _ in given), dropout=given)
    assert rates(model, example) == {"dropout.0": 0.5, "dropout.1": 0}
    with apply(model, {"dropout.1": 0.2}):
        assert (model.dropout, given) == ([0, 0.2, 0], [0.5, 0, 0])
    assert model.dropout is given


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("with_forward", [False, True])
def test_a_lightning_module_is_run_through_its_training_step(with_forward):
    from lightning import LightningModule

    class Module(LightningModule):
        def __init__(self):
            super().__init__()
            self.net = zoo.mlp()[0]

        def training_step(self, batch, batch_idx):
            loss = F.cross_entropy(self.net(batch[0]), batch[1])
            self.log("lr", self.trainer.optimizers[0].param_groups[0]["lr"])
            if with_forward:
                return loss
            self.manual_backward(loss)
            self.optimizers().step()
            return None

    if with_forward:
        Module.forward = lambda self, x: self.net(x)
    batch = torch.randn(5, 6), torch.randint(3, (5,))
    assert rates(Module(), batch) == {"net.2": 0.2, "net.4": 0}


def test_labels_give_role_and_place():
    def labels(model, example, *names):
        return [site.label or site.name for site in find_sites(model, example, *names)]

    assert labels(*zoo.mlp()) == ["after hidden layer 1", "after hidden layer 2"]
    assert labels(*zoo.cnn()) == ["norm", "conv2", "spatial", "fc1"]
    assert labels(*zoo.vit([None] * 3), ["blocks.*.{attn,mlp}"]) == [
        "residual branches, layers 0-2"
    ]
    both = nn.Transformer(8, 2, 2, 2, 8, batch_first=True), [torch.randn(3, 4, 8)] * 2
    assert labels(*both, ["encoder.*.*.dropout1", "decoder.*.*.dropout1"]) == [
        "attention output, layers 0-1 (encoder)",
        "attention output, layers 0-1 (decoder)",
    ]
