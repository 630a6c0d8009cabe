"""Four small models with generated data, and the plain loop that their owner would write.

python benchmarks/user_models.py MODEL --rate 0.1 --seed 0 --epochs 2 --examples 4000
"""

import argparse
from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import nn

WORDS, CLASSES = 5000, 3


def mlp():
    return nn.Sequential(
        *(nn.Linear(24, 48), nn.ReLU(), nn.Dropout(0.1)),
        *(nn.Linear(48, 48), nn.ReLU(), nn.Dropout(0.1)),
        nn.Linear(48, CLASSES),
    )


def cnn():
    layers = []
    for before, after in (3, 16), (16, 32), (32, 64):
        layers += nn.Conv2d(before, after, 3, padding=1), nn.BatchNorm2d(after), nn.ReLU()
        layers += nn.MaxPool2d(2), nn.Dropout(0.1)
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(64 * 4 * 4, CLASSES))


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.before = nn.Embedding(WORDS, 64), nn.Dropout(0.1)
        self.lstm = nn.LSTM(64, 128, batch_first=True, bidirectional=True)
        self.after, self.head = nn.Dropout(0.1), nn.Linear(256, CLASSES)

    def forward(self, tokens):
        return self.head(self.after(self.lstm(self.before(self.words(tokens)))[0].amax(1)))


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.places = nn.Embedding(WORDS, 64), nn.Parameter(torch.zeros(32, 64))
        layers = (nn.TransformerEncoderLayer(64, 4, 256, batch_first=True) for _ in range(2))
        self.layers, self.head = nn.Sequential(*layers), nn.Linear(64, CLASSES)

    def forward(self, tokens):
        return self.head(self.layers(self.words(tokens) + self.places).mean(1))


def rows(labels):
    return torch.randn(len(labels), 24) + F.one_hot(labels, 24)


def images(labels):
    return torch.randn(len(labels), 3, 32, 32) + 0.03 * F.one_hot(labels)[..., None, None]


def texts(labels):
    tokens = torch.randint(WORDS, (len(labels), 32))
    return torch.where(torch.rand(tokens.shape) < 0.05, labels[:, None], tokens)


class Case(NamedTuple):
    title: str
    model: Callable[[], nn.Module]
    inputs: Callable[[torch.Tensor], torch.Tensor]
    sites: tuple[str, ...]


CASES = {
    "mlp": Case("MLP", mlp, rows, ("2", "5")),
    "cnn": Case("CNN", cnn, images, ("4", "9", "14")),
    "lstm": Case("LSTM", Recurrent, texts, ("before", "after")),
    "transformer": Case(
        "transformer", Transformer, texts, ("layers.0.dropout", "layers.1.dropout")
    ),
}
BATCH, EVALUATION_BATCH = 32, 256


def splits(name, examples):
    """(inputs, labels) for training, and a quarter as many for validation."""
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(0)
        labels = torch.randint(CLASSES, (examples + examples // 4,))
        inputs = CASES[name].inputs(labels)
    return {
        "train": (inputs[:examples], labels[:examples]),
        "validation": (inputs[examples:], labels[examples:]),
    }


def with_rates(name, rates):
    model = CASES[name].model()
    for site in CASES[name].sites:
        model.get_submodule(site).p = rates.get(site, 0.0)
    return model


def epochs_of(model, data, **adam):
    """Yields the validation accuracy after each epoch, without end."""
    optimizer = torch.optim.Adam(model.parameters(), **adam)
    (inputs, labels), (held_out, answers) = data["train"], data["validation"]
    while True:
        model.train()
        for batch in torch.randperm(len(labels), device=labels.device).split(BATCH):
            optimizer.zero_grad()
            F.cross_entropy(model(inputs[batch]), labels[batch]).backward()
            optimizer.step()
        model.eval()
        with torch.no_grad():
            logits = torch.cat([model(part) for part in held_out.split(EVALUATION_BATCH)])
        yield (logits.argmax(1) == answers).float().mean().item()


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("model", choices=CASES)
    parser.add_argument("--rate", type=float, default=0.1)
    for option, default in ("--seed", 0), ("--epochs", 2), ("--examples", 4000):
        parser.add_argument(option, type=int, default=default)
    options = parser.parse_args()
    torch.manual_seed(options.seed)
    model = with_rates(options.model, dict.fromkeys(CASES[options.model].sites, options.rate))
    accuracies = epochs_of(model, splits(options.model, options.examples))
    for _ in range(options.epochs):
        print(f"val_accuracy: {next(accuracies):.4f}")


if __name__ == "__main__":
    main()
