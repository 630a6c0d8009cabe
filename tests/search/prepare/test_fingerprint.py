import linecache
import sys
from types import ModuleType

import pytest

from dropscout.search.prepare.fingerprint import fingerprint
from dropscout.search.prepare.user_code import UserCode

FILES = {
    "my script.py": """
import argparse, functools, time
import our_package.layers
from our_settings import DEPTH

EPOCHS = 3
STARTED = time.time()
BUDGET = 10
SIZES = {"hidden": 8}
SIZES["out"] = 2
if BUDGET:
    ACTIVATION = "relu"
parser = argparse.ArgumentParser()
parser.add_argument("--momentum", default=0.9)
parser.add_argument("--seeds", default=5)
args = parser.parse_args([])

class Net:
    width = 8

@functools.cache
def load():
    return "cached data"

def make():
    return "a model"

def fit(trial, make, loss):
    import our_helper
    BUDGET = our_package.layers.BIAS, SIZES, ACTIVATION, DEPTH, args.momentum, load()
    return Net.width * EPOCHS + STARTED

train = functools.partial(fit, make=make, loss="hinge")
""",
    "our_settings.py": "DEPTH = 2",
    "our_helper.py": "SCALE = 7",
    "our_package/__init__.py": "",
    "our_package/layers.py": "BIAS = True",
}

CELL = """
SIZES = [64, 64]
ACTIVATION = "relu"
accuracy = 0.5

class Net:
    def forward(self):
        return "tanh", SIZES, ACTIVATION

def fit(trial):
    accuracy = Net()
    return accuracy

train = dict(
    objective=lambda trial: fit(trial), budget=10)["objective"]
"""


def of_files(folder, old="", new=""):
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text.replace(old, new))
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        found = fingerprint(UserCode().load("model.objective", f"{folder / 'my script.py'}:train"))
    for name in [name for name in sys.modules if name.startswith("our_")]:
        del sys.modules[name]
    return found


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("BUDGET = 10", "BUDGET = 20", True),
        ("default=5", "default=6", True),
        ("def make():", "def make( ):  # tidied", True),
        ("EPOCHS = 3", "EPOCHS = 4", False),
        ("width = 8", "width = 9", False),
        ("* EPOCHS", "+ EPOCHS", False),
        ('["out"] = 2', '["out"] = 3', False),
        ("relu", "gelu", False),
        ("0.9", "0.8", False),
        ("cached data", "other data", False),
        ("a model", "another", False),
        ("hinge", "square", False),
        ("DEPTH = 2", "DEPTH = 3", False),
        ("SCALE = 7", "SCALE = 8", False),
        ("BIAS = True", "BIAS = False", False),
    ],
)
def test_only_code_that_the_function_reaches_counts_as_a_change(tmp_path, old, new, same):
    assert (of_files(tmp_path / "before") == of_files(tmp_path / "after", old, new)) == same


def of_cell(text, keeps_source):
    """As IPython runs a cell, or without its source, as a plain prompt does."""
    notebook = ModuleType("__main__")
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "__main__", notebook)
        if keeps_source:
            patch.setitem(linecache.cache, "<cell>", (0, None, text.splitlines(True), "<cell>"))
        exec(compile(text, "<cell>", "exec"), vars(notebook))
        return fingerprint(notebook.train)


@pytest.mark.parametrize("keeps_source", [True, False])
@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("budget=10", "budget=20", True),
        ("accuracy = 0.5", "accuracy = 0.6", True),
        ("tanh", "sigmoid", False),
        ("64]", "32]", False),
        ("relu", "gelu", False),
    ],
)
def test_a_notebooks_classes_and_settings_count(old, new, same, keeps_source):
    assert (of_cell(CELL, keeps_source) == of_cell(CELL.replace(old, new), keeps_source)) == same
