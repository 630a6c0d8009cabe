"""The software, hardware and commit behind a training."""

import platform
import subprocess
from importlib import metadata
from pathlib import Path
from typing import Any

from dropscout.search.workers.machine import this_machine

LIBRARIES = ("dropscout", "torch", "numpy", "optuna", "ray", "datasets", "transformers")


def software_and_hardware(device: str, threads: int) -> dict[str, Any]:
    found: dict[str, Any] = {"python": platform.python_version()}
    for library in LIBRARIES:
        for distribution in metadata.distributions(name=library):
            found.setdefault(library, distribution.version)
    found |= {"system": f"{platform.system()} {platform.machine()}", "processor": _processor()}
    found |= {"device": device, "threads": threads}
    if device == "cuda":
        import torch

        if torch.cuda.is_available():
            found |= {"gpu": torch.cuda.get_device_name(), "cuda": torch.version.cuda}
    return found


def _processor() -> str:
    details = Path("/proc/cpuinfo")
    for line in details.read_text().splitlines() if details.is_file() else ():
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.processor()


def git_commit(folder: Path) -> str | None:
    """The commit checked out at `folder`, marked if tracked files differ from it."""
    command = ["git", "describe", "--always", "--dirty=+changes", "--abbrev=40", "--exclude=*"]
    try:
        answer = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=10)
    except OSError, subprocess.TimeoutExpired:
        return None
    return answer.stdout.strip() or None


def local_gpus() -> tuple[int, int]:
    machine = this_machine()
    return machine.gpus, machine.gpu_memory
