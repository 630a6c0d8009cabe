import copy
import warnings

import pytest
import torch

from dropscout.models.sites import apply, find_sites
from dropscout.spaces.configuration import Configuration
from dropscout.training.trial import Trial
from tests.models.sites.zoo import MODELS, output


@pytest.fixture(params=MODELS, scope="module")
def found(request):
    torch.manual_seed(0)
    model, example = request.param()
    with warnings.catch_warnings():
        warnings.filterwarnings("error", module=__name__)
        return model, example, find_sites(model, example)


@pytest.fixture
def case(found):
    model, example, sites = found
    return copy.deepcopy(model), example, sites


def test_offers_a_handful_of_sites(case):
    assert 2 <= len(case[2]) <= 8


def test_each_site_and_kind_acts_in_training_and_never_in_evaluation(case):
    model, example, sites = case
    evaluated = output(copy.deepcopy(model), example, training=False)
    with apply(model, {}):
        plain = output(copy.deepcopy(model), example, training=True)
    for site in sites:
        seen = [plain]
        for kind in site.kinds:
            placed = copy.deepcopy(model)
            apply(placed, {site.name: 0.5}, {site.name: kind})
            assert torch.equal(output(placed, example, training=False), evaluated), site.name
            trained = output(placed, example, training=True)
            assert not any(torch.equal(trained, other) for other in seen), (site.name, kind)
            trained.sum().backward()
            seen.append(trained)


def test_no_dropout_means_none(case):
    model, example, sites = case
    apply(model, {site.name: 0 for site in sites})
    first, second = (output(model, example, training=True, seed=seed) for seed in (1, 2))
    assert torch.equal(first, second)
    assert not any(module._forward_hooks for module in model.modules())


def test_the_sites_own_rates_are_the_original_model(case):
    model, example, sites = case
    original = output(model, example, training=True)
    apply(model, {s.name: s.rate for s in sites}, {s.name: s.own_kind for s in sites})
    assert torch.equal(output(model, example, training=True), original)


def test_removal_restores_the_model_exactly(case):
    model, example, sites = case
    original = output(model, example, training=True)
    keys, text, attributes = list(model.state_dict()), repr(model), set(vars(model))
    kinds = {site.name: site.kinds[-1] for site in sites}
    applied = apply(model, dict.fromkeys(kinds, 0.4), kinds)
    assert list(model.state_dict()) == keys
    applied.remove()
    assert torch.equal(output(model, example, training=True), original)
    assert (repr(model), set(vars(model))) == (text, attributes)


def test_finding_sites_changes_nothing(case):
    model, example, sites = case
    next(model.children()).eval()
    modes = [module.training for module in model.modules()]
    state, random_state = copy.deepcopy(model.state_dict()), torch.get_rng_state()
    assert find_sites(model, example) == sites
    assert [module.training for module in model.modules()] == modes
    assert torch.equal(torch.get_rng_state(), random_state)
    torch.testing.assert_close(model.state_dict(), state, rtol=0, atol=0)


def test_a_trial_sees_every_site_run(case):
    model, example, sites = case
    trial = Trial(Configuration({}, {}), [site.name for site in sites], seed=0)
    output(trial.apply(model), example, training=True)
    assert trial._notes.sites_run == {site.name for site in sites}
    assert not any(module._forward_pre_hooks for module in model.modules())
