import pytest
import torch

from dropscout.models.dropout import Masks
from tests.bilstm_support import configuration, on_each_device


def started(rates, seed=0, step=1, device="cpu"):
    masks = Masks(configuration(rates), seed, torch.device(device))
    masks.start_step(step, rates)
    return masks


@on_each_device
def test_rate_is_the_share_dropped_and_the_mean_is_kept(device):
    masks = started({"a": 0.1}, device=device)
    dropped = masks.apply("a", torch.ones(301, 333, device=device))
    share = (dropped == 0).float().mean().item()
    assert share == pytest.approx(0.1, abs=0.004)
    assert dropped.mean().item() == pytest.approx(1, abs=0.005)
    assert masks.as_run()["a"]["measured_rate"] == pytest.approx(share)


def test_a_rate_next_to_one_stays_finite():
    assert started({"a": 1 - 1e-9}).draw("a", (1000,)).isfinite().all()


def test_sites_that_are_off_pass_their_input_through():
    masks, values = started({"a": 0.5}), torch.ones(9)
    assert masks.apply("b", values) is values
    masks.switch_off()
    assert masks.apply("a", values) is values


@on_each_device
def test_a_mask_depends_on_seed_site_step_and_draw_alone(device):
    def draw(site="a", after=(), **where):
        masks = started({"a": 0.5, "b": 0.5}, device=device, **where)
        return [masks.draw(each, (99,)) for each in (*after, site)][-1]

    assert torch.equal(draw(), draw(after=["b"]))
    for other in (draw(seed=1), draw("b"), draw(step=2), draw(after=["a"])):
        assert not torch.equal(draw(), other)


def test_members_draw_together_what_they_draw_alone():
    def pack():
        return [started({"a": 0.2}), started({"a": 0.6}), started({"a": 0.2}, seed=1)]

    together = Masks.draw_together([*pack(), started({})], "a", (7, 9))
    alone = [masks.draw("a", (7, 9)) for masks in pack()]
    assert torch.equal(together, torch.stack([*alone, torch.ones(7, 9)]))
