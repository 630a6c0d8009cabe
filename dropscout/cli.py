"""The command line: it parses, calls the Python API and prints."""

import gc
import io
import json
import os
import signal
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from dropscout.errors import InputError, StudyError
from dropscout.files import printable
from dropscout.signals import ending_signals

STORAGE_VARIABLE = "DROPSCOUT_STORAGE"

app = typer.Typer(
    help="Find where dropout belongs in a model, at what rate, and how sure that is.",
    epilog="Example: dropscout run quickstart",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

StudyArgument = Annotated[str, typer.Argument(metavar="STUDY", help="A TOML file or a preset.")]
FolderArgument = Annotated[Path, typer.Argument(metavar="DIR", help="A run's folder.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="TABLE.KEY=VALUE", help="Override a key. Repeatable."),
]
Storage = Annotated[
    str | None,
    typer.Option(
        metavar="URL",
        envvar=STORAGE_VARIABLE,
        help="A PostgreSQL URL or a journal file, in place of SQLite in the folder.",
    ),
]


@app.command(epilog="Example: dropscout init train.py")
def init(
    preset: Annotated[
        str | None,
        typer.Argument(metavar="[FROM]", help="Your script, a kind of code, or a preset."),
    ] = None,
    out: Annotated[Path, typer.Option(help="The file to write.")] = Path("study.toml"),
) -> None:
    """Write a commented study file to edit, and list what it can start from."""
    from dropscout import api
    from dropscout.spaces.presets import preset_summary, presets
    from dropscout.spaces.starters import starters

    if preset is None:
        own = "For your own code, give its script (dropscout init train.py) or one of:"
        for heading, files in ((own, starters()), ("Presets:", presets())):
            print(heading)
            for name, path in files.items():
                print(f"  {name:<18} {preset_summary(path)}")
    preset = preset or api.DEFAULT_PRESET
    print(f"Wrote {api.init(preset, out)} from {preset}. Edit it, then: dropscout plan {out}")


@app.command(epilog="Example: dropscout plan study.toml --set search.budget=200")
def plan(
    study: StudyArgument,
    settings: Settings = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Check a study and estimate its cost, without searching."""
    from dropscout import api
    from dropscout.spaces.loading import parse_overrides

    # What a user's code prints must not end up in the JSON.
    with redirect_stdout(sys.stderr):
        planned = api.plan(study, overrides=parse_overrides(settings or []))
    if as_json:
        print(json.dumps(planned.as_json(), indent=2))
    else:
        from dropscout.dashboards.terminal import print_plan

        print_plan(planned)


@app.command(epilog="Example: dropscout run study.toml --out runs/first --set training.epochs=10")
def run(
    study: StudyArgument,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Default: runs/STUDY.")] = None,
    settings: Settings = None,
    address: Annotated[
        str | None, typer.Option(metavar="RAY", help="Join a Ray cluster: auto or HOST:PORT.")
    ] = None,
    storage: Storage = None,
    accept_changes: Annotated[
        bool, typer.Option("--accept-changes", help="Go on after an edit to your code.")
    ] = False,
) -> None:
    """Run, resume or extend a study, and end with its recommendation."""
    from dropscout import api
    from dropscout.spaces.loading import parse_overrides

    _hide_from_arguments(storage)
    api.run(
        study,
        out,
        overrides=parse_overrides(settings or []),
        address=address,
        storage=storage,
        accept_changes=accept_changes,
    )


@app.command(epilog="Example: dropscout status runs/quickstart")
def status(folder: FolderArgument, storage: Storage = None) -> None:
    """Show a study's progress and best configurations, also while it is running."""
    from dropscout import api
    from dropscout.dashboards.terminal import print_status

    print_status(api.status(folder, storage=storage))


@app.command(epilog="Example: dropscout report results.csv --metric accuracy --examples 9824")
def report(
    sources: Annotated[list[str], typer.Argument(metavar="DIR... | TABLE.csv | OPTUNA.db | URL")],
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Default: a single run's folder, else NAME-report."),
    ] = None,
    metric: Annotated[str | None, typer.Option(metavar="COL", help="A table's metric.")] = None,
    minimize: Annotated[bool, typer.Option("--minimize", help="Lower is better.")] = False,
    maximize: Annotated[bool, typer.Option("--maximize", help="Higher is better.")] = False,
    rate: Annotated[
        list[str] | None,
        typer.Option(metavar="COL[=SITE]", help="A further column of dropout rates. Repeatable."),
    ] = None,
    ablate: Annotated[
        list[str] | None,
        typer.Option(metavar="COL=CONTROL", help="A table's setting to decide on. Repeatable."),
    ] = None,
    study: Annotated[
        str | None, typer.Option(metavar="NAME", help="One of an Optuna storage's studies.")
    ] = None,
    examples: Annotated[
        list[int] | None,
        typer.Option(metavar="N", help="The examples behind a table's accuracies. One per table."),
    ] = None,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="COL", help="Skip a column. Repeatable.")
    ] = None,
    figures: Annotated[
        str | None,
        typer.Option(metavar="svg|pdf|png", help="Also save each figure, in DIR/figures."),
    ] = None,
    storage: Storage = None,
) -> None:
    """Analyse runs, or a table from any tool, and write the reports."""
    from dropscout import api
    from dropscout.api.reports import report_folder
    from dropscout.dashboards.figures import check_format
    from dropscout.dashboards.terminal import print_analysis

    if figures is not None:
        check_format(figures)
    out = out or report_folder(sources)
    named = (given.partition("=") for given in rate or ())
    controls = [given.rpartition("=") for given in ablate or ()]
    for column, _, control in controls:
        if not column:
            raise InputError(f"--ablate {control}: name its control value too, as in {control}=0")
    analysis = api.report(
        *sources,
        out=out,
        metric=metric,
        minimize=minimize,
        maximize=maximize,
        sites={column: site or None for column, _, site in named},
        ablate={column: control for column, _, control in controls} or None,
        study=study,
        examples=examples or None,
        ignore=ignore or (),
        storage=storage,
    )
    print_analysis(analysis, out)
    if figures is not None:
        saved = analysis.save_figures(out / "figures", figures)
        print(f"Figures: {', '.join(map(str, saved))}")


