"""The BiLSTM's operations for NVIDIA GPUs, each in a few launches whatever the sizes.

Tokens are [K, N, width], for K members with a batch each; `Places` says where each word lies.
No kernel uses atomic sums, so a step repeats exactly. `d_x` is the gradient of the loss with
respect to `x`. Importing this package imports Triton.
"""

from dropscout.models.ops.triton_kernels.alignment import align
from dropscout.models.ops.triton_kernels.attention import attend, means
from dropscout.models.ops.triton_kernels.dropout import drop
from dropscout.models.ops.triton_kernels.padding import pad_gates
from dropscout.models.ops.triton_kernels.places import Places
from dropscout.models.ops.triton_kernels.recurrence import recur

__all__ = ["Places", "align", "attend", "drop", "means", "pad_gates", "recur"]
