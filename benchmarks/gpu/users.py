"""Users' small models by `factory`, beside their own eager loop in processes that share the GPU.

Both sides are timed over whole epochs, validation included, once they have started.
"""

import itertools
import time

import numpy as np
from torch.utils.data import TensorDataset

from benchmarks.gpu.table import PROCESSES, Row
from benchmarks.user_models import BATCH, CASES, epochs_of, splits, with_rates
from dropscout.models.factory import FactoryTask
from dropscout.spaces.configuration import Configuration
from dropscout.spaces.recipe import settle_recipe
from dropscout.spaces.user_models import FACTORY
from dropscout.training.protocol import Pack, Regime
from dropscout.training.trainer import LoopTrainer

EXAMPLES = {"cuda": 4000, "cpu": 8}
STARTING_EPOCHS, TIMED_EPOCHS = 1, 3
PARAMS = settle_recipe(FACTORY.defaults | {"batch_size": BATCH})


def eager(scale):
    most = max(scale.processes)
    barrier, results = PROCESSES.Barrier(most), PROCESSES.SimpleQueue()
    for rank in range(most):
        PROCESSES.Process(target=_take_part, args=(rank, scale, barrier, results)).start()
    for name, case in CASES.items():
        rates = {count: sum(results.get() for _ in range(count)) for count in scale.processes}
        each = ", ".join(f"{rate:,.0f} with {count}" for count, rate in rates.items())
        what = f"baseline: {case.title} in eager processes"
        yield Row(what, f"examples a second: {each}", rate=max(rates.values()), baseline_of=name)


def _take_part(rank, scale, barrier, results):
    examples = EXAMPLES[scale.device.type]
    for name, case in CASES.items():
        model = with_rates(name, dict.fromkeys(case.sites, 0.2)).to(scale.device)
        data = {s: [t.to(scale.device) for t in d] for s, d in splits(name, examples).items()}
        next(epochs_of(model, {split: [t[:BATCH] for t in d] for split, d in data.items()}))
        epochs = epochs_of(model, data, fused=True)
        for count in scale.processes:
            barrier.wait()
            start, done = time.perf_counter(), 0
            while rank < count and (not done or time.perf_counter() - start < scale.seconds / 6):
                next(epochs)
                done += examples
            if done:
                results.put(done / (time.perf_counter() - start))


class Clock:
    wants_weights = False

    def __init__(self):
        self.times, self.outcomes = [time.perf_counter()], []

    def evaluated(self, evaluations):
        self.times.append(time.perf_counter())
        return ()

    def finished(self, member, outcome):
        self.outcomes.append(outcome)

    def progressed(self, fraction):
        pass

    def checkpoint_due(self):
        return False


def trainer_for(name, examples):
    data = {split: TensorDataset(*tensors) for split, tensors in splits(name, examples).items()}
    task = FactoryTask(lambda _: CASES[name].model(), lambda: data, PARAMS)
    task.keep_others(CASES[name].sites, PARAMS)
    return LoopTrainer(task, Regime(STARTING_EPOCHS + TIMED_EPOCHS))


def packs(scale):
    """As large as a study makes them: on one seed to explore, and two to a seed to confirm."""
    examples = EXAMPLES[scale.device.type]
    for name, case in CASES.items():
        trainer = trainer_for(name, examples)
        typical = Configuration(dict.fromkeys(case.sites, 0.2), PARAMS)
        size = 2
        if scale.device.type == "cuda":
            size = trainer.footprint(typical, "cuda").largest_useful_pack
        rates = np.linspace(0.05, 0.5, size).tolist()
        members = [Configuration(dict.fromkeys(case.sites, rate), PARAMS) for rate in rates]
        for seeds in sorted({1, size // 2}):
            pack = Pack.of(zip(members, itertools.cycle(range(seeds))))
            yield timed(f"{size} x {case.title} on {seeds} seed(s)", name, trainer, pack, scale)


def timed(what, name, trainer, pack, scale):
    clock = Clock()
    trainer.train(pack, scale.device.type, clock)
    epoch = float(np.median(np.diff(clock.times)[STARTING_EPOCHS:]))
    rate = len(pack.members) * trainer.task.sizes["train"] / epoch
    as_run = clock.outcomes[0].as_run
    way = "stacked" if as_run["stacked"] else "CUDA graphs" if as_run["cuda_graph"] else "in turn"
    start = clock.times[STARTING_EPOCHS] - clock.times[0] - STARTING_EPOCHS * epoch
    result = f"{rate:,.0f} examples a second ({way}, after {start:.1f} s to start)"
    complete = all(outcome.state == "complete" for outcome in clock.outcomes)
    return Row(what, result, complete, rate, compared_with=name)
