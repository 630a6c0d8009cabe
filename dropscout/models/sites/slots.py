"""The places in a model that a site's name can refer to, and the patterns that name them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from torch import jit, nn

from dropscout.errors import InputError, unknown_name
from dropscout.spaces.configuration import is_rate
from dropscout.spaces.patterns import matches

_RATE_NAME = re.compile(r"dropout|drop_?(rate|prob|p$)|p_?drop")
# Other regularisers, and probabilities of keeping, hide under similar names.
_NOT_A_RATE = re.compile(r"keep|path")


@dataclass(frozen=True)
class Slot:
    """A rate that the model holds in `attribute` or, without one, a module's output."""

    path: str = field(compare=False)
    module: nn.Module
    attribute: str | None = None

    @property
    def rate(self) -> float:
        return float(getattr(self.module, self.attribute)) if self.attribute else 0.0

    @property
    def is_module(self) -> bool:
        """False for a rate held as a plain attribute, which has no tensor to hook."""
        return self.attribute in (None, "p")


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
        is_dropout = any("Dropout" in kind.__name__ for kind in type(module).__mro__)
        if path:
            own = is_dropout and is_rate(vars(module).get("p"))
            slots[path] = Slot(path, module, "p" if own else None)
        for attribute in _rate_attributes(module):
            name = f"{path}.{attribute}".lstrip(".")
            slots[name] = Slot(name, module, attribute)
    return slots


def resolve(name: str, slots: dict[str, Slot]) -> list[Slot]:
    """The slots that a path or a pattern names."""
    found = matching(name, slots)
    if not found:
        if re.search(r"(^|\.)keep_?prob", name):
            raise InputError(f"{name!r} is not a site: a rate is the probability of dropping")
        paths = dict.fromkeys(re.sub(r"(?<=\.)\d+(?=\.)", "*", path) for path in slots)
        raise InputError(unknown_name("site", name, paths))
    return found


def matching(pattern: str, slots: dict[str, Slot]) -> list[Slot]:
    return list(dict.fromkeys(slots[path] for path in matches(pattern, slots)))


def _rate_attributes(module: nn.Module) -> Iterator[str]:
    # torch applies a recurrent layer's rate between its layers only.
    if isinstance(module, nn.RNNBase) and module.num_layers == 1:
        return
    for name, value in vars(module).items():
        if (
            is_rate(value)
            and _RATE_NAME.search(name)
            and not _NOT_A_RATE.search(name)
            and not re.search("DropPath|StochasticDepth", type(module).__name__)
        ):
            yield name
