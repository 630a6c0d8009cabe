"""Plain torch with its default settings, in one process or in several that share the device."""

from benchmarks.gpu.scale import RATES
from benchmarks.gpu.table import PROCESSES, Row
from benchmarks.throughput import measure, plain_work


def bilstm_work(scale):
    """One rate of each placement, since the rate does not change the cost."""
    corpus, params = scale.bilstm()
    cells = scale.cells[:: len(RATES)]
    works = [plain_work(corpus, params, cell, scale.device, packed=True) for cell in cells]
    return lambda: sum(work() for work in works)


def rates(scale):
    most = max(scale.processes)
    barrier, results = PROCESSES.Barrier(most), PROCESSES.SimpleQueue()
    for rank in range(most):
        PROCESSES.Process(target=_take_part, args=(rank, scale, barrier, results)).start()
    for count in scale.processes:
        rate = 0
        for _ in range(count):
            if isinstance(result := results.get(), str):
                raise RuntimeError(result)
            rate += result
        what = f"baseline: packed `nn.LSTM`, {count} process{'es' * (count > 1)}"
        yield Row(what, f"{rate:,.0f} pairs a second", rate=rate, baseline_of="bilstm")


def _take_part(rank, scale, barrier, results):
    try:
        work = bilstm_work(scale)
        work()
        for count in scale.processes:
            barrier.wait()
            if rank < count:
                done, seconds = measure(work, scale.seconds, scale.device)
                results.put(float(done / seconds))
    except Exception as error:
        results.put(f"a baseline's process failed: {error}")
        raise
