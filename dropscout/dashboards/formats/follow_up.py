"""settle.toml: the study that would decide what another tool's table leaves open."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomli_w

from dropscout.analysis.results import Analysis
from dropscout.analysis.statistics import Design
from dropscout.analysis.table import TrialTable
from dropscout.analysis.wording import sentences
from dropscout.files import printable
from dropscout.spaces.configuration import Configuration, Scalar
from dropscout.spaces.values import Value, cell, written_value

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
    # The best settings without dropout may differ from those with it.
    sides = [s.configuration for v in analysis.verdicts for s in (v.with_it, v.without) if s]
    compared = [*best, *(each for each in ranked if not each.dropout), *sides]
    controls = {factor.name: factor.control for factor in table.ablated}
    study = {
        "model": {"objective": "train.py:objective", "metric": table.metric},
        "space": _space(table, compared, controls),
        "dropout": dropout if table.sites else {},
        "ablation": written_value(controls),
        "search": {"direction": "maximize" if table.maximize else "minimize"},
    }
    return f"{_COMMENT}\n{tomli_w.dumps({key: part for key, part in study.items() if part})}"


def _space(
    table: TrialTable, compared: Sequence[Configuration], controls: Mapping[str, Value]
) -> dict[str, Any]:
    """A blank is None, unless another setting decides where the key applies."""
    design = Design.of(table)
    parents = {name: design.parent(name) for name in table.params if name not in controls}
    space: dict[str, Any] = {}
    # A condition may only name an earlier key.
    for name in sorted(table.params, key=lambda name: parents.get(name) is not None):
        having = [each.params for each in compared if name in each.params]
        if (parent := parents.get(name)) and having:
            when = {parent: _distinct(params[parent] for params in having)}
            space[name] = {"values": _distinct(params[name] for params in having), "when": when}
        elif having or name in controls:
            control = [controls[name]] if name in controls else []
            values = _distinct([*control, *(each.params.get(name) for each in compared)])
            space[name] = values[0] if not values[1:] and isinstance(values[0], Scalar) else values
    return space


def _distinct(values: Iterable[Value]) -> list[Any]:
    return [written_value(value) for value in {cell(value): value for value in values}.values()]
