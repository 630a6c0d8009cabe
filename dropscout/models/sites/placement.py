"""Installing a placement in a model, and taking it out again."""

import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, get_args

import torch
from torch import nn
from torch.utils.hooks import RemovableHandle

from dropscout.errors import InputError, unknown_name
from dropscout.models.dropout import Dropper, WeightDropper, matrices
from dropscout.models.sites.labels import label_sites
from dropscout.models.sites.slots import CONVOLUTIONS, Slot, resolve, slots_of, unwrap
from dropscout.spaces.configuration import KINDS, PATH, STANDARD, WEIGHT, Others, check_rate
from dropscout.spaces.depth import CONSTANT, block_rates, split_depth
from dropscout.spaces.own_dropout import OwnDropout

_FEATURES_LAST = (nn.Embedding, nn.Linear, nn.RNNBase, nn.MultiheadAttention)
# Kept on the model, so that a copy of the model has its own record of what to undo.
_APPLIED = "_dropscout_applied"
_HOOKED = "_dropscout_hooked"


@dataclass
class _Changes:
    """It does not refer to its model: the cycle would keep the weights until a collection."""

    replaced: list[tuple[nn.Module | None, str, Any]] = field(default_factory=list)
    """None stands for the model itself."""
    hooks: list[tuple[nn.Module, RemovableHandle]] = field(default_factory=list)


class Applied:
    """An installed placement. `remove`, or leaving its `with` block, restores the model."""

    def __init__(self, model: nn.Module, changes: _Changes) -> None:
        self._model, self._changes = model, changes
        self._rates: Mapping[str, float] = {}
        self._holders: list[tuple[str, float, Slot | Dropper | WeightDropper]] = []
        """Each place's site and first rate, and what holds that rate."""

    def set_rates(self, rates: Mapping[str, float]) -> None:
        """Changes the rates of the sites that have dropout, cheaply enough for every step."""
        for site, first, holder in self._holders:
            rate = rates.get(site, 0.0) * (first / self._rates[site])
            if isinstance(holder, Slot):
                holder.set_rate(rate)
            else:
                holder.rate = rate

    def remove(self) -> None:
        if self._changes.hooks:
            forget_compiled_graphs()
        self.discard()

    def discard(self) -> None:
        """`remove`, for a model that is never compiled."""
        for module, attribute, value in reversed(self._changes.replaced):
            setattr(self._model if module is None else module, attribute, value)
        for module, hook in self._changes.hooks:
            hook.remove()
            vars(module).pop(_HOOKED, None)
        self._changes.replaced, self._changes.hooks, self._holders = [], [], []
        if vars(self._model).get(_APPLIED) is self._changes:
            delattr(self._model, _APPLIED)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.remove()

    def _set(self, module: nn.Module, attribute: str, value: object) -> None:
        owner = None if module is self._model else module
        self._changes.replaced.append((owner, attribute, getattr(module, attribute)))
        setattr(module, attribute, value)

    def _hook(self, module: nn.Module, hook: RemovableHandle) -> None:
        self._changes.hooks.append((module, hook))
        vars(module)[_HOOKED] = True

    def _install(self, cleared: Iterable[Slot], droppers: Mapping[Slot, Dropper]) -> None:
        for slot in cleared:
            if slot.attribute:
                self._set(slot.module, slot.attribute, slot.holding(0.0))
        for slot, dropper in droppers.items():
            module = slot.module
            holder: Slot | Dropper | WeightDropper = slot
            if slot.matrix:
                holder = weights = WeightDropper(slot.matrix, dropper.rate)
                self._hook(module, module.register_forward_pre_hook(weights.before))
                self._hook(module, module.register_forward_hook(weights.after, always_call=True))
            elif slot.attribute and (dropper.kind == STANDARD or slot.drops_paths):
                self._set(module, slot.attribute, slot.holding(dropper.rate))
                # In place, it would overwrite what the activation before it keeps for its gradient.
                if slot.is_module and getattr(module, "inplace", False):
                    self._set(module, "inplace", False)
            else:
                holder = dropper
                self._hook(module, module.register_forward_hook(dropper))
            self._holders.append((dropper.site, dropper.rate, holder))
        vars(self._model)[_APPLIED] = self._changes


def apply(
    model: nn.Module,
    dropout: Mapping[str, float],
    kinds: Mapping[str, str] | None = None,
    *,
    others: Others = "off",
) -> Applied:
    """Make `dropout` the model's only dropout, in place. It replaces any earlier placement.

    Args:
        model: Any PyTorch model.
        dropout: Site -> probability of dropping, in [0, 1). A site is a module path or a pattern.
        kinds: Site -> `standard` (the default), `locked`, `channel`, `word`, `path`, `weight` or
            `alpha`. `rising` or `falling`, alone or after a kind, spreads a rate over blocks.
        others: The model's own dropout is `off` wherever no rate is given, unless this is `keep`.
            Its stochastic depth stays unless it is named.

    Returns:
        A handle. Its `remove`, or the end of its `with` block, restores the model.

    Raises:
        InputError: A site, rate or kind is not valid. The model is then unchanged.

    Example:
        >>> import dropscout
        >>> from torch import nn
        >>> model = nn.Sequential(nn.Linear(4, 32), nn.ReLU(), nn.Dropout(0.1), nn.Linear(32, 2))
        >>> with dropscout.apply(model, {"2": 0.3}):
        ...     model[2].p
        0.3
        >>> model[2].p
        0.1
    """
    applied = install(unwrap(model), dropout, kinds or {}, others)
    for module, _ in applied._changes.hooks:
        if isinstance(module, nn.SELU) and not kinds:
            warnings.warn(
                'Standard dropout undoes the normalisation of SELU: use the kind "alpha".',
                stacklevel=2,
            )
            break
    if applied._changes.hooks:
        forget_compiled_graphs()
    return applied


