"""The whole network, with the original's initial weights and penalties."""

import math

from torch import Tensor, nn

from dropscout.models.diin.densenet import DenseNet
from dropscout.models.diin.encoder import Encoder
from dropscout.models.diin.features import Features
from dropscout.models.diin.inputs import Inputs
from dropscout.models.dropout import Masks
from dropscout.spaces.configuration import Params

INITIALIZERS = {
    "word_embedding": "pretrained where there is a vector, else N(0, 1); padding zero",
    "char_convolution.bias": "uniform within sqrt(3 / char_filters)",
    "other weights": "Glorot uniform",
    "other biases": "zero",
}


class Network(nn.Module):
    def __init__(self, features: Features, classes: int, params: Params, masks: Masks) -> None:
        super().__init__()
        self.features = features
        self.encoder = Encoder(sum(features.widths.values()), params, masks)
        self.densenet = DenseNet(self.encoder.width, classes, params, masks)
        for name, parameter in self.named_parameters():
            if name == "features.char_convolution.bias":
                bound = math.sqrt(3 / len(parameter))
                nn.init.uniform_(parameter, -bound, bound)
            elif name.endswith("bias"):
                nn.init.zeros_(parameter)
            elif name != "features.word_embedding.weight":
                nn.init.xavier_uniform_(parameter)

    def forward(self, pairs: Inputs) -> Tensor:
        logits: Tensor = self.densenet(*self.encoder(self.features(pairs), pairs.words > 0))
        return logits

    def penalised(self) -> list[nn.Parameter]:
        """The weights under L2: no bias, neither table, and not the character convolution."""
        parameters = (*self.encoder.parameters(), *self.densenet.parameters())
        return [parameter for parameter in parameters if parameter.dim() > 1]
