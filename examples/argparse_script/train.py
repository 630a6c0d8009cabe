"""A training script that knows nothing of dropscout: digits, a fifth of them wrongly labelled."""

import argparse

import torch
from sklearn.datasets import load_digits
from torch import nn

parser = argparse.ArgumentParser()
parser.add_argument("--epochs", type=int, default=30)
parser.add_argument("--lr", type=float, default=3e-3)
parser.add_argument("--p-input", type=float, default=0.0)
parser.add_argument("--p-hidden", type=float, default=0.0)
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()

digits = load_digits()
images, labels = torch.tensor(digits.data / 16).float(), torch.tensor(digits.target)
labels[:500:5] = torch.randint(10, (100,), generator=torch.Generator().manual_seed(0))

torch.manual_seed(args.seed)
hidden = [nn.Linear(64, 256), nn.ReLU(), nn.Linear(256, 256), nn.ReLU()]
model = nn.Sequential(
    nn.Dropout(args.p_input), *hidden, nn.Dropout(args.p_hidden), nn.Linear(256, 10)
)
optimizer = torch.optim.Adam(model.parameters(), lr=args.lr)


@torch.no_grad()
def accuracy(rows):
    return (model.eval()(images[rows]).argmax(1) == labels[rows]).float().mean().item()


for epoch in range(args.epochs):
    model.train()
    for batch in torch.randperm(500).split(50):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(images[batch]), labels[batch]).backward()
        optimizer.step()
    print(f"epoch {epoch} val_accuracy: {accuracy(slice(500, 1300)):.4f}")
print(f"test_accuracy: {accuracy(slice(1300, None)):.4f}")
