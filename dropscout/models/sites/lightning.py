"""Running a LightningModule's `training_step` without a trainer."""

import inspect
from collections.abc import Callable
from typing import Any
from unittest.mock import MagicMock


def detach_from_trainer(model: Any) -> Callable[[Any, object], object]:
    """Changes `model` so that it can log, and ask for its optimizers, with nothing happening."""
    trainer = MagicMock(current_epoch=0, global_step=0, max_epochs=1, max_steps=1)
    vars(model).update(
        _trainer=trainer,
        **dict.fromkeys(("log", "log_dict", "optimizers", "lr_schedulers"), trainer.nothing),
    )
    # `inspect.signature` would evaluate annotations, whose names need not exist.
    code = inspect.unwrap(model.training_step).__code__
    takes_index = code.co_argcount > 2 or bool(code.co_flags & inspect.CO_VARARGS)

    def training_step(model: Any, batch: object) -> object:
        losses: list[object] = []
        vars(model)["manual_backward"] = lambda loss, **_: losses.append(loss)
        returned = model.training_step(batch, *[0] * takes_index)
        # It keeps the tensors that it was called with.
        trainer.reset_mock()
        return returned, losses

    return training_step
