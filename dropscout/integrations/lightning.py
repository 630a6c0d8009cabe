"""A study of a Lightning script."""

import os
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from dropscout.errors import InputError
from dropscout.integrations.tracker import Tracker
from dropscout.training.result import Result, finite
from dropscout.training.trial import Trial

__all__ = ["Callback"]


def _packages() -> list[Any]:
    """Lightning comes under two names, and each takes only callbacks of its own class."""
    names = ("lightning.pytorch", "pytorch_lightning")
    found = [name for name in names if name in sys.modules]
    found = found or [name for name in names if find_spec(name.partition(".")[0])]
    return [import_module(name) for name in found or names[:1]]


_PACKAGES = _packages()
_Base: Any = type("_Base", tuple(package.Callback for package in _PACKAGES), {})
_CHECKPOINTS = tuple(package.callbacks.ModelCheckpoint for package in _PACKAGES)
_FILE_LOGGERS = tuple(
    getattr(package.loggers, name)
    for package in _PACKAGES
    for name in ("CSVLogger", "TensorBoardLogger")
)


class Callback(_Base):  # type: ignore[misc]
    """Makes a Lightning `Trainer` train one trial.

    It installs the placement, reports `model.metric` after each validation, ends a training that
    is pruned, and sends logs and checkpoints to `trial.folder`.

    Example:
        def train(trial):
            L.seed_everything(trial.seed)
            callback = dropscout.integrations.lightning.Callback(trial)
            L.Trainer(max_epochs=10, callbacks=[callback]).fit(Classifier(), datamodule)
    """

    def __init__(self, trial: Trial) -> None:
        self._trial, self._tracker = trial, Tracker(trial)
        self._history: list[dict[str, float]] = []
        self._results: list[Result] = []
        self._shared_folders: set[Path] = set()
        """Where the script would have saved its checkpoints."""
        self._has_trained = False
        self._log: Any = None
        if self._tracker.scripts_seed is None:
            # Lightning reseeds from this variable, which the script's top level may have set.
            os.environ["PL_GLOBAL_SEED"] = str(self._tracker.seed)

    @property
    def log(self) -> Any:
        return self._log

    @log.setter
    def log(self, method: Any) -> None:
        # Loggers make their folders before any hook runs, but after a callback is lent this method.
        self._log = method
        if trainer := getattr(getattr(method, "__self__", None), "trainer", None):
            self._redirect(trainer)

    def setup(self, trainer: Any, pl_module: Any, stage: str) -> None:
        self._redirect(trainer)

    def on_fit_start(self, trainer: Any, pl_module: Any) -> None:
        start = Path(trainer.ckpt_path or "").resolve()
        if start.stem.startswith("last") and start.parent in self._shared_folders:
            advice = "ModelCheckpoint(trial.folder, save_last=True)"
            self._tracker.refuse_shared_checkpoint(start, advice)
        # Not in `setup`, after which a module may still build its layers.
        self._trial.apply(pl_module)
        self._results += map(self._tracker.evaluated, self._history[len(self._results) :])

    def on_train_start(self, trainer: Any, pl_module: Any) -> None:
        self._has_trained = True

    def on_validation_end(self, trainer: Any, pl_module: Any) -> None:
        # A later `validate` counts only where fitting had none: it may be given other data.
        is_first = self._has_trained and not self._history
        if not trainer.sanity_checking and (trainer.state.fn == "fit" or is_first):
            self._results.append(self._tracker.evaluated(trainer.callback_metrics))
            values = {name: finite(value) for name, value in trainer.callback_metrics.items()}
            self._history.append({name: v for name, v in values.items() if v is not None})

    def on_fit_end(self, trainer: Any, pl_module: Any) -> None:
        """A script that keeps its best checkpoint is scored by that one."""
        for saver in trainer.checkpoint_callbacks:
            if (best := finite(getattr(saver, "best_model_score", None))) is not None:
                for metrics, result in zip(self._history, self._results, strict=True):
                    if metrics.get(saver.monitor) == best:
                        return self._tracker.keep(result)
        return None

    def on_test_end(self, trainer: Any, pl_module: Any) -> None:
        self._tracker.tested(trainer.callback_metrics)

    def state_dict(self) -> dict[str, Any]:
        return {"history": list(self._history)}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        # Only this trial's own checkpoint resumes it; any other is a start for fine-tuning.
        self._history = self._history or state_dict["history"]

    @property
    def state_key(self) -> str:
        return f"dropscout trial {self._trial.number}, seed {self._tracker.seed}"

    def _redirect(self, trainer: Any) -> None:
        """Lightning has no public way to move a trainer's or a logger's folder."""
        if trainer.num_devices * trainer.num_nodes > 1:
            raise InputError(
                "Lightning would start the script again for each device. Give the Trainer "
                "devices=1, or study the script through model.command"
            )
        folder = self._trial.folder

        def is_outside(path: str | None) -> bool:
            return not (path and Path(path).resolve().is_relative_to(folder.resolve()))

        if is_outside(trainer.default_root_dir):
            trainer._default_root_dir = str(folder)
        for logger in trainer.loggers:
            if isinstance(logger, _FILE_LOGGERS) and is_outside(logger.save_dir):
                logger._root_dir = logger._save_dir = str(folder)
        for callback in trainer.callbacks:
            if isinstance(callback, _CHECKPOINTS) and is_outside(callback.dirpath):
                if callback.dirpath:
                    self._shared_folders.add(Path(callback.dirpath).resolve())
                callback.dirpath = str(folder / Path(callback.dirpath or "checkpoints").name)
