import linecache
import sys
from types import ModuleType

import pytest

from dropscout.search.prepare import edited_lines, record_code
from dropscout.search.prepare.user_code import UserCode

FILES = {
    "my script.py": '''
import argparse, dataclasses, functools, os, subprocess, time
import numpy as np
import pydantic
import dropscout as ds
import our_package.layers
from our_settings import DEPTH

BUDGET = 10
SEARCH = {"budget": BUDGET}
STARTED = time.time()
DATA = os.path.join(os.path.dirname(__file__), "data")
HF_TOKEN = os.environ["OUR_TOKEN"]
DATABASE = "postgresql://me:hunter2@host/db"
CFG = {"hidden": 8}
# SET-UP
parser = argparse.ArgumentParser()
for option in ("--momentum", "--noise", "--seeds"):
    parser.add_argument(option, default=1.0, type=float)
args = parser.parse_args(os.environ["OUR_OPTIONS"].split())
X = np.ones(5) * args.noise

class Sizes(pydantic.BaseModel):
    """Loads."""
    width: int = 8

@dataclasses.dataclass(slots=True)
class Recipe:
    decay: float
    sizes: Sizes
    schedule: NotDefinedYet = None

RECIPE = Recipe(float(os.environ.get("OUR_DECAY", 1)), Sizes())

@functools.cache
def load():
    """Loads."""
    return subprocess.run("true", timeout=5), DATA, HF_TOKEN, DATABASE

def fit(trial, loss):
    import our_helper
    BUDGET = our_package.layers.BIAS, CFG, DEPTH, args.momentum, X, load(), RECIPE.decay
    return BUDGET, STARTED, RECIPE.sizes.width

train = functools.partial(fit, loss="hinge")

if __name__ == "__main__":
    sites = ["a"]
    model = dict(objective=functools.partial(fit, loss=open("one")), metric="f1")
    study = ds.Study(model=model, dropout={"sites": sites}, search=SEARCH)
    found = ds.run(study, "runs/x", overrides={"search.seeds": args.seeds})
    print(found)
''',
    "our_settings.py": "DEPTH = 2",
    "our_helper.py": "SCALE = 7",
    "our_package/__init__.py": "",
    "our_package/layers.py": "BIAS = True\ndef later():\n    from . import deep",
    "our_package/deep.py": "WIDTH = 3",
    "our_plots.py": "COLOUR = 'red'",
}

CELL = """
from types import SimpleNamespace
SIZES = [64, 64]
options = SimpleNamespace(activation="relu", budget=30)
accuracy = 0.5
seed = 1

class Net:
    depth = 2
    def forward(self):
        return "tanh", SIZES, options.activation

def fit(trial):
    "Fits."
    accuracy = Net(), trial.seed
    return accuracy

train = dict(
    objective=lambda trial: fit(trial) * 2, budget=10)["objective"]
"""


def of_files(folder, old="", new="", options=""):
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text.replace(old, new))
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        patch.setenv("OUR_OPTIONS", options)
        patch.setenv("OUR_TOKEN", "opensesame")
        code = UserCode()
        code.load("model.objective", f"{folder / 'my script.py'}:train")
        found = record_code(code.functions, code.folder())
    for name in [name for name in sys.modules if name.startswith("our_")]:
        del sys.modules[name]
    return found


@pytest.fixture(scope="module")
def before(tmp_path_factory):
    return of_files(tmp_path_factory.mktemp("before"))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("", ""),
        ("def load():", "def load( ):  # tidied"),
        ("# SET-UP", "# The lines below\n# move down."),
        ("Loads.", "Loads the data."),
        ("def fit(trial, loss):", "def fit(trial, loss):\n    'Fits.'"),
        ("BUDGET = 10", "BUDGET = 20"),
        ('["a"]', '["a", "b"]'),
        ("search=SEARCH", "search=SEARCH | {'confirm_seeds': 9}"),
        ('"f1"', '"macro_f1"'),
        ('"runs/x"', '"runs/x", accept_changes=True'),
        ("print(found)", "print(found.recommendation)"),
        ("red", "blue"),
    ],
)
def test_comments_a_move_and_the_studys_own_arguments_are_no_edit(tmp_path, before, old, new):
    assert edited_lines(before, of_files(tmp_path, old, new)) == []


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        ("# SET-UP", "CFG.update(offset=0.09)", "  + CFG.update(offset=0.09)"),
        ("# SET-UP", "np.seterr()", "  + np.seterr()"),
        ("return BUDGET,", "print(1); return BUDGET,", "  + print(1)"),
        ("timeout=5", "timeout=6", "my script.py:"),
        ("hinge", "square", "  + model.objective['loss'] = 'square'"),
        ('open("one")', 'open("two")', "  + functools.partial(fit, loss=open('two'))"),
        ("DEPTH = 2", "DEPTH = 3", "our_settings.py:"),
        ("SCALE = 7", "SCALE = 8", "our_helper.py:"),
        ("WIDTH = 3", "WIDTH = 4", "our_package/deep.py:"),
    ],
)
def test_an_edit_is_shown_by_its_lines(tmp_path, before, old, new, shown):
    assert shown in edited_lines(before, of_files(tmp_path, old, new))