@app.command(epilog="Example: dropscout dashboard runs --port 8081")
def dashboard(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run, or a folder of runs.")],
    port: Annotated[int, typer.Option(metavar="N", help="0 takes any free one.")] = 8080,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Where to listen. There is no login.")
    ] = "127.0.0.1",
    storage: Storage = None,
) -> None:
    """Serve the Optuna dashboard with our figures and recommendation."""
    from dropscout import api

    with api.dashboard(folder, port=port, host=host, storage=storage) as served:
        if not served.loopback:
            print(f"Anyone who can reach {host} can read these studies.", file=sys.stderr)
        print(f"Dashboard: {served.url} (read-only; Ctrl-C ends it)", flush=True)
        served.wait()


@app.command(epilog="Example: dropscout rerun runs/quickstart best")
def rerun(
    folder: FolderArgument,
    trial: Annotated[
        str, typer.Argument(help="Its number in trials.csv, or best for the recommendation.")
    ],
    storage: Storage = None,
) -> None:
    """Repeat a recorded training, compare, and save its weights."""
    from dropscout import api
    from dropscout.dashboards.terminal import print_rerun

    print_rerun(api.rerun(folder, trial, storage=storage))


def _hide_from_arguments(storage: str | None) -> None:
    """Restarts without the storage as an argument: Ray logs those, and it may hold a password."""
    os.environ.pop(STORAGE_VARIABLE, None)
    given = (storage, "--storage", f"--storage={storage}")
    kept = [argument for argument in sys.orig_argv if argument not in given]
    if not storage or kept == sys.orig_argv:
        return
    variables = os.environ | {STORAGE_VARIABLE: storage}
    if os.name == "posix":
        os.execve(sys.executable, kept, variables)
    # Windows cannot replace a process. Its console sends Ctrl-C to the child too.
    signal.signal(signal.SIGINT, lambda *_: None)
    sys.exit(subprocess.call([sys.executable, *kept[1:]], env=variables))


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # As on stderr: a name that the locale cannot encode is spelled out.
        sys.stdout.reconfigure(errors="backslashreplace")
    for number in ending_signals():
        signal.signal(number, signal.default_int_handler)
    # At the usual threshold, collections take a fifth of the time to import torch and Ray.
    gc.set_threshold(100_000)
    try:
        app(prog_name="dropscout")
    except (InputError, StudyError, OSError) as error:
        print(printable(f"error: {error}"), file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except SystemExit as ending:
        if ending.code == 130:
            print("Interrupted. The same command carries on.", file=sys.stderr)
        raise
    finally:
        # Collecting what torch and Ray have loaded would delay the exit by a second. But
        # Triton, which Lightning imports, prints a page about leaks if it is not collected.
        if "triton" not in sys.modules:
            gc.freeze()
