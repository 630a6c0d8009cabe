"""Timing a few steps: for an estimate, and to tell whether a user's model gains from packs."""

import time
from collections.abc import Callable
from contextlib import suppress

import torch

from dropscout.models.task import Task
from dropscout.spaces.configuration import Configuration
from dropscout.training.loop import PackRun
from dropscout.training.process import borrowed_process, torch_threads
from dropscout.training.protocol import Pack, Regime
from dropscout.training.replayed import LANES, PLAIN_STEPS

CPU = torch.device("cpu")
TIMED_SIZES = (8, 32)
LEAST_GAIN = 1.2
"""Less may be noise, and a larger pack is slower to report and to prune."""
LONGEST_STEP_SECONDS = 0.008
"""A longer step is arithmetic, which a pack cannot save on a CPU."""
GPU_ACTIVATION_BYTES, LARGEST_GPU_PACK = 2**30, 64
CHOOSING_SECONDS = 0.02


def measured_pack_size(
    task: Task, regime: Regime, configuration: Configuration, device: str, activation_bytes: int
) -> int:
    """It runs on the CPU, since the caller may not have the workers' device."""

    def run_of(size: int) -> PackRun:
        return PackRun(task, regime, Pack((configuration,) * size, seed=0), CPU)

    def seconds_per_member(run: PackRun) -> float:
        # This thread's own time, which other work on the machine changes least.
        return seconds_per_call(run.train_step, 0.04, time.thread_time) / len(run.members)

    with borrowed_process(CPU), torch_threads(1):
        if device != "cpu":
            # A GPU waits for launches until its tensors are large.
            fitting = min(GPU_ACTIVATION_BYTES // max(1, activation_bytes), LARGEST_GPU_PACK)
            has_fixed_shapes = task.mixes_seeds(torch.device(device))
            return fitting if fitting > 1 and (has_fixed_shapes or run_of(2).stacked) else 1
        best, shortest = 1, seconds_per_member(run_of(1))
        if shortest > LONGEST_STEP_SECONDS * (regime.folds or 1):
            return 1
        for size in TIMED_SIZES:
            run = run_of(size)
            if not run.stacked or (found := seconds_per_member(run)) * LEAST_GAIN > shortest:
                break
            best, shortest = size, found
        return best


def stacking_is_faster(task: Task, regime: Regime, pack: Pack, device: torch.device) -> bool:
    """On a GPU: than a CUDA graph for each member, whose speed a few of them show."""
    few = Pack.of(list(zip(pack.members, pack.seeds, strict=True))[:LANES], stacked=False)
    with PackRun(task, regime, few, device) as run:
        alone = seconds_per_step(run, CHOOSING_SECONDS) / len(few.members)
    # Stacking is checked on the CPU, and one of the GPU's own operators may not support it.
    with suppress(RuntimeError), PackRun(task, regime, pack, device) as run:
        return run.stacked and seconds_per_step(run, CHOOSING_SECONDS) / len(pack.members) < alone
    return False


def seconds_per_step(run: PackRun, budget: float) -> float:
    if not next(run.members[0].module.parameters()).is_cuda:
        return seconds_per_call(lambda: float(run.train_step()[-1]), budget)

    def some_steps() -> float:
        """The first of these calls also records the graphs."""
        return float([run.train_step() for _ in range(PLAIN_STEPS + 2)][-1][-1])

    some_steps()
    return seconds_per_call(some_steps, budget) / (PLAIN_STEPS + 2)


def seconds_per_call(
    work: Callable[[], object], budget: float, clock: Callable[[], float] = time.perf_counter
) -> float:
    start = clock()
    work()
    # The first call pays for allocations, so it counts only if there is no time for another.
    warm, calls = clock(), 0
    if warm - start > max(3 * budget, 0.5):
        return warm - start
    while not calls or clock() - warm < budget:
        work()
        calls += 1
    return (clock() - warm) / calls
