"""Whether a run starts a study, adds to it, or is refused."""

import os
from collections.abc import Sequence
from pathlib import Path

from dropscout.errors import InputError
from dropscout.search.prepare import Experiment
from dropscout.search.record.comparison import (
    code_edits,
    code_of,
    differences,
    identity,
    listed,
    mathematics_of,
    newly_controlled,
    relisted,
    reserved_otherwise,
)
from dropscout.search.record.location import POINTER, Location, is_run
from dropscout.search.record.overrides import Overrides
from dropscout.search.record.schema import Edit, Header
from dropscout.search.record.setting_aside import TRIALS, set_aside, set_trial_folders_aside
from dropscout.search.record.store import Store
from dropscout.search.record.training import Training
from dropscout.search.workers import git_commit
from dropscout.spaces.configuration import NO_DROPOUT, Params


def earlier_study(location: Location) -> Header | None:
    """The study whose results a run would add to. Writes nothing."""
    folder, store = location.folder, None
    try:
        store = Store(location) if location.external or is_run(folder) else None
    except InputError:
        # A new storage cannot be read yet. Any other fault shows when it is opened for writing.
        if (folder / POINTER).is_file():
            raise
    if store and store.has_study:
        scored = _scored(store)
        store.disconnect()
        return store.header if scored else None
    if (folder / TRIALS).exists():
        raise InputError(
            f"{folder} has the results of a study, but {location} is missing, empty or unreadable. "
            f"Restore it, or give another --out: a new study here would overwrite {TRIALS}"
        )
    return None


def open_study(
    store: Store,
    experiment: Experiment,
    *,
    adaptive: bool,
    command: str | None,
    accept_changes: bool = False,
    overrides: Overrides | None = None,
) -> list[str]:
    """Creates the study, or brings its header up to date. Returns what the user is to be told."""
    if store.location.external and store.is_running():
        raise InputError(f"the study {store.name!r} is being run on {store.heartbeat.host}")
    now = _header(experiment, store.location.folder, adaptive, command)
    if overrides:
        fields = {"overridden": overrides.overridden, "implied": overrides.implied}
        now = now.model_copy(update=fields | {"overrides": overrides.keys})
    if store.has_study:
        notices = _resume(store, experiment, now, accept_changes)
    else:
        set_trial_folders_aside(store.location.folder)
        store.create(now)
        notices = []
    return [*store.header.model["notices"], *(overrides.notices if overrides else ()), *notices]


def _resume(store: Store, experiment: Experiment, now: Header, accept_changes: bool) -> list[str]:
    before, folder = store.header, store.location.folder
    changed = differences(before.identity, now.identity)
    outcomes = store.read()[1].values()
    changed += relisted(outcomes, experiment) + reserved_otherwise(outcomes, experiment)
    changed += newly_controlled(before, now)
    edits = code_edits(before, experiment, now.code)
    scored = _scored(store, experiment.space.defaults)
    if before.refused and _is_mended(before, now, bool(changed), bool(edits), accept_changes):
        return _start_afresh(store, now, "a guard refused its trainings, and you have changed it")
    if not scored and (changed or (edits and not accept_changes)):
        if any(folder.glob("checkpoints/*")) or (folder / TRIALS).exists():
            return _start_afresh(store, now, "it has changed, and no training had succeeded")
        set_trial_folders_aside(folder)
        store.create(now)
        return []
    if changed:
        raise InputError(
            f"{folder} holds trainings that differ in {'; '.join(changed)}. "
            "Undo that, or give another --out"
        )
    if edits and not accept_changes:
        raise InputError(
            f"{folder} holds trainings from before this edit:\n{listed(edits)}\n"
            "If it changes no result, add --accept-changes (from Python, accept_changes=True). "
            "Otherwise undo it, or give another --out"
        )
    accepted = [Edit(first_trial=store.next_number(), lines=edits)] if edits else []
    store.save(_extended(before, now, [site.name for site in experiment.sites], accepted))

    notices = []
    if before.code is None and experiment.functions:
        notices += [
            "This study was begun by dropscout 0.1.0, which kept no copy of your code. It adopts "
            "the code as it is now, and will notice later edits."
        ]
    if outside := sum(training.configuration not in experiment.space for training in scored):
        notices += [
            f"The study's space leaves out {outside} of its {len(scored)} trainings. They stay on "
            "record, but are not confirmed."
        ]
    return notices


def _is_mended(before: Header, now: Header, changed: bool, edited: bool, accepted: bool) -> bool:
    """A user whom a guard has stopped either mends the cause or allows it."""
    allowed = [set(header.effective["search"].get("allow", ())) for header in (before, now)]
    if allowed[1] - allowed[0]:
        return changed or (edited and not accepted)
    tables = ("model", "dropout", "space")
    return changed or edited or any(before.study.get(t) != now.study.get(t) for t in tables)


def _start_afresh(store: Store, now: Header, reason: str) -> list[str]:
    aside = set_aside(store)
    store.create(now)
    return [f"The study starts afresh: {reason}. The old one is kept in {aside}."]


def _scored(store: Store, defaults: Params | None = None) -> list[Training]:
    return [t for t in store.read(defaults)[0].values() if t.state in ("complete", "pruned")]


def _header(experiment: Experiment, folder: Path, adaptive: bool, command: str | None) -> Header:
    space = experiment.space
    return Header(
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
        original_kinds=(space.dropout.original_placement or NO_DROPOUT).kinds,
        adaptive=adaptive,
        data=experiment.data,
        model=dict(experiment.model),
        git_commit=git_commit(experiment.code_folder or Path.cwd()),
        code=code_of(experiment),
        mathematics=mathematics_of(experiment),
        folder=os.path.normpath(folder.absolute()),
    )


def _extended(before: Header, now: Header, order: list[str], accepted: Sequence[Edit]) -> Header:
    """`now`, with the columns and the progress of the trainings on record."""
    sites = dict.fromkeys([*now.sites, *before.sites])
    stated = {field: getattr(now, field) for field in now.model_fields_set}
    edits = [*before.edits, *accepted]
    notices = [
        f"The code was edited before trial {edit.first_trial}, and that was accepted as changing "
        "no result. Earlier and later trainings are compared as alike."
        for edit in edits
    ]
    merged = {
        "sites": sorted(sites, key=lambda site: order.index(site) if site in order else len(order)),
        "keys": list(dict.fromkeys([*now.keys, *before.keys])),
        "varied": list(dict.fromkeys([*now.varied, *before.varied])),
        "adaptive": now.adaptive or before.adaptive,
        "edits": edits,
        "model": now.model | {"notices": [*now.model["notices"], *dict.fromkeys(notices)]},
    }
    return before.model_copy(update=stated | merged)
