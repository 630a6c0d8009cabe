"""DropConnect: dropping the entries of a layer's weight matrix."""

from dataclasses import dataclass

from torch import nn
from torch.nn import functional as F

RECURRENT = (nn.RNNBase, nn.RNNCellBase)


def matrices(module: nn.Module) -> list[str]:
    """The parameters that `weight` drops. Of a recurrent layer, those from state to state."""
    stem = "weight_hh" if isinstance(module, RECURRENT) else "weight"
    return [
        name
        for name, weight in module.named_parameters(recurse=False)
        if stem in name and (nn.parameter.is_lazy(weight) or weight.ndim > 1)
    ]


@dataclass(eq=False)
class WeightDropper:
    """Two hooks, between which a dropped copy hides the parameter.

    The parameter itself is not replaced, so optimizers and `state_dict` keys stay as they are.
    """

    matrix: str
    rate: float

    def before(self, module: nn.Module, inputs: object) -> None:
        if module.training:
            module.__dict__[self.matrix] = F.dropout(module._parameters[self.matrix], self.rate)  # type: ignore[arg-type]

    def after(self, module: nn.Module, inputs: object, output: object) -> None:
        module.__dict__.pop(self.matrix, None)
