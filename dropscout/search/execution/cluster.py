"""Ray for the length of a search: a private one on this machine, or a cluster."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import ray
from ray.util.client import ray as ray_client

from dropscout.errors import InputError
from dropscout.search.execution.joining import CLIENT_REFUSAL, joined
from dropscout.search.execution.scratch import scratch_folder
from dropscout.search.execution.sealing import (
    environment,
    forget_token,
    sealed_ray,
    silenced_ray,
    start_ray,
)
from dropscout.search.workers import VISIBLE_GPUS, Node
from dropscout.signals import shielded_from_hangup

EMBEDDED = {
    # At Ray's usual priority, any other busy process would starve the workers.
    "RAY_worker_niceness": "0",
    # Tune's workers have a runtime environment, so it would never use those started ahead.
    "RAY_enable_worker_prestart": "0",
}
# With it, malloc asks for huge pages, which spares a training step most of its page faults.
UNLESS_SET = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}


@contextmanager
def connect(
    address: str | None, machine: Callable[[], Node], folder: Path, code_folder: Path | None
) -> Iterator[Node | None]:
    """Yields the machine of a private Ray. One that the caller has started is used and left up."""
    if ray_client.is_connected():  # type: ignore[no-untyped-call]
        raise InputError(f"address: {CLIENT_REFUSAL}")
    with silenced_ray():
        if ray.is_initialized():
            if address:
                raise InputError("address: this process is connected to Ray already; leave it out")
            yield None
        elif address:
            with joined(address, folder, code_folder):
                yield None
        else:
            with _embedded(own := machine()):
                yield own


@contextmanager
def _embedded(machine: Node) -> Iterator[None]:
    cards = ",".join(card.id for card in machine.cards)
    variables = EMBEDDED | {name: os.environ.get(name, value) for name, value in UNLESS_SET.items()}
    if cards:
        variables[VISIBLE_GPUS[machine.maker == "AMD"]] = cards
    with ExitStack() as stack:
        home = stack.enter_context(scratch_folder())
        stack.callback(forget_token)
        stack.callback(_shut_down, home)
        with sealed_ray(home), environment(variables), shielded_from_hangup():
            start_ray(
                "local",
                num_cpus=machine.cpus,
                num_gpus=machine.gpus,
                include_dashboard=False,
                _temp_dir=str(home),
            )
        yield


def _shut_down(home: Path) -> None:
    """Also ends the agents and workers, which would outlive `ray.shutdown` by some seconds."""
    started = []
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if str(home) in " ".join(child.cmdline()):
                started += [child, *child.children(recursive=True)]
                # Ray would wait a second for its Python daemons, which hold nothing of ours.
                if child.name() not in ("gcs_server", "raylet"):
                    child.kill()
    ray.shutdown()
    for process in started:
        with suppress(psutil.Error):
            process.kill()
