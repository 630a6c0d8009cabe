"""settle.toml: the study that would decide what another tool's table leaves open."""

import itertools
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomli_w

from dropscout.analysis.results import Analysis
from dropscout.analysis.wording import sentences
from dropscout.files import printable
from dropscout.spaces.configuration import Scalar

_BEST_CONFIGURATIONS = 3
_COMMENT = """\
# Compares the table's best choices with doing without them, each at its best of these settings.
# Point model.objective at a function that trains your model and returns its validation score:
#
#     def objective(trial):
#         return train(rates=trial.dropout, seed=trial.seed, **trial.params)
#
# Then give this file to `dropscout run`.
"""


def needs_follow_up(analysis: Analysis) -> bool:
    """A run has its own command to go on with."""
    verdicts = (analysis.recommendation.verdict, *(each.verdict for each in analysis.verdicts))
    return analysis.table.study is None and "inconclusive" in verdicts


def follow_up_path(analysis: Analysis, out: Path) -> Path:
    """The user completes the file, so one with other content is never replaced."""
    content = printable(follow_up(analysis)).encode()
    paths = (out / f"settle{f'-{n}' * (n > 1)}.toml" for n in itertools.count(1))
    return next(path for path in paths if not path.exists() or path.read_bytes() == content)


def with_follow_up(analysis: Analysis, out: Path) -> Analysis:
    """Makes the report's next step name the file."""
    if not needs_follow_up(analysis):
        return analysis
    found, path = analysis.recommendation, follow_up_path(analysis, out)
    step = f"To compare the best afresh, name your training function in {path} and run it."
    found = replace(found, next_step=sentences(found.next_step, step))
    return replace(analysis, recommendation=found)


def follow_up(analysis: Analysis) -> str:
    table, found = analysis.table, analysis.recommendation
    ranked = [contender.score.configuration for contender in found.contenders]
    best = [each for each in ranked if each.dropout][:_BEST_CONFIGURATIONS]
    dropout: dict[str, Any] = {"sites": list(table.sites)}
    if best:
        dropout["placements"] = [
            [],
            *map(dict, dict.fromkeys(tuple(c.dropout.items()) for c in best)),
        ]
    space: dict[str, list[Scalar]] = {}
    # The best settings without dropout may differ from those with it.
    sides = [s.configuration for v in analysis.verdicts for s in (v.with_it, v.without) if s]
    for configuration in (*best, *(each for each in ranked if not each.dropout), *sides):
        for name, value in configuration.params.items():
            space[name] = list(dict.fromkeys([*space.get(name, ()), _written(value)]))
    controls = {factor.name: _written(factor.control) for factor in table.ablated}
    for name, control in controls.items():
        space[name] = list(dict.fromkeys([control, *space.get(name, ())]))
    study = {
        "model": {"objective": "train.py:objective", "metric": table.metric},
        "space": {name: values if values[1:] else values[0] for name, values in space.items()},
        "dropout": dropout if table.sites else {},
        "ablation": controls,
        "search": {"direction": "maximize" if table.maximize else "minimize"},
    }
    return f"{_COMMENT}\n{tomli_w.dumps({key: part for key, part in study.items() if part})}"


def _written(value: Any) -> Scalar:
    return value if isinstance(value, Scalar) else str(value)
