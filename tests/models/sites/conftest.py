import pytest
import torch


@pytest.fixture(autouse=True)
def repeatable_weights():
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        yield
