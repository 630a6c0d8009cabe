"""Writes an analysis in every format."""

from pathlib import Path

from dropscout.analysis.results import Analysis
from dropscout.dashboards.formats.best_study import best_study
from dropscout.dashboards.formats.follow_up import follow_up, follow_up_path, needs_follow_up
from dropscout.dashboards.formats.html import page
from dropscout.dashboards.formats.latex import latex
from dropscout.dashboards.formats.markdown import markdown
from dropscout.dashboards.formats.report_json import report_json
from dropscout.dashboards.formats.trials_csv import trials_csv
from dropscout.dashboards.report import document, summary
from dropscout.errors import InputError
from dropscout.files import printable, write_atomically


def export(analysis: Analysis, out: Path) -> list[Path]:
    """Returns the files written. `trials.csv` is among them only for a run."""
    report, brief = document(analysis), summary(analysis)
    files = {
        out / "summary.md": markdown(brief),
        out / "summary.tex": latex(brief),
        out / "report.html": page(analysis, report),
        out / "report.md": markdown(report),
        out / "report.tex": latex(report),
        out / "report.json": report_json(analysis),
        out / "best.toml": best_study(analysis, out),
    }
    if analysis.table.study is not None:
        files[out / "trials.csv"] = trials_csv(analysis.table)
    if needs_follow_up(analysis):
        files[follow_up_path(analysis, out)] = follow_up(analysis)
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file; --out takes a folder")
    inputs = {table.source.resolve() for table in analysis.tables if table.source}
    for path in files:
        if path.resolve() in inputs:
            raise InputError(f"the report would replace its input {path}; choose another --out")
    for path, content in files.items():
        write_atomically(path, printable(content))
    return list(files)
