"""Keeps Ray off the network and the terminal. All our uses of its private names are here."""

import logging
import os
import pkgutil
import secrets
import site
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import ray

from dropscout.errors import StudyError
from dropscout.search.workers import write_variables

QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "RAY_AIR_NEW_OUTPUT": "0",
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_PRINT_ALL_TRIAL_ERRORS": "0",
    # Optuna's storage is the record, so Tune's own snapshots would only cost time.
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000000",
}
HOME_VARIABLES = ("HOME", "USERPROFILE")
"""Windows goes by the second."""


def start_ray(address: str, **options: Any) -> None:
    ray.init(address, log_to_driver=False, configure_logging=False, **options)


def stop_ray() -> None:
    """Kills its daemons at once: they hold nothing of ours, and would not hear a SIGTERM."""
    kill = _private("ray._private.node:Node.kill_all_processes")

    def at_once(node: object, **options: Any) -> None:
        kill(node, **options | {"allow_graceful": False})

    with _replaced("ray._private.node:Node", "kill_all_processes", at_once):
        ray.shutdown()


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        write_variables(before)


@contextmanager
def sealed_ray(home: Path) -> Iterator[None]:
    """While this is open, a Ray that starts binds loopback only and contacts nothing outside."""
    # Without this file in its home, Ray asks cloud metadata servers where it is running.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    # Ray would make a token too, and announce it on stderr.
    token = home / ".ray" / "auth_token"
    token.parent.mkdir(mode=0o700)
    token.touch(mode=0o600)
    token.write_text(secrets.token_hex(32))
    forget_token()
    variables = dict.fromkeys(HOME_VARIABLES, str(home)) | QUIET
    variables["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    # Python looks for what `pip install --user` installed under its home, unless told where.
    variables["PYTHONUSERBASE"] = site.getuserbase()
    # Ray reads that variable once, at import, and the caller may have imported it before us.
    with _replaced("ray._private.ray_constants", "ENABLE_RAY_CLUSTER", False) as found:
        if not found:
            raise StudyError(
                f"dropscout cannot keep Ray {ray.__version__} off the network; install an "
                "earlier Ray, or start one yourself and give --address"
            )
        # Under `uv run`, Ray would copy the project and install its packages again for workers.
        uv_hook = _replaced("ray._private.ray_constants", "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False)
        with environment(variables), uv_hook:
            yield


@contextmanager
def lean_ray(workers: int) -> Iterator[None]:
    """A Ray that starts meanwhile does without five daemons, each a second of Python's imports.

    They serve an autoscaler, a dashboard, runtime environments and the forwarding of output.
    It starts so many `workers` ahead, in place of one for each core.
    """
    start = _private("ray._private.services:start_ray_process")
    # The raylet insists on its agents, and waits for any of their ports that is left at 0.
    idler = [sys.executable, "-IS", str(Path(__file__).with_name("idle_agent.py"))]
    agents = "dashboard_agent", "runtime_env_agent"
    ports = "metrics_agent", "metrics_export", "dashboard_agent_listen", "runtime_env_agent"
    flags = [
        f"--num_prestart_python_workers={workers}",
        *(f"--{agent}_command={subprocess.list2cmdline(idler)}" for agent in agents),
        *(f"--{port}_port=-1" for port in ports),
    ]

    def with_flags(command: list[str], kind: str, **options: Any) -> Any:
        # Of a flag that is given twice, the last counts.
        return start(command + flags * (kind == "raylet"), kind, **options)

    with (
        _replaced("ray._private.services", "start_ray_process", with_flags),
        # It imports all that the dashboard needs, only to choose a flag for the agent.
        _replaced("ray._private.utils", "get_dashboard_dependency_error", lambda: None),
        ExitStack() as stack,
    ):
        for name in ("start_monitor", "start_api_server", "start_log_monitor"):
            stack.enter_context(_replaced("ray._private.node:Node", name, lambda *_, **__: None))
        yield


@contextmanager
def plain_actors() -> Iterator[None]:
    """Tune gives its actors variables of their own, as a runtime environment.

    The embedded Ray has no agent to set one up, and its workers inherit the variables that matter.
    """
    with (
        _replaced("ray.tune.execution.class_cache", "DEFAULT_ENV_VARS", {}),
        _replaced("ray.tune.execution.class_cache", "ENV_VARS_TO_PROPAGATE", ()),
    ):
        yield


def forget_token() -> None:
    """Ray keeps the first token that it reads, and each embedded Ray has its own."""
    if loader := _private("ray._raylet:AuthenticationTokenLoader"):
        loader.instance().reset_cache()


@contextmanager
def silenced_ray() -> Iterator[None]:
    # Tune resets its loggers' levels, so their handlers are replaced instead.
    loggers = [logging.getLogger(name) for name in ("ray", "ray.tune", "ray.train")]
    before = [(logger.handlers, logger.propagate) for logger in loggers]
    for logger in loggers:
        logger.handlers, logger.propagate = [logging.NullHandler()], False
    try:
        # A worker's death is printed whatever `log_to_driver` says, and the study deals with it.
        with environment(QUIET), _replaced("ray._private.worker", "_worker_logs_enabled", False):
            yield
    finally:
        for logger, (handlers, propagate) in zip(loggers, before, strict=True):
            logger.handlers, logger.propagate = handlers, propagate


@contextmanager
def _replaced(owner: str, name: str, value: object) -> Iterator[bool]:
    """Yields whether this Ray has the name."""
    before = getattr(_private(owner), name, None)
    if before is None:
        yield False
        return
    setattr(_private(owner), name, value)
    try:
        yield True
    finally:
        setattr(_private(owner), name, before)


def _private(name: str) -> Any:
    """None if this version of Ray lacks it."""
    with suppress(ImportError, AttributeError):
        return pkgutil.resolve_name(name)
    return None
