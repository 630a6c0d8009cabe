"""What trainings must have in common to be compared, and how a run differs from the record."""

from collections.abc import Iterable, Sequence

from dropscout.search.prepare import MATHEMATICS, Code, Experiment, edited_lines, record_code
from dropscout.search.record.schema import Header, Json, StoredOutcome
from dropscout.spaces.own_dropout import OWN_DROPOUT, OwnDropout

MOST_LINES, MOST_COLUMNS = 24, 160


def identity(experiment: Experiment) -> Json:
    """What trainings must have in common, by the key that sets it. Code is compared apart."""
    study, space = experiment.study, experiment.space
    shared: Json = {"model.name": study.model.name}
    if experiment.data:
        shared |= {f"data.{part}": digest for part, digest in experiment.data.hashes.items()}
        shared["search.confirm_seeds > 0"] = study.search.confirm_seeds > 0
    if study.data:
        # Each is None by default, as it is in a record that lacks the key.
        precision = study.training.precision
        shared["training.precision"] = None if precision == "float32" else precision
        shared["model.metric"] = (
            None if study.model.metric is None else experiment.trainer.metric.name
        )
        shared["whether there is a model.loss"] = study.model.loss is not None or None
        shared["model.lora"] = study.as_text()["model"].get("lora")
        shared["the number of data.folds"] = study.data.folds
    shared["model.select"] = study.model.select
    if study.model.command:
        shared |= {"model.metric": study.model.metric, "model.select": study.model.select or "last"}
    shared["training.epochs"] = study.epochs
    shared["training.patience"] = study.training.patience
    shared["dropout.others"] = study.dropout.others
    shared["search.direction"] = "maximize" if experiment.trainer.metric.maximize else "minimize"
    shared["search.seed"] = study.search.seed
    shared["the keys of [space]"] = sorted(key for key in space.params if key not in space.defaults)
    return shared


def differences(before: Json, now: Json) -> list[str]:
    def describe(key: str) -> str:
        if key.startswith("data."):
            return f"the content of {key}"
        return f"{key} (was {before.get(key)}, now {now.get(key)})"

    return [describe(key) for key in before | now if before.get(key) != now.get(key)]


def relisted(outcomes: Iterable[StoredOutcome], experiment: Experiment) -> list[str]:
    """The table shows 0 for a site that was not listed, which is false if it kept its own rate."""
    places = dict.fromkeys(
        place
        for outcome in outcomes
        if OWN_DROPOUT in outcome.as_run
        for place in OwnDropout(**outcome.as_run[OWN_DROPOUT]).changed_by(
            experiment.space.dropout.listed
        )
    )
    own = "where the model has dropout of its own"
    return [f"whether dropout.sites lists {place}, {own}" for place in list(places)[:1]]


def reserved_otherwise(outcomes: Iterable[StoredOutcome], experiment: Experiment) -> list[str]:
    """Only its trainings show that an objective scores each example, and so can reserve half."""
    reserves = experiment.study.search.confirm_seeds > 0
    halved = {"reserved" in outcome.examples for outcome in outcomes if outcome.examples}
    if experiment.data or halved <= {reserves}:
        return []
    return [f"search.confirm_seeds > 0 (was {not reserves}, now {reserves})"]


def newly_controlled(before: Header, now: Header) -> list[str]:
    """Version 0.1.0 could not switch off stochastic depth or rates in a list, and said so."""
    was_left_on = any("cannot be switched off" in text for text in before.model.get("notices", ()))
    found = [site for site in now.original or () if site not in before.sites]
    if before.code is not None or not was_left_on:
        return []
    return [f"the dropout at {site}, which dropscout 0.1.0 could not change" for site in found[:1]]


def code_of(experiment: Experiment) -> Code:
    return experiment.program or record_code(experiment.functions, experiment.code_folder)


def mathematics_of(experiment: Experiment) -> int:
    return MATHEMATICS.get(experiment.study.model.name or "", 1)


def code_edits(before: Header, experiment: Experiment, code: Code | None = None) -> list[str]:
    """The lines that show how the code differs. `code` saves reading it, if the caller has it."""
    lines = edited_lines(before.code or {}, code or code_of(experiment))
    if before.mathematics != (version := mathematics_of(experiment)):
        lines += [
            f"the mathematics of dropscout's {experiment.study.model.name} (see its changelog):",
            f"  - version {before.mathematics}",
            f"  + version {version}",
        ]
    return lines


def listed(lines: Sequence[str]) -> str:
    more = [f"and {len(lines) - MOST_LINES} more lines"] if len(lines) > MOST_LINES else []
    return "\n".join(f"  {line[:MOST_COLUMNS]}" for line in (*lines[:MOST_LINES], *more))
