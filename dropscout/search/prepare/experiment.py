"""A study made ready to train: its data loaded, its model built and its space resolved."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from dropscout.data.summary import DataSummary
from dropscout.errors import InputError
from dropscout.integrations.command import Program
from dropscout.search.prepare.code import Code, record_program
from dropscout.search.prepare.command import (
    check_names,
    check_program,
    command_notices,
    shares_files,
)
from dropscout.search.prepare.user_code import Function, UserCode, end_loading
from dropscout.search.prepare.users_task import users_task
from dropscout.spaces.built_in import BUILT_IN
from dropscout.spaces.catalogue import Catalogue, ModelSpec, Site
from dropscout.spaces.command import Command
from dropscout.spaces.configuration import KINDS, Params
from dropscout.spaces.data_section import DataSection
from dropscout.spaces.direction import maximizes
from dropscout.spaces.guards import refuse
from dropscout.spaces.kinds import kinds_for_all
from dropscout.spaces.own_dropout import OwnDropout, kept_notice
from dropscout.spaces.placements import kept_rates, named_sites
from dropscout.spaces.space import Space, combinations, probe_params, resolve_params, resolve_space
from dropscout.spaces.study import Study
from dropscout.spaces.user_models import FACTORY, HUGGINGFACE, LORA
from dropscout.training.protocol import Metric, Regime, Trainer

if TYPE_CHECKING:
    from dropscout.models.task import Task


@dataclass(frozen=True)
class Experiment:
    study: Study
    space: Space
    sites: Sequence[Site]
    """All that the model offers."""
    trainer: Trainer
    data: DataSummary | None
    model: Mapping[str, Any]
    """The trainer's description of the first configuration."""
    code_folder: Path | None
    functions: Mapping[str, Function]
    """The user's, by key of the study file."""
    program: Code | None = None
    """The record of `model.command`, and of the files that it runs."""
    one_at_a_time: bool = False
    """Whether trainings at the same time could overwrite each other's files."""


@dataclass(frozen=True)
class _Parts:
    trainer: Trainer
    sites: Sequence[Site]
    data: DataSummary | None = None
    notices: Sequence[str] = ()


def prepare(study: Study, on_corpus: Callable[[], object] = lambda: None) -> Experiment:
    """Finds the mistakes that need no data first, since loading data may take minutes.

    `on_corpus` is called once a built-in model's data has loaded, before torch is imported.
    """
    end_loading()
    catalogue = _catalogue(study)
    params = resolve_params(study, catalogue)
    probes = probe_params(params, catalogue.defaults)
    if isinstance(catalogue, ModelSpec):
        resolve_space(study, catalogue, catalogue.sites)
        for keys in catalogue.dependent_keys:
            for values in combinations({key: params[key] for key in keys if key in params}):
                catalogue.check({**probes[0], **values})

    code = UserCode()
    if study.data:
        parts = _our_loop(study, study.data, catalogue, code, probes, on_corpus)
    else:
        parts = _users_loop(study, code)
    metric = parts.trainer.metric
    if study.search.direction not in (None, "maximize" if metric.maximize else "minimize"):
        raise InputError(f"search.direction: this model's metric is {metric.name}; remove the key")
    space = resolve_space(study, catalogue, parts.sites)
    first, greatest = space.extremes()
    model = dict(parts.trainer.describe(first.params))
    if greatest != first:
        # It refuses a training size that the data cannot fill.
        parts.trainer.describe(greatest.params)
    model["notices"] = list(dict.fromkeys([*model.get("notices", ()), *parts.notices]))
    experiment = Experiment(
        study=study,
        space=space,
        sites=parts.sites,
        trainer=parts.trainer,
        data=parts.data,
        model=model,
        code_folder=code.folder(),
        functions=code.functions,
    )
    command = study.model.command_line
    return _with_command(experiment, command) if command else experiment


def _catalogue(study: Study) -> Catalogue:
    if study.model.name:
        return BUILT_IN.get(study.model.name, HUGGINGFACE if study.model.lora is None else LORA)
    return FACTORY if study.model.factory else Catalogue({})


