"""A Lightning script: a small convolutional network on scikit-learn's digits."""

import lightning as L
import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import dropscout

EPOCHS = 15

digits = load_digits()
images, labels = torch.tensor(digits.images / 16).float()[:, None], torch.tensor(digits.target)


def loader(rows, **options):
    return DataLoader(TensorDataset(images[rows], labels[rows]), **options)


class Classifier(L.LightningModule):
    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(nn.Conv2d(1, 8, 3), nn.ReLU(), nn.Flatten())
        self.head = nn.Sequential(nn.Linear(288, 128), nn.ReLU(), nn.Linear(128, 10))

    def loss(self, batch):
        return nn.functional.cross_entropy(self.head(self.features(batch[0])), batch[1])

    def training_step(self, batch):
        return self.loss(batch)

    def validation_step(self, batch):
        self.log("val_loss", self.loss(batch))

    def test_step(self, batch):
        self.log("test_loss", self.loss(batch))

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=1e-2)


def train(trial):
    L.seed_everything(trial.seed)
    model = Classifier()
    trainer = L.Trainer(
        max_epochs=EPOCHS,
        enable_progress_bar=False,
        callbacks=[dropscout.integrations.lightning.Callback(trial)],
    )
    training = loader(slice(300), batch_size=30, shuffle=True)
    trainer.fit(model, training, loader(slice(300, 1300), batch_size=1000))
    trainer.test(model, loader(slice(1300, None), batch_size=500))
