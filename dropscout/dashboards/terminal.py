"""What the commands print when they are done."""

import math
from pathlib import Path
from typing import TYPE_CHECKING

from rich.table import Table
from rich.text import Text

from dropscout.dashboards.progress import duration, plain_console

if TYPE_CHECKING:
    from dropscout.analysis.results import Analysis
    from dropscout.search.planning import Plan
    from dropscout.search.replay import Rerun

VERDICT_STYLES = {"use_dropout": "bold green", "no_dropout": "bold", "inconclusive": "bold yellow"}


def print_analysis(analysis: "Analysis", folder: Path) -> None:
    from dropscout.analysis.wording import dropout_name, settings_name

    recommendation, units, table = analysis.recommendation, analysis.units, analysis.table
    varied = [key for key in table.params if table.frame[key].nunique() > 1]
    for notice in table.notices:
        _say(notice, "dim")
    _say("")
    _say(recommendation.headline, VERDICT_STYLES[recommendation.verdict])
    _say(recommendation.text)
    rows = _table(
        "dropout", "settings" * bool(varied), recommendation.column, "gain (95% interval)", "runs"
    )
    for contender in recommendation.contenders:
        configuration = contender.score.configuration
        rows.add_row(
            dropout_name(configuration),
            settings_name({key: configuration.params[key] for key in varied}),
            units.score(contender.score.value),
            units.brief(contender.gain),
            str(contender.score.trainings),
        )
    plain_console().print("", rows, "")
    problems = [d.text for d in analysis.diagnostics if d.kind in ("lost", "majority", "cut_short")]
    for line in (
        *problems,
        recommendation.original,
        recommendation.next_step,
        recommendation.command,
    ):
        if line:
            _say(line)
    _say(f"Reports: {', '.join(str(path) for path in sorted(folder.glob('report.*')))}")


def print_plan(plan: "Plan") -> None:
    if plan.data:
        splits = [
            f"{name} {split.examples:,}" + (f" ({split.dropped:,} dropped)" * bool(split.dropped))
            for name, split in plan.data.splits.items()
        ]
        _say(f"Examples: {', '.join(splits)}")
        if plan.data.labels:
            _say(f"Classes: {', '.join(plan.data.labels)}")
    for notice in plan.notices:
        _say(notice, "dim")
    sites = _table("site", "shape", "model's rate", "what is dropped")
    for site in plan.sites:
        shape = " x ".join(map(str, site.shape))
        sites.add_row(site.name, shape, f"{site.rate:g}" if site.rate else "", site.description)
    plain_console().print("", sites, "")
    if plan.parameters:
        components = ", ".join(f"{name} {count:,}" for name, count in plan.parameters.items())
        _say(f"Parameters: {sum(plan.parameters.values()):,} ({components})")
    _say(f"Configurations: {_count(plan.configurations, 'unlimited, since there is a range')}")
    _say(f"Trainings: {_count(plan.trainings, 'as many as the time allows')}")
    _say(f"Workers: {plan.workers} on {plan.device}")
    unknown = "unknown for an objective; `run` shows it once trainings finish"
    _say(f"Time: {f'about {duration(plan.seconds)} on this machine' if plan.seconds else unknown}")


def print_rerun(rerun: "Rerun") -> None:
    scores = _table("split", "recorded", "repeated")
    for split, recorded in rerun.recorded_scores.items():
        scores.add_row(
            split, f"{recorded:.6g}", f"{rerun.repeated_scores.get(split, math.nan):.6g}"
        )
    plain_console().print(scores)
    if rerun.identical:
        _say(f"Trial {rerun.trial} repeated exactly: the same curve and the same scores.", "bold")
    else:
        pairs = zip(rerun.recorded, rerun.repeated, strict=False)
        step = next((f" from step {then.step} on" for then, now in pairs if then != now), "")
        _say(f"Trial {rerun.trial} differs from its record{step}.", "bold yellow")
    _say(f"Environment: {'; '.join(rerun.changes) or 'as recorded'}")
    if rerun.weights:
        _say(f"Weights: {rerun.weights}")


def _count(number: int | None, otherwise: str) -> str:
    if number is None:
        return otherwise
    return f"{number:,}" if number < 10**12 else f"about 10^{len(str(number)) - 1}"


def _table(*headings: str) -> Table:
    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    return table


def _say(line: str, style: str = "") -> None:
    plain_console().print(Text(line, style), soft_wrap=True)
