"""Batched matrix products in oneDNN, at full precision."""

import functools
from pathlib import Path

import torch
from torch import Tensor


@functools.cache
def is_faster() -> bool:
    """MKL, which `torch.bmm` calls, leaves AVX-512 unused on AMD's processors: half the speed."""
    details = Path("/proc/cpuinfo")
    return (
        torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]
        and torch.backends.cpu.get_cpu_capability() == "AVX512"
        and details.is_file()
        and "AuthenticAMD" in details.read_text()
    )


@functools.cache
def is_exact() -> bool:
    """False if oneDNN takes up the leave that `multiply` gives it, and rounds its factors."""
    # Neither bfloat16 nor TF32 can hold this number.
    left = torch.full((2, 256, 256), 1 + 2**-20, dtype=torch.float32, device="cpu")
    identity = torch.eye(256, dtype=torch.float32, device="cpu").repeat(2, 1, 1)
    with torch.autocast("cpu", enabled=False):
        return torch.equal(multiply(left, identity), left)


def multiply(left: Tensor, right: Tensor) -> Tensor:
    """Torch hands a float32 product to oneDNN only with leave to round it to bfloat16.

    oneDNN uses that leave only on Intel's matrix units (AMX), and otherwise stays in float32.
    """
    settings = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    before, settings.fp32_precision = settings.fp32_precision, "bf16"
    try:
        return torch.bmm(left, right)
    finally:
        settings.fp32_precision = before
