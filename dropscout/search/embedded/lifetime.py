"""Starting the embedded Ray, and ending it with all its processes."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import ray
from ray.util.client import ray as ray_client

from dropscout.errors import StudyError
from dropscout.search.embedded.scratch import scratch_folder
from dropscout.search.embedded.sealing import (
    environment,
    forget_token,
    lean_ray,
    sealed_ray,
    start_ray,
    stop_ray,
)
from dropscout.search.workers import VISIBLE_GPUS, Node
from dropscout.signals import shielded

# Ray waits a fixed 30 s for its daemons, which a busy machine or a cold network disk can exceed.
ATTEMPTS = 3
EMBEDDED = {
    # At Ray's usual priority, any other busy process would starve the workers.
    "RAY_worker_niceness": "0",
    # Once Tune has claimed the CPUs, Ray would end the idle processes that were warmed for it.
    "RAY_num_workers_soft_limit": "64",
    # Nothing here needs these reports, and they take their time from the trainings.
    "RAY_enable_metrics_collection": "0",
    "RAY_event_stats": "0",
    "RAY_task_events_report_interval_ms": "0",
    "RAY_raylet_report_resources_period_milliseconds": "1000",
    # Until a training process knows its share.
    "OMP_NUM_THREADS": "1",
}
# With it, malloc asks for huge pages, which spares a training step most of its page faults.
UNLESS_SET = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}
JOB_VARIABLE = "RAY_JOB_CONFIG_JSON_ENV_VAR"
"""Set where `ray job submit` or a RayJob has started this process."""


def is_ray_client() -> bool:
    return bool(ray_client.is_connected())


def has_other_ray() -> bool:
    return is_ray_client() or ray.is_initialized() or JOB_VARIABLE in os.environ


@contextmanager
def embedded_ray(machine: Node, ahead: int = 0, imports: Sequence[str] = ()) -> Iterator[None]:
    """`ahead` workers start at once, and every worker begins with `imports`.

    Tune runs on it only within `plain_actors`.
    """
    cards = ",".join(card.id for card in machine.cards)
    variables = EMBEDDED | {name: os.environ.get(name, value) for name, value in UNLESS_SET.items()}
    # They import before they hear of the driver's path, and must not find another dropscout.
    if not (root := Path(__file__).parents[3]).name.endswith("-packages"):
        paths = (str(root), os.environ.get("PYTHONPATH"))
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    if cards:
        variables[VISIBLE_GPUS[machine.maker == "AMD"]] = cards
    for _ in range(ATTEMPTS):
        with ExitStack() as stack:
            home = stack.enter_context(scratch_folder())
            stack.callback(forget_token)
            stack.callback(_shut_down, home)
            with sealed_ray(home), lean_ray(ahead), environment(variables), shielded():
                failure = _start(machine, home, imports)
            if failure is None:
                yield
                return
    raise StudyError(f"Ray did not start in {ATTEMPTS} attempts: {failure}") from failure


def _start(machine: Node, home: Path, imports: Sequence[str]) -> Exception | None:
    try:
        start_ray(
            "local",
            num_cpus=machine.cpus,
            num_gpus=machine.gpus,
            include_dashboard=False,
            _temp_dir=str(home),
            # No agent would set up the runtime environment that a hook asks for.
            _skip_env_hook=True,
            _system_config={"preload_python_modules": ["dropscout.uncollected", *imports]},
        )
    # Ray's time-out is a bare Exception.
    except Exception as error:
        return error
    return None


def _shut_down(home: Path) -> None:
    """Also ends the agents and workers, which would outlive `ray.shutdown` by some seconds."""
    started = []
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if str(home) in " ".join(child.cmdline()):
                started += [child, *child.children(recursive=True)]
    stop_ray()
    for process in started:
        with suppress(psutil.Error):
            process.kill()
