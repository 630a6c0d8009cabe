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
    from dropscout.dashboards import report
    from dropscout.search.execution import Rerun
    from dropscout.search.resources import Plan

VERDICT_STYLES = {"use_dropout": "bold green", "no_dropout": "bold", "inconclusive": "bold yellow"}
_WARNINGS = ("lost", "majority", "cut_short")
_UNLIMITED_WIDTH = 10_000


def print_analysis(analysis: Analysis, folder: Path) -> None:
    from dropscout.dashboards import report

    found = analysis.recommendation
    for notice in analysis.table.notices:
        _say(notice, "dim")
    _say("")
    _say(found.headline, VERDICT_STYLES.get(found.verdict or "", "bold"))
    for block in (*report.verdict(analysis), report.compared(analysis)):
        match block:
            case report.Paragraph(text) | report.Code(text):
                _say(text)
            case report.Bullets(items):
                for item in items:
                    _say(f"{item.label} {item.text}")
            case report.Table():
                _show(_numbers_first(block))
    answers = [finding.summary for finding in analysis.findings if finding.answer == "yes"]
    problems = [each.text for each in analysis.diagnostics if each.kind in _WARNINGS]
    for line in (*answers, *problems):
        _say(line)
    reports = [folder / "summary.md", *sorted(folder.glob("report.*"))]
    _say(f"Reports: {', '.join(map(str, reports))}")


def _numbers_first(table: report.Table) -> Table:
    """The names come last, so that a long one cannot push the numbers out of line."""
    split, rows = table.text_columns, _table()
    for heading in table.header[split:]:
        rows.add_column(_one_line(heading.lower()), justify="right", no_wrap=True)
    for heading in table.header[:split]:
        rows.add_column(_one_line(heading.lower()), overflow="fold")
    for at, row in enumerate(table.rows):
        cells = (Text(_one_line(cell)) for cell in (*row[split:], *row[:split]))
        rows.add_row(*cells, style="bold" if (at, 0) in table.strong else None)
    return rows


def print_plan(plan: Plan) -> None:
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


def print_rerun(rerun: Rerun) -> None:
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
    if rerun.weights is None:
        _say(
            "No weights were kept. Save them under trial.folder in an objective, or under "
            "{folder} in a command."
        )
    else:
        _say(f"{'Its files' if rerun.weights.is_dir() else 'Weights'}: {rerun.weights}")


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
