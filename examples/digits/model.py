"""A small CNN, which has no dropout of its own, on scikit-learn's 8x8 digits."""

import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.nn import functional as F
from torch.utils.data import TensorDataset, random_split


class Cnn(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(1, 16, 3, padding=1)
        self.conv2 = nn.Conv2d(16, 32, 3, stride=2, padding=1)
        self.hidden = nn.Linear(32 * 4 * 4, width)
        self.logits = nn.Linear(width, 10)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        features = F.relu(self.conv2(F.relu(self.conv1(images))))
        return self.logits(F.relu(self.hidden(features.flatten(1))))


def build(params: dict) -> nn.Module:
    return Cnn(params["width"])


def load() -> dict:
    digits = load_digits()
    images = torch.tensor(digits.images[:, None] / 16)
    splits = random_split(TensorDataset(images, torch.tensor(digits.target)), [300, 1000, 497])
    return dict(zip(["train", "validation", "test"], splits, strict=True))
