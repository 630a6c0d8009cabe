"""Ray for the length of a search: a private one on this machine, or a cluster."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import ray

from dropscout.errors import InputError
from dropscout.search.embedded import embedded_ray, is_ray_client, plain_actors, silenced_ray
from dropscout.search.execution.joining import CLIENT_REFUSAL, joined
from dropscout.search.workers import Node


@contextmanager
def connect(
    address: str | None, machine: Callable[[], Node], folder: Path, code_folder: Path | None
) -> Iterator[Node | None]:
    """Yields the machine of a private Ray. One that the caller has started is used and left up."""
    if is_ray_client():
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
            with embedded_ray(own := machine()), plain_actors():
                yield own
