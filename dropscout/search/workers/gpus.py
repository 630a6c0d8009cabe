"""This machine's GPUs. Nothing here opens a CUDA context, which would fill an exclusive card."""

import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Maker = Literal["NVIDIA", "AMD", "Apple"]

VISIBLE_GPUS = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES")
"""The variables that choose among NVIDIA's cards, and among AMD's."""


@dataclass(frozen=True)
class Gpu:
    id: str
    """As `CUDA_VISIBLE_DEVICES` would name it."""
    free: int
    total: int
    exclusive: bool = False
    """Whether it admits one process at a time."""


def gpu_maker(system: str, processor: str, present: Callable[[str], bool]) -> Maker | None:
    """Whose GPUs the machine may have. `present` looks for a device file or a program."""
    if system == "darwin":
        return "Apple" if processor == "arm64" else None
    if any(map(present, ("/dev/nvidiactl", "nvidia-smi"))):
        return "NVIDIA"
    # The second is how WSL offers any GPU.
    return "AMD" if any(map(present, ("/dev/kfd", "/dev/dxg", "hipInfo"))) else None


def local_maker() -> Maker | None:
    return gpu_maker(
        sys.platform,
        platform.machine(),
        lambda name: Path(name).exists() if name.startswith("/") else bool(shutil.which(name)),
    )


def gpu_device(system: str = sys.platform) -> str:
    """torch's name for a GPU on that system. Its ROCm build calls AMD's `cuda` too."""
    return "mps" if system == "darwin" else "cuda"


def torch_gpus() -> list[Gpu]:
    """The NVIDIA or AMD cards that torch can use."""
    import torch

    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    amd = bool(torch.version.hip)
    listed = os.environ.get(VISIBLE_GPUS[amd]) or os.environ.get(VISIBLE_GPUS[0])
    ids = listed.split(",") if listed else [str(index) for index in range(count)]
    cards, found = nvidia_cards(), []
    for index, name in enumerate(ids[:count]):
        properties = torch.cuda.get_device_properties(index)
        total = properties.total_memory
        card = cards.get(f"GPU-{properties.uuid}", Gpu(name, total, total))
        free = torch.cuda.mem_get_info(index)[0] if amd else min(card.free, total)
        found.append(Gpu(name.strip(), free, total, card.exclusive))
    return found


def nvidia_cards() -> Mapping[str, Gpu]:
    """By UUID. Empty where `nvidia-smi` is missing or fails."""
    fields = "--query-gpu=uuid,index,memory.free,memory.total,compute_mode"
    command = ["nvidia-smi", fields, "--format=csv,noheader,nounits"]
    try:
        output = subprocess.run(command, capture_output=True, text=True, timeout=30).stdout
    except OSError, subprocess.TimeoutExpired:
        return {}
    rows = (line.split(", ") for line in output.splitlines() if line.count(", ") == 4)
    return {
        uuid: Gpu(index, int(free) * 2**20, int(total) * 2**20, mode.startswith("Exclusive"))
        for uuid, index, free, total, mode in rows
        # It has no figures for a card that is split by MIG or shares the host's memory.
        if free.isdecimal() and total.isdecimal()
    }


def free_on(ids: Sequence[str]) -> int | None:
    """The free memory of the fullest of these NVIDIA cards, if it is known."""
    return min(
        (
            card.free
            for uuid, card in nvidia_cards().items()
            if any(name == card.id or uuid.startswith(name) for name in ids)
        ),
        default=None,
    )
