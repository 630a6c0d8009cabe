"""Operations whose fastest back end depends on the device.

`triton_kernels` is imported by name, and only where `kernels_run_on` the device.
"""

from dropscout.models.ops.products import (
    Dense,
    dense,
    linear,
    padded,
    product,
    summed_outer_products,
)
from dropscout.models.ops.self_check import Results, SelfCheck, kernels_run_on, relative_errors

__all__ = [
    "Dense",
    "Results",
    "SelfCheck",
    "dense",
    "kernels_run_on",
    "linear",
    "padded",
    "product",
    "relative_errors",
    "summed_outer_products",
]