def install(
    model: nn.Module, dropout: Mapping[str, float], kinds: Mapping[str, str], others: Others
) -> Applied:
    if others not in get_args(Others):
        raise InputError(unknown_name("value of others", others, get_args(Others)))
    slots = slots_of(model)
    droppers = _droppers(model, slots, dropout, kinds)
    remove_placement(model)
    applied = Applied(model, _Changes())
    applied._rates = dict(dropout)
    named = [slot for site in dropout for slot in resolve(str(site), slots)]
    applied._install([*named, *(s for s in slots.values() if not _stays(s, others))], droppers)
    return applied


def own_dropout(
    model: nn.Module,
    sites: Iterable[str],
    kinds: Mapping[str, str] | None = None,
    others: Others = "keep",
) -> OwnDropout:
    """What a study of `sites` replaces and keeps, in a model that has no placement yet."""
    slots = slots_of(unwrap(model))
    named = {site: resolve(site, slots) for site in sites}
    covered = {slot for members in named.values() for slot in members}
    staying = {slot for slot in slots.values() if slot.rate and _stays(slot, others)}
    sloped = [site for site, kind in (kinds or {}).items() if split_depth(kind)[1] != CONSTANT]
    return OwnDropout(
        replaced=[site for site, members in named.items() if not staying.isdisjoint(members)],
        kept={path: s.rate for path, s in slots.items() if s in staying and s not in covered},
        labels=label_sites(named, slots),
        blocks={site: [slot.path for slot in resolve(site, slots)] for site in sloped},
    )


def has_dropout_hook(module: nn.Module) -> bool:
    return _HOOKED in vars(module)


def remove_placement(model: nn.Module) -> None:
    for module in model.modules():
        if _APPLIED in vars(module):
            Applied(module, vars(module)[_APPLIED]).remove()


def forget_compiled_graphs() -> None:
    """torch.compile does not guard on hooks: it would reuse the graph of another placement."""
    if "torch._dynamo" in sys.modules:
        torch.compiler.reset()


def layout_module(model: nn.Module, slot: Slot) -> nn.Module | None:
    """The nearest module that says whether its sequences are batch first."""
    parts = slot.path.split(".")
    for depth in range(len(parts), -1, -1):
        for module in model.get_submodule(".".join(parts[:depth])).modules():
            if isinstance(module, nn.RNNBase | nn.MultiheadAttention):
                return module
    return None


def _droppers(
    model: nn.Module,
    slots: dict[str, Slot],
    dropout: Mapping[str, float],
    kinds: Mapping[str, str],
) -> dict[Slot, Dropper]:
    """Checks everything, so that a refused placement leaves the model as it was."""
    if not isinstance(dropout, Mapping):
        raise InputError(f"a placement maps each site to a rate; got {type(dropout).__name__}")
    for site, kind in kinds.items():
        if site not in dropout:
            raise InputError(unknown_name("site in kinds", site, dropout))
        if split_depth(kind)[0] not in KINDS:
            raise InputError(unknown_name("kind of dropout", split_depth(kind)[0], KINDS))
    convolutional = any(isinstance(module, CONVOLUTIONS) for module in model.modules())
    droppers: dict[Slot, Dropper] = {}
    for site, rate in dropout.items():
        members = resolve(str(site), slots)
        check_rate(f"site {site!r}", rate)
        asked, depth = split_depth(kinds.get(site, STANDARD))
        rates = block_rates([slot.path for slot in members], float(rate), depth)
        for member in (slot for slot in members if rates[slot.path] > 0):
            kind = _kind_at(member, site, asked)
            shaped = member.is_module and kind not in (STANDARD, WEIGHT)
            batch_first = getattr(shaped and layout_module(model, member), "batch_first", True)
            channels_first = convolutional and not isinstance(member.module, _FEATURES_LAST)
            dropper = Dropper(site, rates[member.path], kind, batch_first, channels_first)
            for slot in _weights(member, site) if kind == WEIGHT else [member]:
                if slot in droppers:
                    other = droppers[slot].site
                    raise InputError(f"sites {other!r} and {site!r} overlap: {slot.path}")
                droppers[slot] = dropper
    return droppers


def _kind_at(slot: Slot, site: str, kind: str) -> str:
    """Where only one kind can act, `standard` stands for it."""
    if isinstance(slot.module, nn.ModuleList | nn.ModuleDict) and not slot.attribute:
        raise InputError(f"site {site!r} is a container, never called: try '{slot.path}.*'")
    if slot.drops_paths:
        only, what = PATH, "stochastic depth"
    elif slot.matrix:
        only, what = WEIGHT, "a weight matrix"
    elif not slot.is_module:
        only, what = STANDARD, "a rate inside a layer"
    else:
        return kind
    if kind not in (STANDARD, only):
        raise InputError(f"site {site!r} is {what} and cannot be {kind!r}")
    return only


def _weights(slot: Slot, site: str) -> Sequence[Slot]:
    names = [slot.matrix] if slot.matrix else matrices(slot.module)
    if not names:
        raise InputError(
            f"site {site!r} cannot be 'weight': {type(slot.module).__name__} has no weight matrix"
        )
    return [replace(slot, matrix=name) for name in names]


def _stays(slot: Slot, others: Others) -> bool:
    """Whether the model's own rate is left alone if no site names it."""
    return others == "keep" or slot.drops_paths
