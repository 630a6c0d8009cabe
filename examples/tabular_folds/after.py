"""A network for a table in which one row in ten is positive, scored by ROC AUC over five folds."""

import torch
from sklearn.datasets import make_classification
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import StratifiedKFold
from torch import nn

EPOCHS = 15

rows, labels = make_classification(1000, 40, n_informative=8, weights=[0.9], random_state=0)
rows, labels = torch.tensor(rows).float(), torch.tensor(labels).float()


def make_model():
    return nn.Sequential(
        nn.BatchNorm1d(40), nn.Linear(40, 64), nn.ReLU(), nn.Linear(64, 1), nn.Flatten(0)
    )


def train(trial):
    aucs, precisions = [], []
    for fitted, held_out in StratifiedKFold(5, shuffle=True, random_state=0).split(rows, labels):
        model = trial.apply(make_model())
        optimizer = torch.optim.Adam(model.parameters(), lr=1e-2)
        loss = nn.BCEWithLogitsLoss(pos_weight=torch.tensor(9.0))
        for _ in range(EPOCHS):
            for batch in torch.tensor(fitted)[torch.randperm(len(fitted))].split(100):
                optimizer.zero_grad()
                loss(model(rows[batch]), labels[batch]).backward()
                optimizer.step()
        model.eval()
        with torch.no_grad():
            scores = model(rows[held_out])
        aucs.append(roc_auc_score(labels[held_out], scores))
        precisions.append(average_precision_score(labels[held_out], scores))
    return {"folds": aucs, "average_precision": sum(precisions) / 5}
