"""The places in a model that a site's name can refer to, and the patterns that name them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from torch import jit, nn

from dropscout.errors import InputError, unknown_name
from dropscout.spaces.configuration import is_rate
from dropscout.spaces.patterns import matches

CONVOLUTIONS = (
    *(nn.Conv1d, nn.Conv2d, nn.Conv3d),
    *(nn.ConvTranspose1d, nn.ConvTranspose2d, nn.ConvTranspose3d),
)
_PATH_NAME = re.compile(r"drop_?path|stochastic_?depth", re.IGNORECASE)
_RATE_NAME = re.compile(rf"dropout|drop_?(rate|prob|p$)|p_?drop|{_PATH_NAME.pattern}")
# Probabilities of keeping hide under similar names.
_NOT_A_RATE = re.compile(r"keep|surviv")


@dataclass(frozen=True)
class Slot:
    """A rate that the model holds in `attribute`, a weight `matrix`, or else a module's output."""

    path: str = field(compare=False)
    module: nn.Module
    attribute: str | None = None
    index: int | None = None
    """Its position, if the attribute is a list of rates."""
    matrix: str | None = None

    @property
    def rate(self) -> float:
        if not self.attribute:
            return 0.0
        held = getattr(self.module, self.attribute)
        return float(held if self.index is None else held[self.index])

    @property
    def is_module(self) -> bool:
        """False for a matrix, or a rate held as a plain attribute: neither has an output."""
        return not self.matrix and (self.attribute in (None, "p") or _is_drop_path(self.module))

    @property
    def is_own(self) -> bool:
        """Whether the model has dropout here. At rate 0, PEFT and timm leave an `nn.Identity`."""
        if self.attribute:
            return True
        name = ".".join(self.path.split(".")[-2:])
        is_named = "drop" in name.lower() or _PATH_NAME.search(name) is not None
        return is_named and isinstance(self.module, nn.Identity)

    @property
    def drops_paths(self) -> bool:
        """Whether the model's own dropout here is stochastic depth."""
        name = self.attribute or self.path.rpartition(".")[2]
        return self.is_own and (_is_drop_path(self.module) or bool(_PATH_NAME.search(name)))

    @property
    def is_lora_dropout(self) -> bool:
        return self.is_own and "lora_dropout" in self.path

    def set_rate(self, rate: float) -> None:
        if self.attribute:
            setattr(self.module, self.attribute, self.holding(rate))

    def holding(self, rate: float) -> object:
        """The attribute's value with this rate. A list is copied, since others may share it."""
        if self.index is None:
            return rate
        held = getattr(self.module, str(self.attribute))
        return type(held)([*held[: self.index], rate, *held[self.index + 1 :]])


def is_attention(module: nn.Module) -> bool:
    return type(module).__name__.endswith(("Attention", "Attn"))


def unwrap(model: object) -> nn.Module:
    """The model inside compiled and parallel wrappers, whose paths have no wrapper's prefix."""
    if not isinstance(model, nn.Module):
        raise InputError(f"the model must be a torch.nn.Module, not {type(model).__name__}")
    if isinstance(model, jit.ScriptModule):
        raise InputError("a TorchScript model cannot be changed: pass the module it was made from")
    if isinstance(model, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return unwrap(model.module)
    compiled = dict(model.named_children()).get("_orig_mod")
    return model if compiled is None else unwrap(compiled)


def slots_of(model: nn.Module) -> dict[str, Slot]:
    """By path. A module registered under two paths gives equal slots."""
    slots = {}
    for path, module in model.named_modules(remove_duplicate=False):
        if isinstance(module, jit.ScriptModule):
            continue
        if path:
            slots[path] = Slot(path, module, _rate_of_module(module))
        for attribute, index in _rate_attributes(module):
            name = ".".join(
                str(part) for part in (path or None, attribute, index) if part is not None
            )
            slots[name] = Slot(name, module, attribute, index)
    return slots


def resolve(name: str, slots: dict[str, Slot]) -> list[Slot]:
    """The slots that a path or a pattern names."""
    found = matching(name, slots) or _matrices(name, slots)
    if not found:
        if re.search(r"(^|\.)keep_?prob", name):
            raise InputError(f"{name!r} is not a site: a rate is the probability of dropping")
        paths = dict.fromkeys(re.sub(r"(?<=\.)\d+(?=\.)", "*", path) for path in slots)
        raise InputError(unknown_name("site", name, paths))
    return found


def matching(pattern: str, slots: dict[str, Slot]) -> list[Slot]:
    return list(dict.fromkeys(slots[path] for path in matches(pattern, slots)))


def _matrices(pattern: str, slots: dict[str, Slot]) -> list[Slot]:
    """Only a name that ends in the word can mean them, so that `layer.*` does not."""
    if "weight" not in pattern.rpartition(".")[2]:
        return []
    by_path = {
        f"{path}.{name}": Slot(f"{path}.{name}", slot.module, matrix=name)
        for path, slot in slots.items()
        if slot.is_module
        for name, _ in slot.module.named_parameters(recurse=False)
    }
    return matching(pattern, by_path)


def _is_drop_path(module: nn.Module) -> bool:
    return bool(_PATH_NAME.search(type(module).__name__)) and not list(module.children())


def _rate_of_module(module: nn.Module) -> str | None:
    """The attribute, for a module that does nothing but drop."""
    rates = [name for name, value in vars(module).items() if is_rate(value)]
    if _is_drop_path(module):
        return next((name for name in rates if not _NOT_A_RATE.search(name)), None)
    is_dropout = any("Dropout" in kind.__name__ for kind in type(module).__mro__)
    return "p" if is_dropout and "p" in rates else None


def _rate_attributes(module: nn.Module) -> Iterator[tuple[str, int | None]]:
    # torch applies a recurrent layer's rate between its layers only.
    if _is_drop_path(module) or (isinstance(module, nn.RNNBase) and module.num_layers == 1):
        return
    for name, value in vars(module).items():
        if not _RATE_NAME.search(name) or _NOT_A_RATE.search(name):
            continue
        if is_rate(value):
            yield name, None
        # A list of whole numbers is rather of layers that have dropout.
        elif (
            type(value) in (list, tuple) and all(map(is_rate, value)) and float in map(type, value)
        ):
            yield from ((name, index) for index in range(len(value)))
