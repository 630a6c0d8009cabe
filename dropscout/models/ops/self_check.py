"""GPU kernels are used only after they have given torch's results in this process."""

import os
import traceback
import warnings
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import ClassVar

import torch
from torch import Tensor

Results = Mapping[str, Tensor]

OLDEST_CAPABILITY = (8, 0)
"""Earlier cards have neither TF32 nor bfloat16."""
NEGLIGIBLE_SHARE = 0.01
"""A result is judged as if it were at least this share of the largest one. A smaller one is
what remains when large terms cancel, and rounding alone can change it wholly."""


def kernels_run_on(device: torch.device) -> bool:
    if os.environ.get("DROPSCOUT_KERNELS") == "0":
        return False
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= OLDEST_CAPABILITY
    return os.environ.get("TRITON_INTERPRET") == "1"


def relative_errors(found: Results, expected: Results) -> dict[str, float]:
    norms = {name: float(tensor.norm()) for name, tensor in expected.items()}
    least = max(NEGLIGIBLE_SHARE * max(norms.values()), torch.finfo(torch.float32).tiny)
    return {
        name: float((found[name] - expected[name]).norm()) / max(norm, least)
        for name, norm in norms.items()
    }


class SelfCheck:
    note: ClassVar[Path | None] = None
    """A worker's file, by which a process that the kernels ended warns off the next one."""

    def __init__(self) -> None:
        self.fault: str | None = None
        """Why the kernels are not used. One fault rules out all their variants."""
        self._passed: set[Hashable] = set()

    def passes(
        self,
        variant: Hashable,
        device: torch.device,
        by_kernels: Callable[[], tuple[Results, ...]],
        by_torch: Callable[[], tuple[Results, ...]],
        tolerances: tuple[float, ...],
    ) -> bool:
        """Runs both the first time that it meets a variant. Each `Results` has a tolerance."""
        if self.fault or variant in self._passed:
            return not self.fault
        if self.note and self.note.exists():
            return self._give_up("ended the process that tried them")
        expected = by_torch()
        if not all(tensor.isfinite().all() for part in expected for tensor in part.values()):
            # A training that has diverged says nothing about the kernels.
            return False
        with self._noted(device):
            cause = _failure(by_kernels, expected, tolerances)
        if cause:
            return self._give_up(cause)
        self._passed.add(variant)
        return True

    def _give_up(self, cause: str) -> bool:
        self.fault = f"The GPU kernels {cause}, so a worker used torch's slower operations."
        warnings.warn(self.fault, stacklevel=3)
        return False

    @contextmanager
    def _noted(self, device: torch.device) -> Iterator[None]:
        """The compiler can abort, and a wrong address fails every later use of the card."""
        if self.note is None:
            yield
            return
        self.note.touch()
        try:
            yield
        finally:
            try:
                torch.get_device_module(device).synchronize(device)
            except RuntimeError:
                # The study tries a training again if its process dies, but not if it raises.
                traceback.print_exc()
                os._exit(1)
            self.note.unlink()


def _failure(
    by_kernels: Callable[[], tuple[Results, ...]],
    expected: tuple[Results, ...],
    tolerances: tuple[float, ...],
) -> str | None:
    try:
        found = by_kernels()
    except torch.OutOfMemoryError:
        raise
    # Triton may be missing, and it, its assembler and the C compiler each have errors of their own.
    except Exception as error:
        last_line = str(error).strip().rpartition("\n")[2]
        return f"did not compile or start ({type(error).__name__}: {last_line})"
    for ours, theirs, tolerance in zip(found, expected, tolerances, strict=True):
        for name, error_size in relative_errors(ours, theirs).items():
            if not error_size <= tolerance:
                return f"differ from torch by {error_size:.1%} in {name}"
    return None
