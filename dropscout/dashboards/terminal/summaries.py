"""What the commands print when they are done."""

import math
from pathlib import Path
from typing import TYPE_CHECKING

from rich.table import Table
from rich.text import Text

from dropscout.dashboards.terminal.progress import duration, plain_console
from dropscout.files import printable

if TYPE_CHECKING:
    from dropscout.analysis.results import Analysis
    from dropscout.search.execution import Rerun
    from dropscout.search.resources import Plan

VERDICT_STYLES = {"use_dropout": "bold green", "no_dropout": "bold", "inconclusive": "bold yellow"}
_WARNINGS = ("lost", "majority", "cut_short")
_UNLIMITED_WIDTH = 10_000


def print_analysis(analysis: "Analysis", folder: Path) -> None:
    recommendation, table = analysis.recommendation, analysis.table
    for notice in table.notices:
        _say(notice, "dim")
    _say("")
    _say(recommendation.headline, VERDICT_STYLES[recommendation.verdict])
    _say(recommendation.text)
    if recommendation.gain is None:
        _say(_best_observed(analysis))
    _show(_contenders(analysis))
    problems = [found.text for found in analysis.diagnostics if found.kind in _WARNINGS]
    advice = [recommendation.original, recommendation.next_step, recommendation.command]
    for line in filter(None, (*problems, *advice)):
        _say(line)
    _say(f"Reports: {', '.join(str(path) for path in sorted(folder.glob('report.*')))}")


def _best_observed(analysis: "Analysis") -> str:
    from dropscout.analysis.wording import dropout_name

    best = analysis.best_observed
    score, name = analysis.units.score(best.value), dropout_name(best.configuration)
    return f"Best observed: {score} with {name}. The best of many results is partly luck."


def _contenders(analysis: "Analysis") -> Table:
    """The names come last, so that a long one cannot push the numbers out of line."""
    from dropscout.analysis.wording import dropout_name, settings_name

    found, units = analysis.recommendation, analysis.units
    settings = [contender.score.configuration.params for contender in found.contenders]
    varied = [key for key in settings[0] if any(s.get(key) != settings[0][key] for s in settings)]
    rows = _table()
    for heading in (found.column, "gain (95% interval)", "trainings"):
        rows.add_column(_one_line(heading), justify="right", no_wrap=True)
    rows.add_column("configuration", overflow="fold")
    for contender in found.contenders:
        score, configuration = contender.score, contender.score.configuration
        differing = settings_name({key: configuration.params.get(key) for key in varied})
        name = "; ".join(filter(None, (dropout_name(configuration), differing)))
        cells = units.score(score.value), units.brief(contender.gain), str(score.trainings)
        chosen = configuration == found.configuration
        rows.add_row(*cells, _one_line(name), style="bold" if chosen else None)
    return rows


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
    _show(sites)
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
    _show(scores)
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


def _show(table: Table) -> None:
    """In a log, a row is one line with no padding at its end."""
    console = plain_console()
    if console.is_terminal:
        console.print("", table, "")
        return
    rows = console.render_lines(table, console.options.update_width(_UNLIMITED_WIDTH), pad=False)
    for line in ("", *("".join(part.text for part in row).rstrip() for row in rows), ""):
        _say(line)


def _say(line: str, style: str = "") -> None:
    plain_console().print(Text(_one_line(line), style), soft_wrap=True)


def _one_line(text: str) -> str:
    return printable(text).replace("\n", " ").replace("\t", " ")
