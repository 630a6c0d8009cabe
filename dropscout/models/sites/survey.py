"""Listing a model's sites, each shown to be live by running the model."""

import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from torch import nn

from dropscout.errors import InputError
from dropscout.models.sites import grouping
from dropscout.models.sites.candidates import Role, further_candidates, output_candidates
from dropscout.models.sites.faults import find_faults, listed
from dropscout.models.sites.kinds import offered_kinds
from dropscout.models.sites.labels import label_sites
from dropscout.models.sites.probe import Probe
from dropscout.models.sites.slots import Slot, resolve, slots_of, unwrap
from dropscout.models.sites.trace import Trace
from dropscout.spaces.catalogue import Site
from dropscout.spaces.configuration import PATH, WEIGHT, Others, Placement
from dropscout.spaces.depth import CONSTANT, DIGITS, depth_of
from dropscout.spaces.guards import DROPOUT_IN_EVALUATION, Mistakes


@dataclass(frozen=True)
class Survey:
    sites: tuple[Site, ...]
    notices: tuple[str, ...]
    """Sentences about dropout that a placement cannot control."""
    mistakes: Mistakes


def find_sites(
    model: nn.Module,
    example: object,
    names: Sequence[str] | None = None,
    *,
    group: bool = True,
    kinds: Collection[str] = (),
) -> list[Site]:
    """Where dropout can go in `model`, in forward order. The model is left untouched.

    Args:
        model: Any PyTorch model. A copy of it is run, to show that each site changes its output.
        example: A small batch: a tensor, a tuple of arguments or a dict of keyword arguments.
            For a LightningModule, also a batch as its `training_step` takes it.
        names: Module paths or patterns. Exactly these sites are then checked and described.
        group: False gives each repeated layer its own site, where a pattern would cover several.
        kinds: With `path` or `weight`, the places where only that kind is worth trying are added.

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
    found = survey(model, example, names, group=group, kinds=kinds)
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
    kinds: Collection[str] = (),
) -> Survey:
    """`find_sites`, with its warnings as text.

    If `others` are switched off, those at which the model has a rate join the named sites, so that
    its original placement can be tried.
    """
    probe = Probe(unwrap(model), example)
    slots = slots_of(probe.model)
    trace = probe.trace()
    own = [
        slot for slot in dict.fromkeys(slots.values()) if slot.is_own and _is_hidden(slot, probe)
    ]
    roles = output_candidates(slots, trace)
    found = _grouped(own, roles, slots) if group else {s.path: [s] for s in (*own, *roles)}
    further = further_candidates(slots, trace, {*own, *roles}, () if names else kinds)
    found |= (
        grouping.group(further, slots, few=1) if group else {slot.path: [slot] for slot in further}
    )
    roles |= further
    groups = {}
    if names is not None:
        groups = _named_groups([names] if isinstance(names, str) else names, slots, probe)
        named = {slot for members in groups.values() for slot in members}
        rests = (
            [s for s in members if s.rate and s not in named and not s.drops_paths]
            for members in found.values()
        )
        found = {
            name: members
            for rest in rests
            if rest and others == "off"
            for name, members in _renamed(rest, found, slots).items()
        }
    groups |= {name: members for name, members in found.items() if probe.is_live(name)}
    order = sorted(groups, key=lambda name: min(_moment(s, slots, trace) for s in groups[name]))
    labels = label_sites(groups, slots)
    kinds_at = _kinds(groups, roles, probe, trace)
    sites = [
        _site(name, groups[name], kinds_at[name], labels.get(name, ""), roles, trace)
        for name in order
        if kinds_at[name]
    ]
    mistakes = find_faults(probe, order, others)
    return Survey(tuple(sites), tuple(_notices(sites, probe, others, mistakes)), mistakes)


def _is_hidden(slot: Slot, probe: Probe) -> bool:
    """A list with a rate for each layer ends in a 0 for the logits."""
    return slot.index is None or slot.rate > 0 or not probe.drops_the_output(slot.path)


def _grouped(
    own: Sequence[Slot], roles: Mapping[Slot, Role], slots: dict[str, Slot]
) -> dict[str, list[Slot]]:
    groups = grouping.group_own(own, slots)
    taken = {slot for members in groups.values() for slot in members}
    rest = {slot: (roles.get(slot), slot.rate) for slot in (*own, *roles) if slot not in taken}
    return groups | grouping.group(rest, slots)


def _renamed(
    rest: list[Slot], found: Mapping[str, list[Slot]], slots: dict[str, Slot]
) -> dict[str, list[Slot]]:
    """Names for what is left of a group once the named sites are taken out."""
    whole = {name: members for name, members in found.items() if members == rest}
    if whole or rest[0].is_lora_dropout:
        return whole or grouping.group(dict.fromkeys(rest), slots)
    return grouping.patterns(rest, slots)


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
    while path and (path not in slots or slots[path].module not in trace.finished):
        path = path.rpartition(".")[0]
    if path not in slots:
        return len(trace.finished), slot.path
    finished = trace.finished[slots[path].module]
    if path == slot.path and slot.is_module:
        return finished, slot.path
    inner = (trace.finished.get(module, finished) for module in slots[path].module.modules())
    return min(inner) - 0.5, slot.path


def _kinds(
    groups: Mapping[str, list[Slot]], roles: Mapping[Slot, Role], probe: Probe, trace: Trace
) -> dict[str, tuple[str, ...]]:
    named_apart = {slot.module for members in groups.values() for slot in members if slot.matrix}
    found = {}
    for name, members in groups.items():
        kinds = offered_kinds(members, probe, trace)
        if roles.get(members[0]) in (Role.BRANCH, Role.WEIGHTS):
            kinds = tuple(kind for kind in kinds if kind in (PATH, WEIGHT))
        if any(slot.module in named_apart and not slot.matrix for slot in members):
            kinds = tuple(kind for kind in kinds if kind != WEIGHT)
        found[name] = kinds
    return found


def _site(
    name: str,
    members: list[Slot],
    kinds: tuple[str, ...],
    label: str,
    roles: dict[Slot, Role],
    trace: Trace,
) -> Site:
    calls = [call for s in members if s.is_module for call in trace.calls.get(s.module, ())]
    description = _description(members[0], roles, trace)
    rates = {slot.path: slot.rate for slot in members}
    depth, highest = depth_of(rates), max(rates.values())
    return Site(
        name,
        description if len(members) == 1 else f"{description}, in {len(members)} places",
        calls[0].shape if calls else (),
        kinds,
        # A model that spreads its rate by depth leaves rounding errors in it.
        {None: 0.0, CONSTANT: highest}.get(depth, round(highest, DIGITS)),
        depth or CONSTANT,
        label,
    )


def _description(slot: Slot, roles: dict[Slot, Role], trace: Trace) -> str:
    kind = type(slot.module).__name__
    if slot in roles:
        return roles[slot].value
    if slot.drops_paths:
        return "the model's own stochastic depth"
    if slot.matrix:
        return f"weights of {kind}"
    if slot.is_own and not slot.attribute:
        return "the model's own dropout"
    if not slot.attribute:
        return f"output of {kind}"
    if not slot.is_module:
        between = isinstance(slot.module, nn.RNNBase)
        return f"the model's own rate {'between the layers of' if between else 'inside'} {kind}"
    called = slot.module in trace.calls
    return f"the model's own {kind}" if called else "the model's own rate inside a layer"


def _notices(
    sites: Sequence[Site], probe: Probe, others: Others, mistakes: Mistakes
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
    slots = slots_of(probe.model)
    covered = {slot for site in sites for slot in resolve(site.name, slots)}
    staying = {path: s.rate for path, s in slots.items() if s.drops_paths and s not in covered}
    rates = staying | {site.name: site.rate for site in sites}
    if not probe.is_as_it_came(Placement(rates, {s.name: s.own_kind for s in sites}), others):
        yield "These sites cannot express the model's own dropout exactly."
