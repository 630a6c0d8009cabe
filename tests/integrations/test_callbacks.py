"""The callbacks, under the real Lightning and the real Trainer."""

import math
import os
from pathlib import Path

import lightning as L
import pytest
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
from transformers import Trainer, TrainingArguments, set_seed
from transformers.trainer_utils import get_last_checkpoint

import dropscout
from dropscout.spaces.configuration import Configuration
from dropscout.training.objective import ObjectiveTrainer
from dropscout.training.protocol import Metric, Pack
from tests.bilstm_support import Recorder

INPUTS, LABELS = torch.arange(32.0).view(8, 4).sin(), torch.arange(8) % 2
ERRORS = [0.5, 0.25, 0.375, 0.75]
"""The metric after each epoch."""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", os.environ.copy())


def network():
    return nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 2))


class Module(L.LightningModule):
    def __init__(self, fails_at):
        super().__init__()
        self.net, self.fails_at = network(), fails_at

    def training_step(self, batch):
        assert self.current_epoch != self.fails_at
        self.log("error", 9.0)
        return nn.functional.cross_entropy(self.net(batch[0]), batch[1])

    def validation_step(self, batch):
        loss = nn.functional.cross_entropy(self.net(batch[0]), batch[1])
        self.log_dict({"valid/error": ERRORS[self.current_epoch], "valid/loss": loss})

    def test_step(self, batch):
        self.log("test/error", 0.125)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


def with_lightning(trial, keeps_best=False, fails_at=None, saves_in="out", seed=None, plain=False):
    if seed:
        L.seed_everything(seed)
    saver = ModelCheckpoint(saves_in or trial.folder, monitor="valid/error" if keeps_best else None)
    saver.save_last = True
    trainer = L.Trainer(
        max_epochs=4,
        logger=CSVLogger("logs"),
        callbacks=[saver] if plain else [saver, dropscout.integrations.lightning.Callback(trial)],
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    model, data = Module(fails_at), DataLoader(TensorDataset(INPUTS, LABELS), 8)
    trainer.fit(model, data, data, ckpt_path="last")
    return trainer.test(model, data, verbose=False)


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.net = network()

    def forward(self, inputs, labels):
        logits = self.net(inputs)
        return {"loss": nn.functional.cross_entropy(logits, labels), "logits": logits}


def with_trainer(trial, keeps_best=False, fails_at=None, saves_in="out", seed=None, plain=False):
    def compute_metrics(found):
        assert trainer.state.global_step - 1 != fails_at
        return {"error": ERRORS[trainer.state.global_step - 1] if trainer.is_in_train else 0.125}

    if seed:
        set_seed(seed)
    folder = Path(saves_in or trial.folder)
    last = get_last_checkpoint(folder) if folder.is_dir() else None
    best = {"metric_for_best_model": "error", "greater_is_better": False} if keeps_best else {}
    arguments = TrainingArguments(
        str(folder),
        num_train_epochs=4,
        learning_rate=0.1,
        eval_strategy="epoch",
        save_strategy="epoch",
        load_best_model_at_end=keeps_best,
        disable_tqdm=True,
        **best,
    )
    rows = [{"inputs": row, "labels": label} for row, label in zip(INPUTS, LABELS, strict=True)]
    trainer = Trainer(
        **({"model": Classifier()} if seed else {"model_init": Classifier}),
        args=arguments,
        train_dataset=rows,
        eval_dataset=rows,
        compute_metrics=compute_metrics,
        callbacks=[] if plain else [dropscout.integrations.transformers.Callback(trial)],
    )
    output = trainer.train(resume_from_checkpoint=last)
    trainer.predict(rows)
    return output


def trained(script, number=0, seed=1, rate=0.5, metric="error", prune=None, **options):
    trainer = ObjectiveTrainer(lambda t: script(t, **options), ["net.1"], Metric(metric, False))
    observer, folder = Recorder(prune), Path("trials", str(number)).absolute()
    trainer.train(
        Pack((Configuration({"net.1": rate} if rate else {}, {}),), seed, number, folder),
        "cpu",
        observer,
    )
    return observer.outcomes[0]


def curve(outcome):
    assert outcome.error is None
    return [point.validation for point in outcome.curve]


def mistakes(outcome):
    return outcome.as_run["evidence"]["mistakes"]


pytestmark = [
    pytest.mark.parametrize("script", [with_lightning, with_trainer]),
    pytest.mark.filterwarnings("ignore::UserWarning"),
]


def test_it_reports_and_leaves_files_only_in_the_trials_folder(script):
    outcome = trained(script)
    assert (curve(outcome), mistakes(outcome)) == (ERRORS, {})
    assert outcome.scores == {"validation": 0.75, "test": 0.125}
    files = [path for path in Path().rglob("*") if path.is_file()]
    assert {path.suffix for path in files} & {".ckpt", ".safetensors"}
    assert all(path.is_relative_to("trials/0") for path in files)


def test_the_seed_and_the_placement_alone_decide_the_training(script):
    options = [{}, {}, {"seed": 2}, {"rate": 0}]
    first, same, *others = (
        curve(trained(script, number, metric="loss", **each)) for number, each in enumerate(options)
    )
    assert first == same
    assert first not in others


def test_perplexity_comes_from_the_loss(script):
    outcome = trained(script, metric="perplexity")
    (loss,) = (value for name, value in outcome.metrics.items() if name.endswith("loss"))
    assert curve(outcome)[-1] == outcome.scores["validation"] == pytest.approx(math.exp(loss))


def test_pruning_ends_the_training(script):
    outcome = trained(script, prune={0: 2}, fails_at=2)
    assert (outcome.state, curve(outcome)) == ("pruned", ERRORS[:2])


def test_a_resumed_training_keeps_its_curve_and_its_best_checkpoint(script):
    options = {"keeps_best": True, "saves_in": None}
    assert trained(script, fails_at=3, **options).state == "failed"
    outcome = trained(script, fails_at=0, **options)
    assert (curve(outcome), mistakes(outcome)) == (ERRORS, {})
    assert (outcome.scores["validation"], outcome.best_step) == (0.25, 2)


def test_a_checkpoint_that_the_script_left_before_the_study_is_refused(script):
    script(None, plain=True)
    assert "Resume from the trial's own folder" in trained(script).failure.message


def test_a_misspelt_metric_lists_those_that_are_logged(script):
    failure = trained(script, metric="val_eror").failure
    assert failure.cause == "bad_input"
    assert "error" in failure.message.partition("valid:")[2]


def test_a_seed_of_the_scripts_own_is_not_hidden_from_the_guards(script):
    outcome = trained(lambda trial: script(trial, seed=42))
    assert "fixed_seed" in mistakes(outcome) or outcome.as_run["evidence"]["own_seed"] == 42


def test_a_callback_for_each_fold_says_how_to_return_folds(script):
    outcome = trained(lambda trial: [script(trial), script(trial)][0])
    assert '{"folds": scores}' in mistakes(outcome)["repeated_steps"]
