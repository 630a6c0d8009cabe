"""The process-wide settings that a training borrows, and gives back."""

import ctypes
import platform
import random
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import torch

_MEBIBYTE = 2**20
# glibc's M_TRIM_THRESHOLD, M_TOP_PAD and M_MMAP_THRESHOLD: (while training, afterwards). They
# cannot be read, so the second values are those to which glibc itself adapts under large tensors.
_MALLOC_OPTIONS = {
    -1: (1024 * _MEBIBYTE, 64 * _MEBIBYTE),
    -2: (64 * _MEBIBYTE, _MEBIBYTE // 8),
    -3: (32 * _MEBIBYTE, 32 * _MEBIBYTE),
}
# Told by their text, since only the CUDA allocator's error has a class of its own.
_OUT_OF_MEMORY = ("DefaultCPUAllocator", "bad_alloc", "out of memory", "STATUS_ALLOC_FAILED")


@contextmanager
def borrowed_process(device: torch.device) -> Iterator[None]:
    """Sets the process up for training, and reports any lack of memory as MemoryError."""
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        stack.enter_context(torch.random.fork_rng([device] if device.type == "cuda" else []))
        stack.enter_context(torch.enable_grad())
        if device.type == "cuda":
            stack.enter_context(torch.cuda.device(device))
        # Weights that L2 drives towards zero become denormal, which many CPUs compute slowly.
        stack.callback(torch.set_flush_denormal, _flushes_denormals())
        torch.set_flush_denormal(True)
        if platform.libc_ver()[0] == "glibc":
            stack.enter_context(_freed_memory_kept())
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


def seed_global_generators(seed: int, device: torch.device) -> None:
    """Users' models and datasets draw from these. Seeding each step leaves no state to save."""
    random.seed(seed)
    np.random.seed(seed % 2**32)
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.manual_seed(seed)


def _flushes_denormals() -> bool:
    return bool(torch.tensor(torch.finfo(torch.float32).tiny) / 4 == 0)


@contextmanager
def _freed_memory_kept() -> Iterator[None]:
    """Otherwise each step's tensors go back to the system, and return as page faults."""
    libc = ctypes.CDLL(None)
    for option, (value, _) in _MALLOC_OPTIONS.items():
        libc.mallopt(option, value)
    try:
        yield
    finally:
        for option, (_, value) in _MALLOC_OPTIONS.items():
            libc.mallopt(option, value)
        libc.malloc_trim(0)
