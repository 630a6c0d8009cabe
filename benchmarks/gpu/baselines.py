"""Plain torch with its default settings, in one process or in several that share the device."""

import itertools

import torch
import torch.nn.functional as F

from benchmarks.gpu.scale import MLP_BATCH, MLP_EXAMPLES, RATES, mlp, mlp_examples
from benchmarks.gpu.table import PROCESSES, Row
from benchmarks.throughput import measure, plain_work


def bilstm_work(scale):
    """One rate of each placement, since the rate does not change the cost."""
    corpus, params = scale.bilstm()
    cells = scale.cells[:: len(RATES)]
    works = [plain_work(corpus, params, cell, scale.device, packed=True) for cell in cells]
    return lambda: sum(work() for work in works)


def mlp_work(scale):
    model = mlp(0.2).to(scale.device)
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    inputs, labels = (tensor.to(scale.device) for tensor in mlp_examples())
    batches = itertools.cycle(torch.randperm(MLP_EXAMPLES, device=scale.device).split(MLP_BATCH))

    def train():
        rows = next(batches)
        optimizer.zero_grad()
        F.cross_entropy(model(inputs[rows]), labels[rows]).backward()
        optimizer.step()
        return len(rows)

    return train


MODELS = {
    "bilstm": (bilstm_work, "packed `nn.LSTM`", "pairs"),
    "mlp": (mlp_work, "MLP 24-48-48-3 in an eager loop", "examples"),
}


def rates(scale):
    most = max(scale.processes)
    barrier, results = PROCESSES.Barrier(most), PROCESSES.SimpleQueue()
    for rank in range(most):
        PROCESSES.Process(target=_take_part, args=(rank, scale, barrier, results)).start()
    for (name, (_, title, unit)), count in itertools.product(MODELS.items(), scale.processes):
        rate = 0
        for _ in range(count):
            if isinstance(result := results.get(), str):
                raise RuntimeError(result)
            rate += result
        what = f"baseline: {title}, {count} process{'es' * (count > 1)}"
        yield Row(what, f"{rate:,.0f} {unit} a second", rate=rate, baseline_of=name)


def _take_part(rank, scale, barrier, results):
    try:
        for make_work, *_ in MODELS.values():
            work = make_work(scale)
            work()
            for count in scale.processes:
                barrier.wait()
                if rank < count:
                    done, seconds = measure(work, scale.seconds, scale.device)
                    results.put(float(done / seconds))
    except Exception as error:
        results.put(f"a baseline's process failed: {error}")
        raise
