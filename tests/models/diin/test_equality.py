"""The fast network against the direct transcription of its equations."""

from collections import defaultdict
from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F

from benchmarks.plain_diin import plain_copy, plain_inputs
from dropscout.models.diin import convolution, densenet
from dropscout.models.dropout import Masks
from dropscout.spaces.configuration import Configuration
from tests.bilstm_support import on_each_device
from tests.diin_support import CPU, DEFAULTS, SITES, SMALL, batch, build, tiny_task


class RecordedMasks(Masks):
    def __init__(self, sites, device):
        super().__init__(Configuration({}, {}), 0, device)
        self.start_step(0, dict.fromkeys(sites, 0.3))
        self.drawn = defaultdict(list)

    def draw(self, site, shape):
        mask = super().draw(site, shape).double()
        # These sites drop both sentences at once, which the transcription takes in turn.
        self.drawn[site].append(mask if site in ("word", "char", "highway") else mask[None])
        return mask

    def replay(self):
        queues = {site: self._in_plain_order(masks) for site, masks in self.drawn.items()}
        return queues, lambda site, x: x * queues[site].pop(0) if site in queues else x

    @staticmethod
    def _in_plain_order(masks):
        return [mask[side] for side in range(len(masks[0])) for mask in masks]


def compare(task, params, masks, dtype, tolerance, device=CPU, pairs=range(5)):
    model = build(task, params, masks)
    network = model.module.to(device, dtype)
    for name, parameter in network.named_parameters():
        if name.endswith("bias"):
            parameter.data.normal_(std=0.1)
    inputs, labels = batch(task, params, pairs, device)
    inputs = replace(inputs, tags=inputs.tags.to(dtype), matches=inputs.matches.to(dtype))
    logits = network(inputs)
    unused, drop = masks.replay()
    plain = plain_copy(network, params, drop)
    expected = plain(*plain_inputs(inputs))

    assert not any(unused.values())
    torch.testing.assert_close(logits, expected, rtol=tolerance, atol=tolerance)
    for result in (logits, expected):
        F.cross_entropy(result, labels).backward()
    for (name, ours), theirs in zip(network.named_parameters(), plain.parameters(), strict=True):
        error = (ours.grad.to_dense().view_as(theirs) - theirs.grad).norm()
        assert error <= tolerance * (10 * theirs.grad.norm() + 1e-2), name
    return model, plain


@on_each_device
@pytest.mark.parametrize("sites", [[], SITES], ids=["no dropout", "every site"])
def test_logits_and_gradients_equal_the_transcription(sites, device):
    device = torch.device(device)
    compare(tiny_task(), SMALL, RecordedMasks(sites, device), torch.float64, 1e-10, device)


def test_chunks_and_winograd_change_nothing(monkeypatch):
    monkeypatch.setattr(densenet, "CHUNK_VALUES", 1)
    monkeypatch.setattr(convolution, "WINOGRAD_CHANNELS", 1)
    compare(tiny_task(), SMALL, RecordedMasks([], CPU), torch.float64, 1e-10)


def test_the_original_size_equals_the_transcription():
    compare(tiny_task(300), DEFAULTS, RecordedMasks([], CPU), torch.float64, 1e-10, pairs=[0, 3])


def test_single_precision_stays_close_at_the_original_size():
    task = tiny_task(300)
    network = build(task, DEFAULTS, RecordedMasks([], CPU)).module
    inputs, labels = batch(task, DEFAULTS, [0, 3], CPU)
    plain = plain_copy(network, DEFAULTS, lambda site, x: x)
    results = network(inputs), plain(*plain_inputs(inputs))
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4)
    for result in results:
        F.cross_entropy(result, labels).backward()
    ours, theirs = (
        torch.cat([p.grad.to_dense().flatten() for p in each.parameters()])
        for each in (network, plain)
    )
    # Rounding flips a few ReLUs and maxima, each of which moves a gradient by a finite amount.
    assert (ours - theirs).norm() < 0.01 * theirs.norm()


def test_the_penalised_and_tied_weights_are_the_transcriptions():
    model, plain = compare(tiny_task(), SMALL, RecordedMasks([], CPU), torch.float64, 1e-10)
    squares = sum(weight.square().sum() for weight in model.penalised)
    tied = model.module.encoder.tied_weights()
    differences = sum((first - second).square().sum() for first, second in tied)
    assert len(tied) == 7
    torch.testing.assert_close((squares / 2, differences / 2), plain.penalties())
