"""The process-wide settings that training needs."""

import ctypes
import platform
import random
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch

_MEBIBYTE = 2**20
# glibc's M_TRIM_THRESHOLD, M_TOP_PAD and M_MMAP_THRESHOLD.
_MALLOC_OPTIONS = {-1: 1024 * _MEBIBYTE, -2: 64 * _MEBIBYTE, -3: 32 * _MEBIBYTE}
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
# Told by their text, since only the CUDA allocator's error has a class of its own.
_OUT_OF_MEMORY = ("DefaultCPUAllocator", "bad_alloc", "out of memory", "STATUS_ALLOC_FAILED")


def keep_freed_memory() -> None:
    """Otherwise each step's tensors go back to the system, and return as page faults.

    Only for a process that is ours: glibc's options can be neither read nor restored.
    """
    if _GLIBC:
        for option, value in _MALLOC_OPTIONS.items():
            _GLIBC.mallopt(option, value)


@contextmanager
def borrowed_process(device: torch.device, precision: str = "float32") -> Iterator[None]:
    """Sets the process up for training until it exits. Any lack of memory is a MemoryError."""
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        accelerators = [] if device.type == "cpu" else [device]
        kind = device.type if accelerators else "cuda"
        stack.enter_context(torch.random.fork_rng(accelerators, device_type=kind))
        stack.enter_context(torch.enable_grad())
        if device.type == "cuda":
            stack.enter_context(torch.cuda.device(device))
            if precision != "float32":
                before = torch.get_float32_matmul_precision()
                stack.callback(torch.set_float32_matmul_precision, before)
                torch.set_float32_matmul_precision("high")
        # Weights that L2 drives towards zero become denormal, which many CPUs compute slowly.
        stack.callback(torch.set_flush_denormal, _flushes_denormals())
        torch.set_flush_denormal(True)
        if _GLIBC:
            # What one pack freed goes back to the system before the next.
            stack.callback(_GLIBC.malloc_trim, 0)
        try:
            yield
        except RuntimeError as error:
            if any(sign in str(error) for sign in _OUT_OF_MEMORY):
                raise MemoryError(str(error)) from error
            raise


@contextmanager
def torch_threads(threads: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def precision_in_force(device: torch.device, precision: str) -> dict[str, Any]:
    """JSON for the record. Torch lets cuDNN use TF32 unless it is told otherwise."""
    backends = {"matmul": torch.backends.cuda.matmul, "cudnn": torch.backends.cudnn.conv}  # type: ignore[attr-defined]
    tf32 = [name for name, backend in backends.items() if backend.fp32_precision == "tf32"]
    return {"precision": precision, "tf32": tf32 if device.type == "cuda" else []}


def seed_global_generators(seed: int, device: torch.device | None = None) -> None:
    """Users' models and datasets draw from these. Without a device, only those of the CPU."""
    random.seed(seed)
    np.random.seed(seed % 2**32)
    torch.default_generator.manual_seed(seed)
    if device and device.type != "cpu":
        torch.get_device_module(device).manual_seed(seed)


def seed_device_for_step(seed: int, device: torch.device) -> None:
    """CUDA's generator gets it through its state, or cuDNN would rebuild its own at each step."""
    if device.type == "cuda":
        default_cuda_generator().graphsafe_get_state().manual_seed(seed)
    elif device.type != "cpu":
        torch.get_device_module(device).manual_seed(seed)


def default_cuda_generator() -> torch.Generator:
    index = torch.cuda.current_device()
    return torch.cuda.default_generators[index]


def _flushes_denormals() -> bool:
    return bool(torch.tensor(torch.finfo(torch.float32).tiny) / 4 == 0)
