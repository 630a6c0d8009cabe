"""What the kernels share: finding a word's row, and how they are compiled."""

from dataclasses import dataclass

import torch
import triton
import triton.language as tl
from torch import Tensor

_VARYING = ["slots", "first", "lengths", "tokens", "sentences", "longest", "keeps_gates"]
kernel = triton.jit(do_not_specialize=_VARYING, do_not_specialize_on_alignment=_VARYING)
"""Compiles once for a model's widths, so that no later batch can bring code that is unchecked."""
OPTIONS = {"enable_fp_fusion": True}
"""Triton 3.9 warns if this is left to its default."""


@dataclass(frozen=True)
class Places:
    """Word `p` of a member's sentence `s` is in row `first[p] + s`, as sentences are sorted."""

    first: Tensor
    """[K, longest]"""
    lengths: Tensor
    """[K, S], longest first."""
    most_tokens: int
    fewest_tokens: int

    @property
    def arguments(self) -> tuple[Tensor, Tensor, int, int, int]:
        """A kernel's `first`, `lengths`, `tokens`, `sentences` and `longest`."""
        sentences, longest = self.lengths.shape[1], self.first.shape[1]
        return self.first, self.lengths, self.most_tokens, sentences, longest

    def blank(self, like: Tensor, width: int) -> Tensor:
        """[K, N, width] for a kernel to fill. Rows past a member's last token stay zero."""
        rows = like.new_empty(len(like), self.most_tokens, width)
        rows[:, self.fewest_tokens :].zero_()
        return rows


def dot_precision() -> str:
    """Three TF32 products are about as exact as one in float32, and use the matrix units."""
    return "tf32" if torch.backends.cuda.matmul.fp32_precision == "tf32" else "tf32x3"


@triton.jit
def word_rows(
    first: tl.tensor,
    tokens: tl.tensor,
    longest: tl.tensor,
    member: tl.tensor,
    sentence: tl.tensor,
    position: tl.tensor,
    length: tl.tensor,
) -> tuple[tl.tensor, tl.tensor]:
    """Rows among all K x N, and whether the sentence has a word at that position."""
    real = (position >= 0) & (position < length)
    return member * tokens + tl.load(first + member * longest + position, real, 0) + sentence, real


@triton.jit
def load_float(pointers: tl.tensor, mask: tl.tensor) -> tl.tensor:
    return tl.load(pointers, mask, 0).to(tl.float32)


@triton.jit
def tanh(values: tl.tensor) -> tl.tensor:
    return 2 * tl.sigmoid(2 * values) - 1
