"""Whether a loop that is not ours changes its model's weights, and then evaluates it."""

import torch
from torch import Tensor, nn

from dropscout.spaces.guards import NO_LEARNING, TRAINING_SCORE, Mistakes

FEW_PASSES = 3
MOST_MODULES = 20
_TABLES = (nn.Embedding, nn.EmbeddingBag)


class Learning:
    def __init__(self) -> None:
        self._modules: dict[nn.Module, list[tuple[Tensor, Tensor]]] = {}
        """Until one changes, the weights of each module in training, with their first sums."""
        self._has_changed = False
        self._name = ""
        self._passes = self._pending = self._updates = 0
        self._was_evaluated = False
        self._must_be_called = False
        """Tables of embeddings can be scored from their weights alone."""

    def passed(self, module: nn.Module, *, trains: bool) -> None:
        self._pending += 1
        self._was_evaluated |= not trains
        self._passes += trains
        if not trains or self._has_changed or module in self._modules:
            return
        self._name = self._name or type(module).__name__
        layers = (part for part in module.modules() if list(part.parameters(recurse=False)))
        self._must_be_called |= not all(isinstance(layer, _TABLES) for layer in layers)
        # `functional_call` puts plain tensors in their place, and updates those by replacing them.
        weights = [w for w in module.parameters() if isinstance(w, nn.Parameter)]
        self._modules[module] = [(w, weight_sum(w)) for w in weights if w.requires_grad]
        if len(self._modules) > MOST_MODULES:
            self._modules, self._has_changed = {}, True

    def updated(self) -> None:
        self._updates += 1
        self._pending = 0

    def scored(self) -> None:
        self._was_evaluated |= self._pending > 0
        weights = [pair for pairs in self._modules.values() for pair in pairs]
        if not all(torch.equal(weight_sum(weight), first) for weight, first in weights):
            self._modules, self._has_changed = {}, True

    def mistakes(self, *, scores_vary: bool) -> Mistakes:
        self.scored()
        if self._passes < FEW_PASSES:
            return {}
        if any(self._modules.values()) and not scores_vary:
            return {
                NO_LEARNING: f"Training changes no weight of {self._name}. Call "
                "optimizer.zero_grad(), loss.backward() and optimizer.step() in this order, on an "
                "optimizer made from this model's parameters."
            }
        if self._updates and self._must_be_called and not self._was_evaluated:
            return {
                TRAINING_SCORE: f"{self._name} ran only in training steps, so the result is a "
                "training score. That always favours less dropout: call model.eval(), and return "
                "a score on data that is held out."
            }
        return {}


def weight_sum(weight: Tensor) -> Tensor:
    """On the CPU, since the model may be moved."""
    return weight.detach().sum(dtype=torch.float32).cpu()
