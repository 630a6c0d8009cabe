"""An MLP on scikit-learn's digits, with 30% of the training labels drawn at random.

    python train.py runs/noisy_labels/report.json

retrains both sides of each verdict on new seeds without dropscout, and scores them on the test set.
"""

import json
import sys
from pathlib import Path

import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.nn import functional as F

digits = load_digits()
images, labels = torch.tensor(digits.data / 16, dtype=torch.float32), torch.tensor(digits.target)
random = torch.Generator().manual_seed(0)
training, validation, test = torch.randperm(len(labels), generator=random).split([500, 900, 397])
corrupted = torch.rand(len(labels), generator=random) < 0.3
noisy_labels = torch.where(corrupted, torch.randint(10, labels.shape, generator=random), labels)


def train(params, seed):
    torch.manual_seed(seed)
    norm = nn.LayerNorm(128) if params["norm"] else nn.Identity()
    model = nn.Sequential(nn.Linear(64, 128), norm, nn.ReLU(), nn.Linear(128, 10))
    optimizer = torch.optim.Adam(
        model.parameters(), params["learning_rate"], weight_decay=params["weight_decay"]
    )
    for _ in range(40):
        for batch in training[torch.randperm(len(training))].split(100):
            outputs, smoothing = model(images[batch]), params["label_smoothing"]
            optimizer.zero_grad()
            F.cross_entropy(outputs, noisy_labels[batch], label_smoothing=smoothing).backward()
            optimizer.step()
    return (model.eval()(images).argmax(1) == labels).float()


def objective(trial):
    right = train(trial.params, trial.seed)[validation]
    return {"validation": right.mean(), "examples": right}


if __name__ == "__main__":
    for verdict in json.loads(Path(sys.argv[1]).read_text())["verdicts"]:
        sides = verdict["with_it"]["params"], verdict["without"]["params"]
        on, off = (torch.stack([train(p, seed) for seed in range(100, 120)]) for p in sides)
        gains = 100 * (on - off)[:, test].mean(1)
        error = gains.std() / len(gains) ** 0.5
        print(f"{verdict['factor']}: {verdict['verdict']}; {gains.mean():+.2f} (se {error:.2f})")
