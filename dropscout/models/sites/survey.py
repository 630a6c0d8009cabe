"""Listing a model's sites, each shown to be live by running the model."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from torch import nn

from dropscout.errors import InputError
from dropscout.models.sites import grouping
from dropscout.models.sites.candidates import Role, output_candidates
from dropscout.models.sites.faults import find_faults, listed
from dropscout.models.sites.placement import layout_module
from dropscout.models.sites.probe import Probe, same
from dropscout.models.sites.slots import Slot, resolve, slots_of, unwrap
from dropscout.models.sites.trace import Call, Trace, tensors_in
from dropscout.spaces.catalogue import Site
from dropscout.spaces.configuration import STANDARD, Others
from dropscout.spaces.guards import DROPOUT_IN_EVALUATION, Mistakes


@dataclass(frozen=True)
class Survey:
    sites: tuple[Site, ...]
    notices: tuple[str, ...]
    """Sentences about dropout that a placement cannot control."""
    mistakes: Mistakes


def find_sites(
    model: nn.Module, example: object, names: Sequence[str] | None = None, *, group: bool = True
) -> list[Site]:
    """Where dropout can go in `model`, in forward order. The model is left untouched.

    Args:
        model: Any PyTorch model. A copy of it is run, to show that each site changes its output.
        example: A small batch: a tensor, a tuple of arguments or a dict of keyword arguments.
        names: Module paths or patterns. Exactly these sites are then checked and described.
        group: False gives each repeated layer its own site, where a pattern would cover several.

    Returns:
        The sites, each with its shape, its kinds and the model's own rate. Dropout that cannot be
        controlled, or that would not act as meant, raises a warning.

    Raises:
        InputError: A named site is unknown, overlaps another or has no effect.

    Example:
        >>> import dropscout, torch
        >>> from torch import nn
        >>> model = nn.Sequential(nn.Linear(4, 32), nn.ReLU(), nn.Dropout(0.1), nn.Linear(32, 2))
        >>> [(site.name, site.rate) for site in dropscout.find_sites(model, torch.randn(5, 4))]
        [('2', 0.1)]
    """
    found = survey(model, example, names, group=group)
    for notice in (*found.mistakes.values(), *found.notices):
        warnings.warn(notice, stacklevel=2)
    return list(found.sites)


def survey(
    model: nn.Module,
    example: object,
    names: Sequence[str] | None = None,
    *,
    group: bool = True,
    others: Others = "keep",
) -> Survey:
    """`find_sites`, with its warnings as text.

    If `others` are switched off, those at which the model has a rate join the named sites, so that
    its original placement can be tried.
    """
    probe = Probe(unwrap(model), example)
    slots = slots_of(probe.model)
    trace = probe.trace()
    roles = output_candidates(slots, trace)
    own = [slot for slot in dict.fromkeys(slots.values()) if slot.attribute]
    labels = {slot: (roles.get(slot), slot.rate) for slot in [*own, *roles]}
    found = grouping.group(labels, slots) if group else {slot.path: [slot] for slot in labels}
    groups = {}
    if names is not None:
        groups = _named_groups([names] if isinstance(names, str) else names, slots, probe)
        named = {slot for members in groups.values() for slot in members}
        rests = ([s for s in members if s.rate and s not in named] for members in found.values())
        found = {
            name: members
            for rest in rests
            if rest and others == "off"
            for name, members in grouping.patterns(rest, slots).items()
        }
    groups |= {name: members for name, members in found.items() if probe.is_live(name)}
    order = sorted(groups, key=lambda name: min(_moment(s, slots, trace) for s in groups[name]))
    sites = tuple(_site(name, groups[name], roles, probe, trace) for name in order)
    mistakes = find_faults(probe, order, others)
    return Survey(sites, tuple(_notices(sites, probe, others, mistakes)), mistakes)


def _named_groups(
    names: Sequence[str], slots: dict[str, Slot], probe: Probe
) -> dict[str, list[Slot]]:
    groups = {name: resolve(name, slots) for name in names}
    # Refuses sites that overlap.
    probe.output(dict.fromkeys(groups, 0.5), training=True)
    for name in groups:
        if not probe.is_live(name):
            raise InputError(
                f"dropout at site {name!r} changes nothing: "
                "the model's forward never calls it, or does not use its result"
            )
    return groups


def _moment(slot: Slot, slots: dict[str, Slot], trace: Trace) -> tuple[float, str]:
    """A rate that is only read counts as just before the end of the module that reads it."""
    path = slot.path
    while path in slots and slots[path].module not in trace.finished:
        path = path.rpartition(".")[0]
    if path not in slots:
        return len(trace.finished), slot.path
    finished = trace.finished[slots[path].module]
    if path == slot.path and slot.is_module:
        return finished, slot.path
    inner = (trace.finished.get(module, finished) for module in slots[path].module.modules())
    return min(inner) - 0.5, slot.path


def _site(
    name: str, members: list[Slot], roles: dict[Slot, Role], probe: Probe, trace: Trace
) -> Site:
    calls = [(s, call) for s in members if s.is_module for call in trace.calls.get(s.module, ())]
    offered = [_kinds(slot, call, probe, trace) for slot, call in calls]
    hookable = offered and all(slot.is_module for slot in members)
    kinds = [k for k in offered[0] if all(k in other for other in offered)] if hookable else []
    if kinds == ["channel"] and all(max(call.shape[2:]) == 1 for _, call in calls):
        kinds = []
    description = _description(members[0], roles, trace)
    rates = {slot.rate for slot in members}
    return Site(
        name,
        description if len(members) == 1 else f"{description}, in {len(members)} places",
        calls[0][1].shape if calls else (),
        (STANDARD, *kinds),
        rates.pop() if len(rates) == 1 else 0.0,
    )


def _description(slot: Slot, roles: dict[Slot, Role], trace: Trace) -> str:
    kind = type(slot.module).__name__
    if slot in roles:
        return roles[slot].value
    if not slot.attribute:
        return f"output of {kind}"
    if not slot.is_module:
        between = isinstance(slot.module, nn.RNNBase)
        return f"the model's own rate {'between the layers of' if between else 'inside'} {kind}"
    called = slot.module in trace.calls
    return f"the model's own {kind}" if called else "the model's own rate inside a layer"


def _kinds(slot: Slot, call: Call, probe: Probe, trace: Trace) -> tuple[str, ...]:
    """Those that differ from the standard kind, where the tensor's axes are known."""
    if slot.attribute and not isinstance(slot.module, nn.Dropout):
        return ()
    if call.channels_first:
        return ("channel",)
    if call.sequences is not None:
        return ("locked", "word")
    if len(call.shape) != 3:
        return ()
    layout = layout_module(probe.model, slot)
    axis = 0 if getattr(layout, "batch_first", True) else 1
    if layout is not None and layout in trace.calls:
        reference = trace.calls[layout][0]
        batch: tuple[int, ...] = (reference.sequences or reference.shape[axis],)
    else:
        batch = tuple(tensor.shape[0] for tensor in tensors_in(probe.example) if tensor.ndim)
    return ("locked", "word") if call.shape[axis] in batch else ("word",)


def _notices(
    sites: tuple[Site, ...], probe: Probe, others: Others, mistakes: Mistakes
) -> Iterator[str]:
    for path, module in probe.model.named_modules():
        if isinstance(module, nn.RNNBase) and module.num_layers == 1 and module.dropout:
            yield (
                f"dropout={module.dropout:g} does nothing in {path or 'the model'}: "
                f"torch applies it between layers, and this {type(module).__name__} has one."
            )
    if DROPOUT_IN_EVALUATION not in mistakes and (
        places := probe.random_modules({}, others, training=False)
    ):
        yield f"The model is random in evaluation, in {listed(places)}, which makes scores noisy."
    if places := probe.random_modules({}, "off", training=True):
        yield (
            f"Noise in {listed(places)} cannot be switched off, so it is part of every training, "
            '"no dropout" included. If it is F.dropout, an nn.Dropout module would make it a site.'
        )
    original = {site.name: site.rate for site in sites}
    as_it_came = probe.output({}, "keep", training=True)
    if not same(probe.output(original, others, training=True), as_it_came):
        yield "These sites cannot express the model's own dropout exactly."