@pytest.mark.parametrize("option", ["momentum", "noise", "seeds"])
def test_an_option_counts_if_the_function_reads_it_or_what_is_made_of_it(tmp_path, before, option):
    lines = [f"the value of args.{option}:", f"  - args.{option} = 1.0", f"  + args.{option} = 2.0"]
    expected = [] if option == "seeds" else lines
    assert edited_lines(before, of_files(tmp_path, options=f"--{option} 2")) == expected


def test_a_field_of_a_class_with_slots_counts(tmp_path, before, monkeypatch):
    monkeypatch.setenv("OUR_DECAY", "2")
    assert "  + RECIPE.decay = 2.0" in edited_lines(before, of_files(tmp_path))


def test_secrets_are_compared_but_not_kept(tmp_path, before):
    assert "opensesame" not in str(before)
    assert "hunter2" not in str(before)
    shown = "\n".join(edited_lines(before, of_files(tmp_path, "hunter2", "hunter3")))
    assert "DATABASE" in shown
    assert "hunter" not in shown


def test_a_function_of_the_same_name_in_another_file_is_an_edit(tmp_path):
    records = []
    for name in ("first", "second"):
        (tmp_path / f"{name}.py").write_text(f"def train(trial):\n    return {name!r}")
        function = UserCode().load("model.objective", f"{tmp_path / name}.py:train")
        records.append(record_code({"model.objective": function}, tmp_path))
    assert "  + model.objective = second.py:train" in edited_lines(*records)


def test_a_long_text_counts_by_its_checksum_and_a_librarys_options_by_their_values():
    def of(text, level):
        # As a library's class would be: its options are not in its `__dict__`.
        flags = type("FlagValues", (), {"__module__": "absl", "level": property(lambda _: level)})()
        return record_code({"model.objective": lambda trial: (text, flags.level)}, None)

    before = of("corpus " * 100, 1)
    assert "corpus corpus" not in str(before["the value of text"])
    assert edited_lines(before, of("corpus " * 100, 1)) == []
    assert edited_lines(before, of("corpse " * 100, 1))[0] == "the value of text:"
    assert edited_lines(before, of("corpus " * 100, 2))[-1] == "  + flags.level = 2"


def of_cell(text, keeps_source):
    """As IPython runs a cell, or without its source, as a plain prompt does."""
    notebook = ModuleType("__main__")
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "__main__", notebook)
        if keeps_source:
            patch.setitem(linecache.cache, "<cell>", (0, None, text.splitlines(True), "<cell>"))
        exec(compile(text, "<cell>", "exec"), vars(notebook))
        return record_code({"model.objective": notebook.train}, None)


@pytest.mark.parametrize("keeps_source", [True, False])
@pytest.mark.parametrize(
    ("old", "new", "edited"),
    [
        ("budget=10", "budget=20", False),
        ("budget=30", "budget=40", False),
        ("accuracy = 0.5", "accuracy = 0.6", False),
        ("seed = 1", "seed = 2", False),
        ("Fits.", "Trains.", False),
        ("tanh", "sigmoid", True),
        ("depth = 2", "depth = 3", True),
        ("* 2", "* 3", True),
        ("64]", "32]", True),
        ("relu", "gelu", True),
    ],
)
def test_in_a_notebook_the_function_and_what_it_reads_count(old, new, edited, keeps_source):
    records = (of_cell(text, keeps_source) for text in (CELL, CELL.replace(old, new)))
    assert bool(edited_lines(*records)) == edited
