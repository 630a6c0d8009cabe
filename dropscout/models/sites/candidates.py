"""Choosing, from a trace, the outputs where dropout is worth trying: one per tensor."""

import re
from collections.abc import Collection, Iterator
from enum import Enum

from torch import nn

from dropscout.models.sites.kinds import has_matrix
from dropscout.models.sites.slots import CONVOLUTIONS, Slot, is_attention
from dropscout.models.sites.trace import Trace, is_activation
from dropscout.spaces.configuration import PATH, WEIGHT

_POSITIONS = re.compile(r"position|pos_emb|wpe|token_type|segment|relative")
_ADAPTER = re.compile(r"(^|\.)(lora_\w+|base_layer)(\.|$)")
_POOLS = re.compile(r"Adaptive\w+Pool\dd|Flatten")


class Role(Enum):
    """Where several modules give one tensor, the earliest role names it."""

    EMBEDDING = "embedded tokens"
    RECURRENT = "recurrent layer's sequence and final state"
    ACTIVATION = "hidden activation"
    ATTENTION = "attention output"
    LAYER = "hidden layer's output"
    BLOCK = "block's output"
    POOL = "pooled features"
    SHARED_ACTIVATION = "hidden activation, at each of its calls"
    BRANCH = "residual branch"
    WEIGHTS = "layer's weights"


def output_candidates(slots: dict[str, Slot], trace: Trace) -> dict[Slot, Role]:
    roles = {
        slot: role
        for slot in dict.fromkeys(slots.values())
        if not slot.is_own
        and slot.module in trace.calls
        and (role := _role(slot, slots, trace))
        and not _gives_logits(slot, role, trace)
    }
    order = list(Role)
    # LoRA's dropout acts on the adapter's input alone.
    adapters = (slot.module for slot in slots.values() if slot.is_lora_dropout)
    taken = trace.dropped - {call.value for m in adapters for call in trace.calls.get(m, ())}
    chosen = {}
    for slot in sorted(roles, key=lambda s: (order.index(roles[s]), trace.finished[s.module])):
        calls = trace.calls[slot.module]
        values = {value for c in calls for value in (c.value, c.state) if value is not None}
        if taken.isdisjoint(values):
            taken |= values
            chosen[slot] = roles[slot]
    return chosen


def further_candidates(
    slots: dict[str, Slot], trace: Trace, offered: Collection[Slot], kinds: Collection[str]
) -> dict[Slot, Role]:
    """Places that are sites only in a study that asks for `path` or `weight`."""
    called = [s for s in dict.fromkeys(slots.values()) if s.is_module and s.module in trace.calls]
    free = [slot for slot in called if slot not in offered]
    found = {slot: Role.WEIGHTS for slot in free if WEIGHT in kinds and has_matrix(slot.module)}
    if PATH in kinds:
        taken = {call.value for slot in offered for call in trace.calls.get(slot.module, ())}
        open_branches = (trace.branches & trace.hidden) - trace.dropped_paths - taken
        # The outermost module that gives a branch is the last to return.
        for slot in sorted(free, key=lambda slot: -trace.finished[slot.module]):
            if (values := {call.value for call in trace.calls[slot.module]}) <= open_branches:
                open_branches -= values
                found[slot] = Role.BRANCH
    return found


def _role(slot: Slot, slots: dict[str, Slot], trace: Trace) -> Role | None:
    module, calls = slot.module, trace.calls[slot.module]
    if _ADAPTER.search(slot.path):
        return None
    if isinstance(module, nn.Embedding | nn.EmbeddingBag):
        return None if _POSITIONS.search(slot.path.rpartition(".")[2]) else Role.EMBEDDING
    if isinstance(module, nn.RNNBase | nn.RNNCellBase):
        return Role.RECURRENT
    if any(is_attention(outer.module) for outer in _ancestors(slot, slots)):
        return None
    if is_activation(module):
        return Role.ACTIVATION if len(calls) == 1 else Role.SHARED_ACTIVATION
    if is_attention(module):
        return None if _drops_its_output(module, trace) else Role.ATTENTION
    if _is_block(slot, slots):
        return Role.BLOCK
    if _POOLS.fullmatch(type(module).__name__):
        return Role.POOL
    is_layer = isinstance(getattr(module, "base_layer", module), (nn.Linear, *CONVOLUTIONS))
    if calls[0].value in trace.activated:
        return Role.LAYER if is_layer or "Norm" in type(module).__name__ else None
    in_block = any(_is_block(outer, slots) for outer in _ancestors(slot, slots))
    if is_layer and not in_block and calls[0].value not in trace.normalised:
        return Role.LAYER
    return None


def _gives_logits(slot: Slot, role: Role, trace: Trace) -> bool:
    """Also true of attention scores, one to a position, which a softmax is waiting for."""
    calls = trace.calls[slot.module]
    if role is Role.RECURRENT:
        return trace.hidden.isdisjoint((calls[0].value, calls[0].state)) and not (
            trace.outputs.isdisjoint((calls[0].value, calls[0].state))
        )
    if role is Role.EMBEDDING:
        return calls[0].value in trace.outputs - trace.hidden
    if isinstance(slot.module, nn.Linear) and slot.module.out_features == 1:
        return True
    if role is Role.SHARED_ACTIVATION:
        return any(call.value not in trace.hidden for call in calls)
    return calls[0].value not in trace.hidden


def _drops_its_output(attention: nn.Module, trace: Trace) -> bool:
    """Dropout on the attention weights, which have an axis of heads, does not count."""
    inner = (call for module in attention.modules() for call in trace.calls.get(module, ()))
    shape = trace.calls[attention][0].shape
    return any(call.value in trace.dropped and call.shape == shape for call in inner)


def _is_block(slot: Slot, slots: dict[str, Slot]) -> bool:
    """A numbered module with parts of its own, and a neighbour of the same type."""
    numbered = re.fullmatch(r"(.*?)(\d+)", slot.path)
    if not numbered or next(slot.module.children(), None) is None:
        return False
    neighbours = (slots.get(f"{numbered[1]}{int(numbered[2]) + step}") for step in (-1, 1))
    return any(other and type(other.module) is type(slot.module) for other in neighbours)


def _ancestors(slot: Slot, slots: dict[str, Slot]) -> Iterator[Slot]:
    path = slot.path
    while path := path.rpartition(".")[0]:
        yield slots[path]
