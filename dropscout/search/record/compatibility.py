"""What a stored study says about itself, and the check that a run may add to it."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from dropscout.errors import InputError
from dropscout.search.prepare import Experiment
from dropscout.search.record.parameters import Json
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
    store: Store, experiment: Experiment, *, adaptive: bool, command: str | None
) -> None:
    """Creates the study, or brings its header up to date if this run is compatible with it."""
    changed = differences(store.header.get("identity", {}), identity(experiment))
    if changed and any(entry.training.state in ("complete", "pruned") for entry in store.entries()):
        raise InputError(
            f"{store.location.folder} holds trainings that differ in {'; '.join(changed)}. "
            "Undo that, or give another --out"
        )
    if changed:
        store.create(experiment.trainer.metric.maximize)
    before, space = store.header, experiment.space

    def with_earlier(key: str, names: list[str]) -> list[str]:
        return [*names, *(name for name in before.get(key, []) if name not in names)]

    used = with_earlier("sites", list(space.dropout.used_sites()))
    order = [site.name for site in experiment.sites]
    header: dict[str, Any] = {
        "identity": identity(experiment),
        "study": experiment.study.as_text(),
        "effective": experiment.study.as_text(defaults=True),
        "command": command,
        "metric": asdict(experiment.trainer.metric),
        "sites": sorted(used, key=lambda site: order.index(site) if site in order else len(order)),
        "keys": with_earlier("keys", list(space.params)),
        "varied": with_earlier("varied", space.varied_keys()),
        "defaults": space.defaults,
        "original": space.dropout.original,
        "adaptive": adaptive or before.get("adaptive", False),
        "data": experiment.data and asdict(experiment.data),
        "model": experiment.model,
        "git_commit": git_commit(experiment.code_folder or Path.cwd()),
        "look": before.get("look", 1),
        "finished": before.get("finished", False),
    }
    store.update_header(**json.loads(json.dumps(header)))
