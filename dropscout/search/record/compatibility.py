"""What a stored study says about itself, and the check that a run may add to it."""

from pathlib import Path

from dropscout.errors import InputError
from dropscout.search.prepare import Experiment
from dropscout.search.record.schema import Header, Json
from dropscout.search.record.store import Store
from dropscout.search.workers import git_commit


def identity(experiment: Experiment) -> Json:
    """What trainings must have in common to be compared, by the key that sets it."""
    study, space = experiment.study, experiment.space
    shared: Json = {"model.name": study.model.name, **experiment.fingerprints}
    if experiment.data:
        shared |= {f"data.{part}": digest for part, digest in experiment.data.hashes.items()}
        shared["search.confirm_seeds > 0"] = study.search.confirm_seeds > 0
    shared["training.epochs"] = study.epochs
    shared["training.patience"] = study.training.patience
    shared["search.direction"] = "maximize" if experiment.trainer.metric.maximize else "minimize"
    shared["search.seed"] = study.search.seed
    shared["the keys of [space]"] = sorted(key for key in space.params if key not in space.defaults)
    return shared


def differences(before: Json, now: Json) -> list[str]:
    def describe(key: str) -> str:
        if key.startswith("data.") or key.endswith(("factory", "objective")):
            return f"the content of {key}"
        return f"{key} (was {before.get(key)}, now {now.get(key)})"

    return [describe(key) for key in before | now if before.get(key) != now.get(key)]


def open_study(
    store: Store,
    experiment: Experiment,
    *,
    adaptive: bool,
    command: str | None,
    accept_changes: bool = False,
) -> None:
    """Creates the study, or brings its header up to date if this run is compatible with it."""
    space = experiment.space
    header = Header(
        identity=identity(experiment),
        study=experiment.study.as_text(),
        effective=experiment.study.as_text(defaults=True),
        command=command,
        metric=experiment.trainer.metric,
        sites=list(space.dropout.used_sites()),
        keys=list(space.params),
        varied=space.varied_keys(),
        defaults=dict(space.defaults),
        original=space.dropout.original,
        adaptive=adaptive,
        data=experiment.data,
        model=dict(experiment.model),
        git_commit=git_commit(experiment.code_folder or Path.cwd()),
    )
    if not store.has_study:
        store.create(header)
    elif not (changed := differences(store.header.identity, header.identity)):
        store.save(_extended(store.header, header, [site.name for site in experiment.sites]))
    elif any(training.state in ("complete", "pruned") for training in store.read()[0].values()):
        raise InputError(
            f"{store.location.folder} holds trainings that differ in {'; '.join(changed)}. "
            "Undo that, or give another --out"
        )
    else:
        store.create(header)


def _extended(before: Header, now: Header, order: list[str]) -> Header:
    """`now`, with the columns and the progress of the trainings on record."""
    sites = dict.fromkeys([*now.sites, *before.sites])
    stated = {field: getattr(now, field) for field in now.model_fields_set}
    merged = {
        "sites": sorted(sites, key=lambda site: order.index(site) if site in order else len(order)),
        "keys": list(dict.fromkeys([*now.keys, *before.keys])),
        "varied": list(dict.fromkeys([*now.varied, *before.varied])),
        "adaptive": now.adaptive or before.adaptive,
    }
    return before.model_copy(update=stated | merged)
