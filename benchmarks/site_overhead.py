"""What an installed placement adds to a training step, with every site at rate 0 and at 0.1.

python -m benchmarks.site_overhead
"""

import copy
import statistics
import time
from collections.abc import Callable

import torch
from torch import Tensor, nn

from dropscout.models.sites import find_sites
from dropscout.spaces.configuration import Configuration
from dropscout.training.trial import Trial

ROUNDS = 60


def models() -> dict[str, tuple[nn.Module, Tensor]]:
    """None has dropout of its own, so that the untouched model does the same arithmetic."""
    mlp = [nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 10)]
    cnn = [nn.Conv2d(1, 16, 3), nn.ReLU(), nn.Conv2d(16, 32, 3), nn.ReLU(), nn.Flatten()]
    layer = nn.TransformerEncoderLayer(64, 4, 128, dropout=0.0, batch_first=True)
    return {
        "MLP": (nn.Sequential(*mlp), torch.randn(32, 64)),
        "CNN": (nn.Sequential(*cnn, nn.Linear(512, 10)), torch.randn(32, 1, 8, 8)),
        "transformer": (nn.TransformerEncoder(layer, 6), torch.randn(8, 16, 64)),
    }


def step_timer(model: nn.Module, inputs: Tensor) -> Callable[[], float]:
    optimizer = torch.optim.SGD(model.parameters(), lr=0.0)

    def seconds(steps: int = 5) -> float:
        start = time.process_time()
        for _ in range(steps):
            optimizer.zero_grad()
            model(inputs).square().mean().backward()
            optimizer.step()
        return (time.process_time() - start) / steps

    return seconds


def main() -> None:
    torch.set_num_threads(1)
    print(f"{'model':12} {'sites':>5} {'step, ms':>9} {'rate 0':>8} {'rate 0.1':>9}")
    for name, (model, inputs) in models().items():
        sites = [site.name for site in find_sites(model, inputs)]
        trials = [Trial(Configuration(dict.fromkeys(sites, p), {}), sites, 0) for p in (0, 0.1)]
        variants = [model, *(trial.apply(copy.deepcopy(model)) for trial in trials)]
        timers = [step_timer(variant, inputs) for variant in variants]
        # Taking turns spreads any drift in the machine's speed over all three.
        rounds = [[timer() for timer in timers] for _ in range(ROUNDS)]
        step = statistics.median(times[0] for times in rounds)
        off, on = (statistics.median(t[i] / t[0] - 1 for t in rounds) for i in (1, 2))
        print(f"{name:12} {len(sites):5} {1000 * step:9.2f} {off:+8.1%} {on:+9.1%}")


if __name__ == "__main__":
    main()
