"""Matrix products in oneDNN at full precision, through a private operator of torch."""

import functools
from pathlib import Path

import torch
from torch import Tensor


@functools.cache
def is_faster() -> bool:
    """MKL, which `torch.bmm` calls, leaves AVX-512 unused on AMD's processors: half the speed."""
    details = Path("/proc/cpuinfo")
    return (
        torch.backends.cpu.get_cpu_capability() == "AVX512"
        and details.is_file()
        and "AuthenticAMD" in details.read_text()
    )


@functools.cache
def is_available() -> bool:
    """False if this torch lacks oneDNN, or has removed or changed the operator."""
    matrix = torch.arange(4, dtype=torch.float32, device="cpu").view(2, 2)
    try:
        return multiply(matrix, matrix).tolist() == [[2, 3], [6, 11]]
    except (AttributeError, RuntimeError, TypeError):
        return False


def multiply(left: Tensor, right: Tensor) -> Tensor:
    # The operator that torch's compiler emits; `torch.mm` reaches oneDNN only at lower precision.
    if not (right.is_contiguous() or right.T.is_contiguous()):
        right = right.contiguous()
    result: Tensor = torch.ops.mkldnn._linear_pointwise.default(left, right.T, None, "none", [], "")
    return result
