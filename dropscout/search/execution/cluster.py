"""Starting a private Ray on this machine, or joining a cluster."""

import socket
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
import ray
from ray.exceptions import AuthenticationError, RuntimeEnvSetupError

from dropscout.errors import InputError
from dropscout.search.execution.sealing import (
    QUIET,
    environment,
    forget_token,
    sealed_ray,
    silenced_ray,
)
from dropscout.search.prepare import MODULE_PREFIX
from dropscout.search.resources import Node
from dropscout.search.workers import Surroundings

WORKER_LOG = "workers.log"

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


def share(trainer: object) -> "ray.ObjectRef[Any]":
    """Puts the model and its data in Ray's object store: one copy on each machine."""
    for name, module in list(sys.modules.items()):
        if name.startswith(MODULE_PREFIX):
            ray.cloudpickle.register_pickle_by_value(module)
    try:
        return ray.put(trainer)
    except TypeError as error:
        raise InputError(
            f"model: its code cannot be sent to the workers ({error.__cause__ or error}); "
            "create such objects inside the function"
        ) from None


@contextmanager
def connect(
    address: str | None, machine: Callable[[], Node], folder: Path, code_folder: Path | None
) -> Iterator[Surroundings]:
    """Ray for the length of a search. A Ray that the caller has started is used and left up."""
    with silenced_ray():
        if ray.is_initialized():
            if address:
                raise InputError("address: this process is connected to Ray already; leave it out")
            yield Surroundings.of_driver()
        elif address:
            with _joined(address, folder, code_folder):
                yield Surroundings()
        else:
            surroundings = Surroundings.of_driver()
            with _embedded(machine(), folder):
                yield surroundings


@contextmanager
def _embedded(machine: Node, folder: Path) -> Iterator[None]:
    with ExitStack() as stack:
        # Ray puts sockets here, whose paths must be short.
        short = "/tmp" if len(tempfile.gettempdir()) > 20 else None
        scratch = tempfile.TemporaryDirectory(prefix="ds", dir=short, ignore_cleanup_errors=True)
        home = Path(stack.enter_context(scratch))
        stack.callback(_keep_worker_output, home / "session_latest" / "logs", folder / WORKER_LOG)
        stack.callback(forget_token)
        stack.callback(_shut_down, home)
        with sealed_ray(home), environment(EMBEDDED):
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


def _keep_worker_output(logs: Path, destination: Path) -> None:
    """What the user's code printed."""
    lines = [
        line
        for log in sorted([*logs.glob("worker-*.out"), *logs.glob("worker-*.err")])
        for line in log.read_bytes().splitlines(keepends=True)
        if not line.startswith((b":job_id:", b":actor_name:", b":task_name:"))
    ]
    if lines:
        # On a full disk, the error that ended the search is the one to show.
        with suppress(OSError), destination.open("ab") as file:
            file.writelines(lines)
