"""Joining a running Ray cluster, and sending it our code and the user's."""

import glob
import json
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import AuthenticationError, RuntimeEnvSetupError

from dropscout.errors import InputError
from dropscout.search.embedded import JOB_VARIABLE, QUIET, environment, start_ray
from dropscout.search.record import OUTPUTS

CLIENT_REFUSAL = (
    "a study cannot run through Ray Client (ray://), since it must call its workers directly. "
    "Run it on a node of the cluster with --address auto, or by `ray job submit`"
)


def submitted_job() -> dict[str, Any] | None:
    """Its runtime environment, if `ray job submit` or a RayJob started this process."""
    config = os.environ.get(JOB_VARIABLE)
    return json.loads(config).get("runtime_env") or {} if config else None


def uploaded_by_job(path: Path) -> Path | None:
    """`path` relative to the job's own copy of its working directory, if it lies there."""
    if "working_dir" in (submitted_job() or {}) and path.resolve().is_relative_to(Path.cwd()):
        return path.resolve().relative_to(Path.cwd())
    return None


@contextmanager
def joined(address: str, folder: Path, code_folder: Path | None) -> Iterator[None]:
    _check(address)
    runtime = runtime_environment(folder, code_folder)
    try:
        try:
            # Ours has the job's parts in it.
            with environment({"RAY_OVERRIDE_JOB_RUNTIME_ENV": "1"}):
                start_ray(address, runtime_env=runtime)
        except (ConnectionError, AuthenticationError, RuntimeEnvSetupError) as error:
            raise InputError(f"--address {address}: {' '.join(str(error).split())}") from None
        yield
    finally:
        ray.shutdown()


def runtime_environment(folder: Path, code_folder: Path | None) -> dict[str, Any]:
    modules = [str(Path(__file__).parents[2]), *(submitted_job() or {}).get("py_modules", ())]
    runtime: dict[str, Any] = {"py_modules": modules, "env_vars": QUIET}
    if code_folder and not uploaded_by_job(code_folder):
        excluded = ["/runs", "study.db*", "*.ckpt"]
        if folder.resolve().is_relative_to(code_folder.resolve()):
            # By name, since Ray leaves the same paths out of our package, which has a `search` too.
            run = Path("/", folder.resolve().relative_to(code_folder.resolve()))
            names = (*OUTPUTS, "replaced-*")
            excluded += [f"{glob.escape(run.as_posix()).rstrip('/')}/{name}" for name in names]
        runtime |= {"working_dir": str(code_folder), "excludes": excluded}
    return runtime


def _check(address: str) -> None:
    """Ray itself would retry a wrong address for minutes."""
    source = f"--address {address}"
    if address == "auto":
        address = os.environ.get("RAY_ADDRESS") or address
        source = f"RAY_ADDRESS={address}"
    if address == "auto":
        return
    if address.startswith("ray://"):
        raise InputError(f"{source}: {CLIENT_REFUSAL}")
    host, _, port = address.rpartition(":")
    if "://" in address or not host or not port.isdecimal() or int(port) > 65_535:
        raise InputError(f"{source}: expected auto, or the head node's HOST:PORT")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
    except OSError as error:
        raise InputError(f"{source}: no Ray answers there ({error})") from None
