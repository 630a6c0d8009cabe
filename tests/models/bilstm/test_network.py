"""The fast model against plain torch, on CUDA too where there is one."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from benchmarks import plain_bilstm
from dropscout.models.bilstm import torch_batch
from dropscout.models.bilstm.task import BiLSTMTask
from dropscout.models.dropout import Masks
from dropscout.spaces.bilstm import BILSTM
from tests.bilstm_support import SITES, configuration, on_each_device, tiny_corpus

CORPUS = tiny_corpus()
TASK = BiLSTMTask(CORPUS)
TOLERANCE = {"rtol": 1e-4, "atol": 2e-6}


@pytest.fixture(autouse=True)
def in_torch_at_full_precision(monkeypatch):
    monkeypatch.setenv("DROPSCOUT_KERNELS", "0")
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)


def build(config, device="cpu", weights_seed=0):
    masks = Masks(config, 0, torch.device(device))
    masks.start_step(0, config.dropout)
    torch.manual_seed(weights_seed)
    module = TASK.build(config, masks).module.to(device)
    with torch.no_grad():
        # Fresh weights are so small that attention is uniform and would hide its own faults.
        for name, parameter in module.named_parameters():
            parameter.mul_(1 if name == "word_embedding" else 2)
    return module


def forward(task, modules, inputs):
    each = [dict(module.named_parameters()) for module in modules]
    weights = {name: torch.stack([member[name] for member in each]) for name in each[0]}
    return task.forward_stacked(weights, modules, [inputs] * len(modules))


def logits_of(modules, indices=range(16), device="cpu"):
    inputs, labels = TASK.batch("train", np.array(indices), {}, torch.device(device))
    logits = forward(TASK, modules, inputs)
    sum(F.cross_entropy(member, labels.to(device)) for member in logits).backward()
    return logits.detach()


def gradients(module):
    return {name: p.grad for name, p in module.named_parameters() if p.requires_grad}


def plain_twin(module, device):
    tune = module.word_embedding is not None
    plain = plain_bilstm.PlainBiLSTM(CORPUS.vectors, 5, 3, tune=tune).to(device)
    plain.load_state_dict(module.state_dict(), strict=tune)
    return plain


def plain_logits(plain, count=16):
    premises, hypotheses, labels = next(iter(plain_bilstm.loader(CORPUS, "train", count)))
    logits = plain(premises, hypotheses)
    F.cross_entropy(logits, labels.to(logits.device)).backward()
    return logits.detach()


@pytest.fixture(params=[0, 100], ids=["wide vectors", "narrow vectors"])
def each_projection(request, monkeypatch):
    monkeypatch.setattr(torch_batch, "NARROW_VECTORS", request.param)


@on_each_device
@pytest.mark.usefixtures("each_cpu_library", "each_projection")
@pytest.mark.parametrize("tune", [False, True])
@pytest.mark.parametrize("count", [1, 16, 70])
def test_logits_and_gradients_equal_packed_lstm(device, tune, count):
    ours = build(configuration(tune_embeddings=tune), device)
    plain = plain_twin(ours, device)
    assert_close(
        logits_of([ours], range(count), device)[0], plain_logits(plain, count), **TOLERANCE
    )
    assert_close(gradients(ours), gradients(plain), **TOLERANCE)


@on_each_device
@pytest.mark.usefixtures("each_projection")
@pytest.mark.parametrize("site", SITES)
def test_each_site_drops_the_tensor_that_the_plain_model_drops(device, site, monkeypatch):
    """Both models get one mask over the site's units, the same for every word and pair."""
    ours = build(configuration({site: 0.5}, tune_embeddings=True), device)
    plain = plain_twin(ours, device)

    def mask(width):
        return 1.5 * (torch.arange(width, device=device) % 3 > 0)

    monkeypatch.setattr(Masks, "draw_together", lambda _, __, shape: mask(shape[1]))
    plain.drop[site].register_forward_hook(lambda _, __, x: x * mask(x.shape[-1]))
    assert_close(logits_of([ours], device=device)[0], plain_logits(plain), **TOLERANCE)
    assert_close(gradients(ours), gradients(plain), **TOLERANCE)


@on_each_device
def test_evaluation_equals_packed_lstm_although_repeated_premises_are_encoded_once(device):
    ours = build(configuration(), device).eval()
    assert len(set(CORPUS.splits["train"].premises[:16])) < 16
    assert_close(
        logits_of([ours], device=device)[0], plain_logits(plain_twin(ours, device)), **TOLERANCE
    )


@on_each_device
@pytest.mark.usefixtures("each_projection")
@pytest.mark.parametrize("lowest_site", ["embedding", "recurrent"])
def test_a_pack_member_equals_its_solo_step(device, lowest_site):
    dropouts = [
        ({}, {}),
        (dict.fromkeys(SITES[1:], 0.3), {}),
        ({lowest_site: 0.2, "intra_attention": 0.4}, {lowest_site: "locked"}),
        ({lowest_site: 0.5}, {lowest_site: "word"}),
    ]
    configs = [configuration(*dropout, tune_embeddings=True) for dropout in dropouts]
    pack = [build(config, device, seed) for seed, config in enumerate(configs)]
    together = logits_of(pack, device=device)
    for seed, config in enumerate(configs):
        solo = build(config, device, seed)
        assert_close(together[seed], logits_of([solo], device=device)[0], **TOLERANCE)
        assert_close(gradients(pack[seed]), gradients(solo), **TOLERANCE)


@on_each_device
def test_a_pair_scores_the_same_alone_and_beside_a_long_one(device):
    module = build(configuration(), device)
    beside = logits_of([module], [5, 1], device)[0, 0]
    assert_close(logits_of([module], [5], device)[0, 0], beside, **TOLERANCE)


@pytest.mark.parametrize("site", BILSTM.sites, ids=SITES)
def test_every_kind_of_a_site_gives_its_own_output(site):
    configs = [configuration({site.name: 0.5}, {site.name: kind}) for kind in site.kinds]
    outputs = [logits_of([build(config)]) for config in [configuration(), *configs]]
    for index, output in enumerate(outputs):
        assert not any(torch.allclose(output, other) for other in outputs[:index])


@pytest.mark.parametrize(
    ("kind", "by_word", "by_unit"), [("standard", 0, 0), ("locked", 0, 1), ("word", 1, 0)]
)
def test_locked_drops_a_unit_through_a_sentence_and_word_drops_whole_words(kind, by_word, by_unit):
    """The table's gradient shows the mask: a sentence of distinct words has a row for each."""
    words = np.arange(30, dtype=np.int32)
    task = BiLSTMTask(replace(CORPUS, tokens=words, offsets=np.array([0, 29, 30])))
    module = build(configuration({"embedding": 0.4}, {"embedding": kind}, tune_embeddings=True))
    forward(task, [module], np.array([[0], [1]])).sum().backward()
    dropped = module.word_embedding.grad[:29] == 0
    assert dropped.any()
    assert (dropped == dropped[:, :1]).all() == by_word
    assert (dropped == dropped[:1]).all() == by_unit
