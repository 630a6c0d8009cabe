"""Noticing what would spoil a study in a loop that is not ours."""

import inspect
from collections.abc import Iterable
from typing import Self

import torch
from torch import nn

from dropscout.errors import InputError
from dropscout.models.sites.slots import Slot, resolve, slots_of, unwrap

_FIRST_USE = "_dropscout_first_use"


class _Witness:
    """A hook that leaves after its first call in training, so that it costs a step nothing."""

    def __init__(self, site: str, seen: set[str], module: nn.Module) -> None:
        self.site, self.seen = site, seen
        self.handle = module.register_forward_pre_hook(self)

    def __call__(self, module: nn.Module, inputs: object) -> None:
        if module.training:
            self.seen.add(self.site)
            if not torch.compiler.is_compiling():
                self.handle.remove()

    def __deepcopy__(self, memo: object) -> Self:
        return self


def watch(model: nn.Module, sites: Iterable[str], seen: set[str]) -> None:
    """Adds each site to `seen` once any of its modules has run in training mode."""
    model = unwrap(model)
    slots = slots_of(model)
    for site in sites:
        for slot in resolve(site, slots):
            # The model itself may be entered by a method other than `forward`.
            if (module := _user_of(slot, model)) is model:
                seen.add(site)
            else:
                _Witness(site, seen, module)


def check_fresh(model: nn.Module, trial: int) -> None:
    """Refuses a model that still has the weights which another trial left in it."""
    weights = (p for p in model.parameters() if p.requires_grad and not nn.parameter.is_lazy(p))
    checksum = repr([float(weight.detach().sum()) for weight in weights])
    first_trial, first_checksum = vars(model).setdefault(_FIRST_USE, (trial, checksum))
    if first_trial != trial and first_checksum != checksum:
        raise InputError(
            "trial.apply got a model that an earlier trial has trained: "
            "build the model inside the objective"
        )


def _user_of(slot: Slot, model: nn.Module) -> nn.Module:
    """Fused attention never calls its dropout module: it reads the module's `p`."""
    if slot.attribute != "p":
        return slot.module
    parent = model.get_submodule(slot.path.rpartition(".")[0])
    code = getattr(inspect.unwrap(parent.forward), "__code__", None)
    return parent if code and "p" in code.co_names else slot.module
