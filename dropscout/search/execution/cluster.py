"""Starting a private Ray on this machine, or joining a cluster."""

import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
import ray
from ray.exceptions import AuthenticationError, RuntimeEnvSetupError

from dropscout.errors import InputError
from dropscout.search.execution.scratch import scratch_folder
from dropscout.search.execution.sealing import (
    QUIET,
    environment,
    forget_token,
    sealed_ray,
    silenced_ray,
)
from dropscout.search.resources import Node
from dropscout.signals import shielded_from_hangup

EMBEDDED = {
    # At Ray's usual priority, any other busy process would starve the workers.
    "RAY_worker_niceness": "0",
    # Tune's workers have a runtime environment, so it would never use those started ahead.
    "RAY_enable_worker_prestart": "0",
}


def cluster_nodes() -> list[Node]:
    resources = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    return [
        Node(int(node.get("CPU", 0)), int(node.get("GPU", 0)), int(node.get("memory", 0)))
        for node in resources
    ]


@contextmanager
def connect(
    address: str | None, machine: Callable[[], Node], folder: Path, code_folder: Path | None
) -> Iterator[None]:
    """Ray for the length of a search. A Ray that the caller has started is used and left up."""
    with silenced_ray():
        if ray.is_initialized():
            if address:
                raise InputError("address: this process is connected to Ray already; leave it out")
            yield
        elif address:
            with _joined(address, folder, code_folder):
                yield
        else:
            with _embedded(machine()):
                yield


@contextmanager
def _embedded(machine: Node) -> Iterator[None]:
    with ExitStack() as stack:
        home = stack.enter_context(scratch_folder())
        stack.callback(forget_token)
        stack.callback(_shut_down, home)
        with sealed_ray(home), environment(EMBEDDED), shielded_from_hangup():
            _init(
                "local",
                num_cpus=machine.cpus,
                num_gpus=machine.gpus,
                include_dashboard=False,
                _temp_dir=str(home),
            )
        yield


@contextmanager
def _joined(address: str, folder: Path, code_folder: Path | None) -> Iterator[None]:
    _check_reachable(address)
    runtime: dict[str, Any] = {"py_modules": [str(Path(__file__).parents[2])], "env_vars": QUIET}
    if code_folder:
        runtime |= {"working_dir": str(code_folder), "excludes": ["/runs", "study.db", "*.ckpt"]}
        if folder.resolve().is_relative_to(code_folder) and folder.resolve() != code_folder:
            runtime["excludes"].append(f"/{folder.resolve().relative_to(code_folder).as_posix()}")
    try:
        try:
            _init(address, runtime_env=runtime)
        except (ConnectionError, AuthenticationError, RuntimeEnvSetupError) as error:
            raise InputError(f"--address {address}: {' '.join(str(error).split())}") from None
        yield
    finally:
        ray.shutdown()


def _check_reachable(address: str) -> None:
    """Ray itself would retry a wrong address for minutes."""
    if address == "auto":
        return
    host, _, port = address.rpartition(":")
    if "://" in address or not host or not port.isdecimal() or int(port) > 65_535:
        raise InputError(f"--address {address}: expected auto, or the head node's HOST:PORT")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
    except OSError as error:
        raise InputError(f"--address {address}: no Ray answers there ({error})") from None


def _init(address: str, **options: Any) -> None:
    ray.init(address, log_to_driver=False, configure_logging=False, **options)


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
