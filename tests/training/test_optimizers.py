import copy

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from dropscout.models.diin.encoder import add_tying_gradients
from dropscout.models.task import Model
from dropscout.training.optimizers import Chain
from tests.bilstm_support import configuration

TORCH_OPTIMIZERS = {
    "adam": lambda p: torch.optim.Adam(p, 1e-3),
    "adadelta": lambda p: torch.optim.Adadelta(p, 0.5, rho=0.95, eps=1e-8),
    "adagrad": lambda p: torch.optim.Adagrad(p, 1e-2),
    "sgd": lambda p: torch.optim.SGD(p, 0.1),
}


def chain_for(model, **params):
    return Chain(model, configuration(**params).params)


def twin_networks():
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(3, 3), nn.Tanh(), nn.Linear(3, 3))
    return network, copy.deepcopy(network), torch.randn(6, 8, 3)


@pytest.mark.parametrize("name", TORCH_OPTIMIZERS)
@pytest.mark.parametrize("clip_norm", [0, 0.5, 100])
def test_updates_equal_torch_on_the_penalised_loss(name, clip_norm):
    ours, theirs, batches = twin_networks()
    tied = [(ours[0].weight, ours[2].weight)]
    model = Model(ours, add_penalty_gradients=lambda: add_tying_gradients(tied, 0.3))
    chain = chain_for(model, optimizer=name, clip_norm=clip_norm)
    optimizer = TORCH_OPTIMIZERS[name](theirs.parameters())
    first, second = theirs[0].weight, theirs[2].weight
    for batch in batches:
        ours(batch).square().mean().backward()
        chain.step(l2=0.2)
        optimizer.zero_grad()
        penalty = 0.2 * (first.square() + second.square()) + 0.3 * (first - second).square()
        (theirs(batch).square().mean() + penalty.sum() / 2).backward()
        if clip_norm:
            nn.utils.clip_grad_norm_(theirs.parameters(), clip_norm)
        optimizer.step()
    assert_close(ours.state_dict(), theirs.state_dict(), rtol=0, atol=1e-6)


def test_weights_that_are_added_up_are_each_penalised_and_clipped_once():
    pair = nn.ParameterList([torch.ones(1, 2), torch.ones(1, 2)])
    chain = chain_for(Model(pair), optimizer="sgd:1", clip_norm=1)
    (pair[0][None] + pair[1][None]).square().sum().backward()
    assert pair[0].grad.data_ptr() == pair[1].grad.data_ptr()
    chain.step(l2=1)
    assert_close(torch.cat(list(pair)), torch.full((2, 2), 0.5))


def test_adamw_decays_only_the_penalised_weights_and_outside_the_gradient():
    ours, theirs, batches = twin_networks()
    chain = chain_for(Model(ours, penalised=[ours[0].weight]), optimizer="adamw")
    decayed, *others = theirs.parameters()
    groups = [{"params": [decayed], "weight_decay": 5}, {"params": others, "weight_decay": 0}]
    optimizer = torch.optim.AdamW(groups)
    for batch in batches:
        optimizer.zero_grad()
        (ours(batch).square().mean() + theirs(batch).square().mean()).backward()
        chain.step(l2=5)
        optimizer.step()
    assert_close(ours.state_dict(), theirs.state_dict(), rtol=0, atol=1e-6)


@pytest.mark.parametrize("name", TORCH_OPTIMIZERS)
def test_a_sparse_gradient_updates_only_its_rows(name):
    table = nn.Embedding(4, 2, sparse=True)
    start = table.weight.detach().clone()
    row = nn.Parameter(start[1].clone())
    chain, optimizer = chain_for(Model(table), optimizer=name), TORCH_OPTIMIZERS[name]([row])
    for words in ([1, 2, 1], [1, 1], [2]):
        table(torch.tensor(words)).square().sum().backward()
        chain.step(l2=0)
        if 1 in words:
            row.grad = 4 * row.detach()
            optimizer.step()
    assert_close(table.weight[1], row)
    assert torch.equal(table.weight[[0, 3]], start[[0, 3]])


def test_the_chain_switches_on_plateaus_and_keeps_its_lowest_loss():
    chain = chain_for(Model(nn.Linear(1, 1)), optimizer="adam:1e-3:3>adadelta:0.5:4>sgd:1e-3:2")
    losses = [9, 8, 8, 8.5, 7, 7, 7, 7, 7.5, 7.2, 6, 6, 6, 6, 6, 6.5]
    for step, loss in enumerate(losses):
        chain.record_validation_loss(loss, step)
    starts = [(phase["name"], phase["from_step"]) for phase in chain.as_run()]
    assert starts == [("adam", 0), ("adadelta", 7), ("sgd", 14)]
    assert not chain.exhausted
    chain.record_validation_loss(6.2, len(losses))
    assert chain.exhausted


def test_the_next_optimizer_starts_with_fresh_state():
    ours, _, batches = twin_networks()
    chain = chain_for(Model(ours), optimizer="adadelta::1>adam")
    for batch in batches[:2]:
        ours(batch).square().mean().backward()
        chain.step(l2=0)
        chain.record_validation_loss(1.0, 0)
    before = ours[0].weight.detach().clone()
    ours(batches[2]).square().mean().backward()
    chain.step(l2=0)
    # Adam's first update moves every weight by the learning rate.
    assert_close((ours[0].weight - before).abs(), torch.full((3, 3), 1e-3), rtol=1e-3, atol=0)
