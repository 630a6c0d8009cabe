"""From two encoded sentences to logits. Maps are [pairs, side, side, channels]."""

import math
from collections.abc import Callable, Iterable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dropscout.models.diin.convolution import convolution
from dropscout.models.dropout import Masks
from dropscout.models.ops import dense
from dropscout.spaces.configuration import Params

CHUNK_VALUES = 2**21
"""A CPU takes a few pairs at a time, whose maps stay in its cache and reuse freed memory."""


class DenseBlock(nn.Module):
    """Computes its layers by source: what a group of channels adds to several later layers is one
    wide convolution. That is the same arithmetic as narrow layers on ever longer concatenations,
    but runs faster and copies less.
    """

    def __init__(self, inputs: int, params: Params, masks: Masks) -> None:
        super().__init__()
        self.masks = masks
        self.inputs, self.growth = inputs, params["growth"]
        self.outputs = inputs + params["block_layers"] * self.growth
        self.layers = nn.ModuleList(
            nn.Conv2d(channels, self.growth, 3, padding=1)
            for channels in range(inputs, self.outputs, self.growth)
        )

    def prepare(self) -> Callable[[Tensor], Tensor]:
        """The function from the block's input to its new channels, at the present weights."""
        layers = range(len(self.layers))
        from_input = convolution(self._kernel(layers, 0, self.inputs))
        bias = torch.cat([layer.get_parameter("bias") for layer in self.layers])
        finish = self._finisher(layers)
        return lambda maps: finish(from_input(maps) + bias)

    def _finisher(self, layers: range) -> Callable[[Tensor], Tensor]:
        """From what all earlier channels add to these layers, to the layers' outputs."""
        if len(layers) == 1:
            return lambda sums: self.masks.apply("dense", sums.relu())
        early, late = layers[: len(layers) // 2], layers[len(layers) // 2 :]
        finish_early, finish_late = self._finisher(early), self._finisher(late)
        widths = [len(early) * self.growth, len(late) * self.growth]
        link = convolution(self._kernel(late, self.inputs + early.start * self.growth, widths[0]))

        def finish(sums: Tensor) -> Tensor:
            early_sums, late_sums = sums.split_with_sizes(widths, -1)
            outputs = finish_early(early_sums)
            return torch.cat([outputs, finish_late(link(outputs) + late_sums)], -1)

        return finish

    def _kernel(self, layers: range, first_channel: int, channels: int) -> Tensor:
        kernels = (self.layers[layer].get_parameter("weight") for layer in layers)
        return torch.cat([kernel.narrow(1, first_channel, channels) for kernel in kernels])


class DenseNet(nn.Module):
    """Its 1 x 1 convolutions are linear maps of the last axis."""

    def __init__(self, width: int, classes: int, params: Params, masks: Masks) -> None:
        super().__init__()
        self.masks = masks
        channels = _scaled(width, params["scale_down"])
        self.scale_down = nn.Linear(width, channels)
        self.blocks: list[tuple[DenseBlock, nn.Linear]] = []
        for number in range(1, params["blocks"] + 1):
            block = DenseBlock(channels, params, masks)
            channels = _scaled(block.outputs, params["transition_scale"])
            transition = nn.Linear(block.outputs, channels)
            self.add_module(f"block_{number}", block)
            self.add_module(f"transition_{number}", transition)
            self.blocks.append((block, transition))
        self.output = nn.Linear(channels * (params["length"] >> params["blocks"]) ** 2, classes)

    def forward(self, premises: Tensor, hypotheses: Tensor) -> Tensor:
        size = _chunk_size(premises, premises.shape[-1])
        chunks = map(self._interact, torch.split(premises, size), torch.split(hypotheses, size))
        maps = _block_and_transition(chunks, *self.blocks[0])
        for block, transition in self.blocks[1:]:
            size = _chunk_size(maps, block.outputs)
            maps = _block_and_transition(torch.split(maps, size), block, transition)
        logits: Tensor = self.output(self.masks.apply("output", maps.flatten(1)))
        return logits

    def _interact(self, premises: Tensor, hypotheses: Tensor) -> Tensor:
        interaction = self.masks.apply("interaction", premises[:, :, None] * hypotheses[:, None])
        return dense(interaction, self.scale_down.weight, self.scale_down.bias)


def _block_and_transition(
    chunks: Iterable[Tensor], block: DenseBlock, transition: nn.Linear
) -> Tensor:
    grow = block.prepare()
    from_old, from_new = transition.weight.tensor_split([block.inputs], 1)
    pooled = []
    for maps in chunks:
        mixed = dense(maps, from_old) + dense(grow(maps), from_new)
        pooled.append(F.max_pool2d(mixed.permute(0, 3, 1, 2), 2).permute(0, 2, 3, 1))
    return torch.cat(pooled) + transition.bias


def _chunk_size(values: Tensor, channels: int) -> int:
    pairs, side = values.shape[:2]
    return max(1, CHUNK_VALUES // (side * side * channels)) if values.is_cpu else pairs


def _scaled(channels: int, share: float) -> int:
    # Rounded first, or 0.29 of 100 channels would be 28.
    return max(1, math.floor(round(channels * share, 6)))
