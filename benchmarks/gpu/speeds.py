"""Whole training steps of our loop: batch, forward pass, gradient and optimizer."""

from dataclasses import replace

import numpy as np
import torch

from benchmarks import diin_step
from benchmarks.gpu.checks import without_kernels
from benchmarks.gpu.table import Row
from benchmarks.plain_diin import plain_copy, plain_inputs
from benchmarks.throughput import measure
from dropscout.models.bilstm.task import BiLSTMTask
from dropscout.models.ops import relative_errors
from dropscout.spaces.configuration import Configuration
from dropscout.spaces.diin import DIIN
from dropscout.training.loop import PackRun
from dropscout.training.process import borrowed_process
from dropscout.training.protocol import Pack, Regime
from dropscout.training.trainer import LoopTrainer

EPOCHS = 1000
PROFILED_STEPS, PROFILED_KERNELS = 8, 8


def cells(scale):
    """Every pack is as large as a study would make it, if the memory allows."""
    corpus, params = scale.bilstm()
    task, fastest = BiLSTMTask(corpus), scale.precisions[-1]
    members = [Configuration(cell, params) for cell in scale.cells]
    grid = _fitting(task, Pack(tuple(members), seed=0), scale)
    title = f"{len(grid.members)} cells"
    for precision in scale.precisions:
        yield _speed(f"{title}, kernels in {precision}", task, grid, scale, precision)
        if precision == "float32":
            yield _memory(title, task, grid, scale)
    with without_kernels():
        yield _speed(f"{title}, torch's operations", BiLSTMTask(corpus), grid, scale)
    seeds = range(2 * scale.seeds)
    finalists = Pack.of((member, seed) for seed in seeds for member in members[-3:])
    what = f"{len(members[-3:])} cells on {len(seeds)} seeds, kernels in {fastest}"
    yield _speed(what, task, _fitting(task, finalists, scale), scale, fastest)
    alone = Pack((members[-1],), seed=0)
    yield _speed(f"1 cell, kernels in {fastest}", task, alone, scale, fastest)
    yield from _profile(task, grid, scale, fastest)


def diin(scale):
    task, device = diin_step.generated_task(), scale.device
    params = DIIN.defaults | diin_step.SIZES[scale.diin] | {"dropout_ramp": 0}
    if device.type == "cpu":
        params["batch_size"] = 2
    configuration = Configuration(diin_step.PLACEMENTS["original placement"], params)
    pack = Pack((configuration,), seed=0)
    yield _speed("DIIN", task, pack, scale, model="diin")
    yield _memory("DIIN", task, pack, scale)
    with borrowed_process(device):
        network = PackRun(task, Regime(EPOCHS), pack, device).members[0].module
        step = diin_step.plain_stepper(task, network, configuration, device)
        done, seconds = measure(lambda: (step(), params["batch_size"])[1], scale.seconds, device)
    yield Row("DIIN's equations in plain torch", f"{done / seconds:,.0f} pairs a second")

    # In float64, which cuDNN does not round.
    inputs, _ = task.batch("train", np.arange(4), params, device)
    inputs = replace(inputs, tags=inputs.tags.double(), matches=inputs.matches.double())
    plain = plain_copy(network.double(), params, lambda site, values: values)
    with torch.no_grad():
        error = relative_errors({"": network(inputs)}, {"": plain(*plain_inputs(inputs))})[""]
    yield Row("DIIN and its equations", f"logits differ by {error:.0e}", error < 1e-8)


def _speed(what, task, pack, scale, precision="float32", model="bilstm"):
    device, examples = scale.device, len(pack.members) * pack.members[0].params["batch_size"]
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats()
    with borrowed_process(device, precision):
        run = PackRun(task, Regime(EPOCHS, precision=precision), pack, device)
        done, seconds = measure(lambda: (run.train_step(), examples)[1], scale.seconds, device)
    fallback, rate = task.as_run(run.members[0].module).get("fallback"), float(done / seconds)
    result = f"{rate:,.0f} pairs a second {fallback or ''}"
    return Row(what, result.strip(), False if fallback else None, rate, compared_with=model)


def _needs(task, pack, scale):
    return LoopTrainer(task, Regime(EPOCHS)).footprint(pack.members[-1], scale.device.type)


def _fitting(task, pack, scale):
    if scale.device.type == "cpu":
        return pack
    needs = _needs(task, pack, scale)
    room = (0.8 * torch.cuda.mem_get_info()[0] - needs.shared_bytes) // needs.member_bytes
    return Pack.of(list(zip(pack.members, pack.seeds, strict=True))[-max(1, int(room)) :])


def _memory(title, task, pack, scale):
    """Of the last `_speed`, beside what a study sets aside."""
    estimate = len(pack.members) * _needs(task, pack, scale).member_bytes
    what, result = f"{title}: memory", f"{estimate / 2**30:.1f} GiB estimated"
    if scale.device.type == "cpu":
        return Row(what, result)
    peak = torch.cuda.max_memory_allocated()
    return Row(what, f"{peak / 2**30:.1f} GiB at its peak, {result}", peak <= estimate)


def _profile(task, pack, scale, precision):
    on_gpu = scale.device.type == "cuda"
    activity = getattr(torch.profiler.ProfilerActivity, scale.device.type.upper())
    steps = PROFILED_STEPS if on_gpu else 1
    with borrowed_process(scale.device, precision):
        run = PackRun(task, Regime(EPOCHS, precision=precision), pack, scale.device)
        run.train_step()
        with torch.profiler.profile(activities=[activity]) as profile:
            for _ in range(steps):
                run.train_step()
            torch.get_device_module(scale.device).synchronize()
    clock = "self_device_time_total" if on_gpu else "self_cpu_time_total"
    events = [(getattr(e, clock) / 1e3, e.count, e.key) for e in profile.key_averages()]
    events = sorted((event for event in events if event[0]), reverse=True)
    whole = sum(e[0] for e in events), sum(e[1] for e in events), f"all of a step in {precision}"
    for time, count, name in [whole, *events[:PROFILED_KERNELS]]:
        result = f"{time / steps:.2f} ms in {count / steps:.0f} launches"
        yield Row(f"profile: `{name[:50]}`", result)
