"""A real card's free memory, by which studies are sized and small trainings share a GPU."""

import runpy
from pathlib import Path

import pytest
import torch

GIB = 2**30


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_what_a_training_allocates_is_seen_from_outside():
    # By its path, so that this runs where only torch is installed.
    gpus = runpy.run_path(str(Path(__file__).parents[3] / "dropscout/search/workers/gpus.py"))
    torch.zeros(1, device="cuda")
    torch.cuda.empty_cache()
    before = gpus["torch_gpus"]()[0]
    held = torch.empty(2 * GIB, dtype=torch.uint8, device="cuda")
    after = gpus["torch_gpus"]()[0]
    assert before.free - after.free == pytest.approx(held.nbytes, rel=0.2)
    assert gpus["free_on"]([after.id]) == pytest.approx(after.free, abs=GIB / 4)
