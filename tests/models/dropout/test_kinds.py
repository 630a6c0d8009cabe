import pytest
import torch
from torch.nn import functional as F

from dropscout.models.dropout.kinds import DROP, Axes
from dropscout.spaces.configuration import KINDS


def test_every_kind_that_a_study_can_name_is_implemented():
    assert (*DROP, "weight", "alpha") == KINDS


@pytest.mark.parametrize("kind", DROP)
def test_packed_sequences_are_dropped_as_padded_ones_are(kind):
    def dropped(values, axes):
        torch.manual_seed(0)
        return DROP[kind](values, axes, lambda shape: F.dropout(torch.ones(shape), 0.5))

    padded = torch.randn(3, 4, 16)
    packed = padded.flatten(0, 1)
    sequence_of_token = torch.arange(3).repeat_interleave(4)
    assert torch.equal(
        dropped(packed, Axes(packed.shape, packed=(3, sequence_of_token))),
        dropped(padded, Axes(padded.shape, time=1)).flatten(0, 1),
    )
