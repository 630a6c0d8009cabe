"""An ordinary training script: before.py as it was, after.py with a dropout study added."""

import torch
from sklearn.datasets import load_digits
from torch import nn

import dropscout

digits = load_digits()
images, labels = torch.tensor(digits.data / 16).float(), torch.tensor(digits.target)


def make_model():
    layers = [nn.Linear(64, 256), nn.ReLU(), nn.Linear(256, 256), nn.ReLU(), nn.Dropout(0.5)]
    return nn.Sequential(*layers, nn.Linear(256, 10))


def train(trial):
    model = trial.apply(make_model())
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)
    for epoch in range(20):
        model.train()
        for batch in torch.randperm(500).split(50):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images[batch]), labels[batch]).backward()
            optimizer.step()
        model.eval()
        with torch.no_grad():
            accuracy = (model(images[500:]).argmax(1) == labels[500:]).float().mean().item()
        trial.report(epoch, validation=accuracy)
    return accuracy


sites = dropscout.find_sites(make_model(), images[:4])
study = dropscout.Study(model={"objective": train, "metric": "accuracy"}, dropout={"sites": sites})

if __name__ == "__main__":
    dropscout.run(study, out="runs/own_loop")