def _users_loop(study: Study, code: UserCode) -> _Parts:
    from dropscout.training.objective import ObjectiveTrainer

    model, command = study.model, study.model.command_line
    found = {site.name: site for site in study.dropout.sites or () if isinstance(site, Site)}
    names = named_sites(study.dropout, listed_only=study.dropout.sites is not None)
    if command and not names:
        names = command.sites
    if not names and study.dropout.model_fields_set & {"rates", "design", "kinds", "per_site"}:
        raise InputError(
            "model.command: pass each site's rate to the program, as in {dropout.hidden}"
            if command
            else "dropout.sites: name the sites that the objective can put dropout at"
        )
    if study.training.patience:
        raise InputError("training.patience: your own loop decides itself when to stop")
    if study.training.precision != "float32":
        raise InputError("training.precision: your own loop sets its precision itself")
    sites = [found.get(name, Site(name, kinds=KINDS)) for name in names]
    metric, notices = _objectives_metric(study)
    if command:
        directory = Path(model.directory or ".")
        check_program(command, directory)
        gpus = max(1, int(study.resources.gpus_per_trial or 1))
        function: Function = Program(command, directory, gpus)
    else:
        function = code.load("model.objective", model.objective)
        _check_takes_trial(function)
    reserve_seed = study.search.seed if study.search.confirm_seeds else None
    trainer = ObjectiveTrainer(
        function, sites, metric, study.epochs, study.dropout.others, model.select, reserve_seed
    )
    return _Parts(trainer, sites, notices=notices)


def _check_takes_trial(function: Function) -> None:
    try:
        inspect.signature(function, follow_wrapped=False, annotation_format=Format.STRING).bind(
            "trial"
        )
    except TypeError:
        name = getattr(function, "__name__", "train")
        raise InputError(
            f"model.objective: it is called with the trial alone, so write `def {name}(trial):`"
        ) from None


def _with_command(experiment: Experiment, command: Command) -> Experiment:
    check_names(command, experiment.study, experiment.space)
    directory = Path(experiment.study.model.directory or ".")
    program = record_program(command, directory)
    shares = shares_files(command, program)
    notices = command_notices(command, experiment.trainer.metric.name, shares)
    selection = f"the {experiment.study.model.select or 'last'} value that the command prints"
    return replace(
        experiment,
        model={**experiment.model, "selection": selection, "notices": notices},
        code_folder=directory,
        program=program,
        one_at_a_time=shares,
    )


def _objectives_metric(study: Study) -> tuple[Metric, list[str]]:
    name, direction = study.model.metric_name, study.search.direction
    explicit = None if direction is None else direction == "maximize"
    if name:
        options = 'search.direction = "maximize" or "minimize"'
        return Metric(name, maximizes(name, explicit, options)), []
    if explicit is not None:
        return Metric("score" if explicit else "loss", explicit), []
    return Metric("score", maximize=True), [
        "The objective's result is maximized, since model.metric does not name it. "
        'For a loss, set model.metric = "loss" or search.direction = "minimize".'
    ]


def _our_loop(
    study: Study,
    data: DataSection,
    catalogue: Catalogue,
    code: UserCode,
    probes: Sequence[Params],
    on_corpus: Callable[[], object],
) -> _Parts:
    notices: list[str] = []
    own = None
    if isinstance(catalogue, ModelSpec):
        task, summary = _built_in_task(catalogue, data, study.model.metric_name, on_corpus)
        sites: Sequence[Site] = catalogue.sites
        kept: Mapping[str, float] = kept_rates(study.dropout, sites)
        replaced = [site.name for site in sites if site.rate and site.name not in kept]
        if study.dropout.others == "keep" and (kept or replaced):
            own = OwnDropout(replaced, kept)
    else:
        users = users_task(study, data, code, probes[0])
        names, others = named_sites(study.dropout) or None, study.dropout.others
        survey = users.survey(probes, names, others, kinds_for_all(study.dropout))
        refuse(survey.mistakes, study.search.allow)
        task, summary, sites, notices = users, users.summary, survey.sites, [*survey.notices]
        kept = users.keep_others([site.name for site in sites], probes[0], others)
    if kept:
        notices.append(kept_notice(kept))

    from dropscout.training.trainer import LoopTrainer

    if task.goal.measure.name != "accuracy":
        summary = replace(summary, majority=None)
    regime = Regime(
        epochs=study.epochs or 0,
        patience=study.training.patience,
        reserve=study.search.confirm_seeds > 0,
        data_seed=study.search.seed,
        own_dropout=own,
        folds=data.folds or 0,
        precision=study.training.precision,
    )
    return _Parts(LoopTrainer(task, regime), sites, summary, notices)


def _built_in_task(
    spec: ModelSpec, data: DataSection, metric: str | None, on_corpus: Callable[[], object]
) -> tuple[Task, DataSummary]:
    from dropscout.data.loading import load_corpus

    corpus, summary = load_corpus(data, keep_case=spec.keep_case, with_tags=spec.with_tags)
    on_corpus()

    from dropscout.models.goal import Goal, Wishes
    from dropscout.models.outputs import Problem

    arguments = [resolve_name(function)(corpus) for function in spec.task_arguments]
    task = resolve_name(spec.task)(corpus, *arguments)
    task.goal = Goal.of(Problem(), len(summary.labels), Wishes(metric=metric))
    return task, summary
