"""Whether a command fits its study, and what a user should know before it runs."""

import os
import re
import shutil
from pathlib import Path

from dropscout.errors import InputError, unknown_name
from dropscout.integrations.command import search_path
from dropscout.search.prepare.code import Code
from dropscout.spaces.columns import KIND_PREFIX, RATE_PREFIX
from dropscout.spaces.command import GIVEN, Command
from dropscout.spaces.configuration import STANDARD
from dropscout.spaces.direction import is_test_score, is_training_score
from dropscout.spaces.space import Space
from dropscout.spaces.study import Study

_SCRIPTS = (".py", ".sh", ".r", ".jl")
_SAVES = re.compile(
    r"(torch|model)\.save\(|\.save_(checkpoint|weights|model)\(|Checkpoint|output_dir"
)
_LOADS = re.compile(
    r"torch\.load\(|load_(state_dict|from_checkpoint|weights|model)\(|load_best_model|ckpt_path"
)


def check_program(command: Command, directory: Path) -> None:
    if not directory.is_dir():
        raise InputError(f"model.directory: no such folder: {directory}")
    program, *rest = (os.path.expanduser(word) for word in command.arguments)  # noqa: PTH111
    path = command.env.get("PATH") or search_path()
    place = str(directory / program) if os.sep in program else program
    if "{" not in program and not shutil.which(place, path=path):
        why = "no such program"
        if (directory / program).is_file():
            why = f"name what runs it, as in `python {program}`, or give an executable's path"
        raise InputError(f"model.command: cannot run {program}: {why}")
    script = rest[0] if rest else ""
    is_script = script.lower().endswith(_SCRIPTS) and not re.search(r"[{=]", script)
    if is_script and not (directory / script).is_file():
        raise InputError(f"model.command: no such file: {directory / script}")


def check_names(command: Command, study: Study, space: Space) -> None:
    """A value that never reaches the program would be reported as making no difference."""
    if "dropout" in command.names and "dropout" not in space.params:
        raise InputError("model.command: a rate needs a site's name, as in {dropout.hidden}")
    sites = space.dropout.kinds
    rates, kinds = ([prefix + site for site in sites] for prefix in (RATE_PREFIX, KIND_PREFIX))
    valid = [*space.params, *rates, *kinds, *GIVEN]
    for name in command.names:
        if name not in valid:
            brace = "" if re.fullmatch(r"[\w.-]+", name) else ". Write {{ and }} for braces"
            raise InputError(f"model.command: {unknown_name('name in braces', name, valid)}{brace}")
    if "epochs" in command.names and "epochs" not in space.params and not study.epochs:
        raise InputError("model.command: {epochs} needs training.epochs")
    searched = [KIND_PREFIX + site for site in sites if sites[site] != (STANDARD,)]
    for name in (*space.params, *rates, *searched):
        if name not in command.names:
            raise InputError(
                f"model.command: neither it nor model.env has {{{name}}}, so the program would "
                "never get that value. Pass it, or remove it from the study"
            )


def shares_files(command: Command, code: Code) -> bool:
    """Whether trainings at the same time could load each other's checkpoints."""
    source = "\n".join(line for lines in code.values() for line in lines)
    has_own_place = {"folder", "number"} & {*command.names}
    return not has_own_place and bool(_SAVES.search(source) and _LOADS.search(source))


def command_notices(command: Command, metric: str, shares: bool) -> list[str]:
    notices = []
    if "seed" not in command.names:
        notices += [
            "The command has no {seed}, so its repeats are unpaired, which widens the intervals, "
            "and `rerun` cannot repeat one exactly. The study stops if they are not independent."
        ]
    if shares:
        notices += [
            "The program saves and loads weights, and the command has neither {folder} nor "
            "{number}. Its trainings run one at a time, so that none loads another's."
        ]
    if is_test_score(metric):
        notices += [f"The study decides on {metric}, so that score is no longer a fair test."]
    if is_training_score(metric):
        notices += [f"{metric} looks like a training score, which always favours less dropout."]
    return notices
