"""Starts Ray and its workers' imports first, so that they overlap the driver's."""

import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from importlib import import_module

from dropscout.search.embedded.lifetime import embedded_ray, has_other_ray
from dropscout.search.embedded.sealing import plain_actors, silenced_ray
from dropscout.search.workers import Node, machine_for
from dropscout.signals import interruptions
from dropscout.spaces.study import Study

# Ray does not import these as it starts, and none reads the home folder, which is Ray's meanwhile.
DRIVERS_IMPORTS = ("optuna", "sqlalchemy.orm", "alembic.command", "scipy.optimize", "pandas")
# The number of workers is not known yet, and one too many holds memory.
MOST_WARMED, BYTES_PER_WARMED = 8, 2**30


@contextmanager
def head_start(study: Study) -> Iterator[Node | None]:
    """Yields the machine of the Ray that it has started, or None if there is another to use."""
    if has_other_ray():
        yield None
        return
    machine = machine_for(study.resources)
    # One core is left to the driver, for which the first training waits too.
    ahead = min(machine.cpus - 1, machine.gpus or MOST_WARMED, machine.memory // BYTES_PER_WARMED)
    stack = ExitStack()
    try:
        stack.enter_context(silenced_ray())
        with interruptions() as interrupted, ThreadPoolExecutor(1) as thread:
            for name in DRIVERS_IMPORTS:
                thread.submit(import_module, name)
            stack.enter_context(embedded_ray(machine, max(1, ahead), _workers_imports(study)))
        if interrupted.is_set():
            raise KeyboardInterrupt
        stack.enter_context(plain_actors())
        yield machine
    finally:
        with interruptions():
            stack.close()


def _workers_imports(study: Study) -> list[str]:
    # Importing the user's modules has to wait for what their script has set up.
    uses_torch = study.data or (study.model.objective and "torch" in sys.modules)
    return ["dropscout.search.workers.trainable", *(["torch"] if uses_torch else [])]
