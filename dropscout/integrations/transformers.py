"""A study of a script that uses the Hugging Face Trainer."""

from pathlib import Path
from typing import Any
from weakref import ref

from transformers import TrainerCallback, set_seed

from dropscout.errors import InputError
from dropscout.integrations.tracker import Tracker
from dropscout.training.result import Result
from dropscout.training.trial import Trial

__all__ = ["Callback"]


class Callback(TrainerCallback):  # type: ignore[misc, unused-ignore]
    """Makes a Hugging Face `Trainer` train one trial.

    It passes the seed on, installs the placement, reports `model.metric` after each evaluation,
    ends a training that is pruned, and sends logs and checkpoints to `trial.folder`.

    Example:
        def train(trial):
            callback = dropscout.integrations.transformers.Callback(trial)
            Trainer(model_init=build, args=arguments, callbacks=[callback], ...).train()
    """

    def __init__(self, trial: Trial) -> None:
        self._trial, self._tracker = trial, Tracker(trial)
        self._first_model: ref[Any] | None = None
        self._by_step: dict[int, Result] = {}
        self._shared_folder: Path | None = None
        """Where the script would have saved its checkpoints."""
        self._is_training = self._has_trained = False

    def on_init_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._first_model = ref(kwargs["model"])
        self._redirect(args)
        # The Trainer has just seeded everything with `args.seed`, and will again for `model_init`.
        args.seed = self._tracker.seed
        if args.data_seed is not None:
            args.data_seed = args.seed
        set_seed(args.seed)

    def on_train_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        model = kwargs["model"]
        if self._first_model is None and args.seed != self._tracker.seed:
            raise InputError(
                "add_callback is too late to pass the seed on: give the callback to "
                "Trainer(callbacks=[...]), or set TrainingArguments(seed=trial.seed)"
            )
        if self._first_model and self._first_model() is model:
            self._tracker.weights_were_drawn_before()
        self._redirect(args)
        self._trial.apply(model)
        if state.global_step and not self._has_trained:
            self._resume(Path(args.output_dir), state)
        self._is_training = self._has_trained = True

    def on_evaluate(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._tracker.tested(kwargs["metrics"])
        # A later `evaluate` counts only where training had none: it may be given other data.
        if self._is_training or (self._has_trained and not self._by_step):
            self._evaluated(state.global_step, kwargs["metrics"])

    def on_predict(self, args: Any, state: Any, control: Any, *rest: Any, **kwargs: Any) -> None:
        self._tracker.tested(kwargs["metrics"])

    def on_train_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._is_training = False
        if args.load_best_model_at_end and state.best_global_step in self._by_step:
            self._tracker.keep(self._by_step[state.best_global_step])

    def _resume(self, folder: Path, state: Any) -> None:
        """A checkpoint from neither folder is a start for fine-tuning."""
        name = f"checkpoint-{state.global_step}"
        if (folder / name).is_dir():
            for logged in state.log_history:
                self._evaluated(logged.get("step", 0), logged)
        elif self._shared_folder and (self._shared_folder / name).is_dir():
            advice = "resume_from_checkpoint=get_last_checkpoint(trial.folder)"
            self._tracker.refuse_shared_checkpoint(self._shared_folder / name, advice)

    def _evaluated(self, step: int, metrics: dict[str, Any]) -> None:
        scores = {name: value for name, value in metrics.items() if name.startswith("eval_")}
        # With several evaluation sets, each has a call of its own, named as in `eval_dev_loss`.
        is_one_of_several = "eval_runtime" not in scores
        if scores and (self._tracker.has_metric(scores) or not is_one_of_several):
            self._by_step[step] = self._tracker.evaluated(scores)

    def _redirect(self, args: Any) -> None:
        folder = self._trial.folder
        for name, place in (("output_dir", folder), ("logging_dir", folder / "logs")):
            given = getattr(args, name, None)
            if given and not Path(given).resolve().is_relative_to(folder.resolve()):
                self._shared_folder = self._shared_folder or Path(given)
                setattr(args, name, str(place))
