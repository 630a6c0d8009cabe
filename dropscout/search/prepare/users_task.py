"""A user's model in our loop, with the loss and the metric that the study asks for."""

from typing import TYPE_CHECKING

from dropscout.search.prepare.user_code import UserCode
from dropscout.spaces.configuration import Params
from dropscout.spaces.data_section import DataSection
from dropscout.spaces.direction import maximizes
from dropscout.spaces.guards import FIXED_SEED, refuse
from dropscout.spaces.sections import HUGGING_FACE_PREFIX
from dropscout.spaces.study import Study

if TYPE_CHECKING:
    from dropscout.models.factory import FactoryTask
    from dropscout.models.goal import Wishes
    from dropscout.models.huggingface import HuggingFaceTask


def users_task(
    study: Study, data: DataSection, code: UserCode, params: Params
) -> FactoryTask | HuggingFaceTask:
    if study.model.name:
        from dropscout.data.loading import load_pairs
        from dropscout.models.huggingface import HuggingFaceTask

        name, wishes = study.model.name.removeprefix(HUGGING_FACE_PREFIX), _wishes(study, code)
        return HuggingFaceTask(name, *load_pairs(data), params, wishes, study.model.lora_options)
    build = code.load("model.factory", study.model.factory)
    load = code.load("data.factory", data.factory)
    collate = None if data.collate is None else code.load("data.collate", data.collate)

    from dropscout.models.factory import FactoryTask

    task = FactoryTask(build, load, params, _wishes(study, code), collate, data.folds or 0)
    refuse(task.mistakes, [*study.search.allow, *([] if study.search.repeats else [FIXED_SEED])])
    return task


def _wishes(study: Study, code: UserCode) -> Wishes:
    from dropscout.models.goal import Wishes

    model, direction = study.model, study.search.direction
    loss = None if model.loss is None else code.load("model.loss", model.loss)
    if not model.has_metric_function:
        return Wishes(loss, model.metric)
    metric = code.load("model.metric", model.metric)
    name = getattr(metric, "__name__", type(metric).__name__)
    explicit = None if direction is None else direction == "maximize"
    maximize = maximizes(name, explicit, 'search.direction = "maximize" or "minimize"')
    if not name.isidentifier():
        name = "score" if maximize else "error"
    return Wishes(loss, metric, name, maximize)
