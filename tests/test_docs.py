"""The manual's links, snippets and commands. None of them reaches the network here."""

import importlib
import re
import shlex
import shutil
import tomllib
from contextlib import chdir
from pathlib import Path

import optuna
import pytest
import typer
from torch import nn

import dropscout
from dropscout.cli import app
from dropscout.spaces.loading import load_study, parse_overrides

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language, pages=PAGES):
    pattern = re.compile(rf"^```{language}\n(.*?)^```", re.DOTALL | re.MULTILINE)
    return [block for page in pages for block in pattern.findall(page.read_text())]


def commands(program):
    lines = "".join(blocks("sh")).replace("\\\n", "").splitlines()
    return [line for line in lines if line.startswith(program)]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def skip_without_chromium(text):
    if "figures" in text and not shutil.which("chromium"):
        pytest.skip("saving figures needs Chromium")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?://)([^)]+)\)", page.read_text()):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[2:] if f"docs/{page.name}" not in readme] == []


def test_the_readmes_changes_to_a_script_are_those_of_the_example():
    (diff,) = blocks("diff")
    example = (ROOT / "examples" / "own_loop" / "after.py").read_text()
    added = [line[1:].strip() for line in diff.splitlines() if line.startswith("+")]
    assert 0 < len(added) <= 10
    assert [line for line in added if line not in example] == []


@pytest.mark.parametrize("text", blocks("toml"))
def test_study_snippets_are_valid(text):
    tables = tomllib.loads(text)
    if tables.get("model", {"name": "bilstm"}).keys() == {"name"}:
        tables = {"data": {"synthetic": 100}, "model": {"name": "bilstm"}} | tables
    study = dropscout.Study(**tables)
    assert study.given().keys() == tables.keys()


@pytest.mark.parametrize("study", sorted(ROOT.glob("examples/**/*.toml")), ids=lambda p: p.stem)
def test_example_studies_are_valid(study):
    assert load_study(study).model


@pytest.mark.parametrize("line", commands("python -m benchmarks."))
def test_benchmarks_exist(line):
    module = importlib.import_module(name := line.split()[2])
    if hasattr(module, "__path__"):
        module = importlib.import_module(f"{name}.__main__")
    assert callable(module.main)


@pytest.fixture(scope="module")
def desk(shared_ray, tmp_path_factory):
    """A folder with the files that the pages speak of."""
    folder = tmp_path_factory.mktemp("desk")
    (folder / "examples").symlink_to(ROOT / "examples")
    for name in ("results", "snli", "scitail"):
        (folder / f"{name}.csv").write_text(*blocks("csv"))
    with chdir(folder):
        exec(*blocks("python", [ROOT / "docs" / "running.md"]), {})
        for name in ("snli", "scitail", "quickstart"):
            shutil.copytree("runs/first", f"runs/{name}")
    (folder / "study.toml").write_text(*blocks("toml", [ROOT / "docs" / "study-file.md"]))
    return folder


@pytest.mark.parametrize("code", blocks("python"))
def test_python_snippets_run(desk, code):
    skip_without_chromium(code)
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    study.optimize(lambda t: t.suggest_categorical("p_hidden", [0, 0.2]) + t.number / 100, 8)
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, batch_first=True), 2)
    model = nn.ModuleDict({"embed": nn.Embedding(5, 4), "encoder": encoder})
    with chdir(desk):
        exec(code, {"dropscout": dropscout, "study": study, "model": model})


@pytest.mark.parametrize("line", commands("dropscout "))
def test_commands_run_or_at_least_parse(desk, line, tmp_path):
    skip_without_chromium(line)
    _, verb, *arguments = shlex.split(line, comments=True)
    command = typer.main.get_command(app).commands[verb]
    shutil.copy(ROOT / "examples" / "argparse_script" / "train.py", tmp_path)
    with chdir(tmp_path if verb == "init" else desk):
        given = command.make_context(verb, list(arguments)).params
        # These download corpora or never return; other tests run them on local files.
        if verb in ("run", "plan"):
            assert load_study(given["study"], parse_overrides(given["settings"] or [])).model
        elif verb == "dashboard":
            dropscout.dashboard(given["folder"], port=0).close()
        else:
            assert not command.main(arguments, standalone_mode=False)
