"""Which kinds of dropout make sense at a site, from what the model did with its tensor."""

from collections.abc import Sequence

from torch import nn

from dropscout.models.dropout import RECURRENT, matrices
from dropscout.models.sites.placement import layout_module
from dropscout.models.sites.probe import Probe
from dropscout.models.sites.slots import CONVOLUTIONS, Slot
from dropscout.models.sites.trace import Call, Trace, tensors_in
from dropscout.spaces.configuration import ALPHA, PATH, STANDARD, WEIGHT


def offered_kinds(members: Sequence[Slot], probe: Probe, trace: Trace) -> tuple[str, ...]:
    """Those that differ from each other at every call of every member. The first is the default."""
    if all(slot.drops_paths for slot in members):
        return (PATH,)
    if all(slot.matrix for slot in members):
        return (WEIGHT,)
    calls = [(slot, call) for slot in members for call in trace.calls.get(slot.module, ())]
    if not calls or not all(slot.is_module for slot in members):
        return (STANDARD,)
    first, *others = (_kinds(slot, call, probe, trace) for slot, call in calls)
    kinds = [kind for kind in first if all(kind in other for other in others)]
    if "channel" in kinds and all(max(call.shape[2:]) == 1 for _, call in calls):
        kinds.remove("channel")
    return tuple(kinds)


def has_matrix(module: nn.Module) -> bool:
    return isinstance(module, (nn.Linear, *CONVOLUTIONS, *RECURRENT)) and bool(matrices(module))


def _kinds(slot: Slot, call: Call, probe: Probe, trace: Trace) -> list[str]:
    if slot.drops_paths or (slot.attribute and not isinstance(slot.module, nn.Dropout)):
        return [STANDARD]
    kinds = [ALPHA, STANDARD] if call.value in trace.self_normalised else [STANDARD]
    knows_examples = _knows_examples(slot, call, probe, trace)
    if call.channels_first:
        kinds += ["channel"]
    elif call.sequences is not None or len(call.shape) == 3:
        kinds += ["locked", "word"] if knows_examples else ["word"]
    if knows_examples and call.value in trace.branches - trace.dropped_paths:
        kinds += [PATH]
    return kinds + [WEIGHT] * has_matrix(slot.module)


def _knows_examples(slot: Slot, call: Call, probe: Probe, trace: Trace) -> bool:
    """Whether the axis that a hook would take for the batch has the batch's size."""
    if call.sequences is not None:
        return True
    layout = layout_module(probe.model, slot) if len(call.shape) == 3 else None
    axis = 0 if getattr(layout, "batch_first", True) else 1
    if layout is not None and layout in trace.calls:
        reference = trace.calls[layout][0]
        return call.shape[axis] == (reference.sequences or reference.shape[axis])
    return call.shape[axis] in (t.shape[0] for t in tensors_in(probe.example) if t.ndim)
