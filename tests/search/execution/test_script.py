"""What the user's code sets up before a study reaches its trainings."""

import os
import subprocess
import sys
from argparse import Namespace
from types import ModuleType

from dropscout import Study
from dropscout.search.execution.script import package
from dropscout.search.prepare import prepare
from dropscout.search.workers import Binding
from tests.commands import rows, write

FILES = {
    "zoo.py": """
        MODELS = {}
        WIDTH = 8
        UNSET = object()

        class Config:
            depth = 1

        def register(function):
            MODELS[function.__name__] = function
            return function

        def build(name, seed=UNSET):
            assert seed is UNSET
            return MODELS[name](), WIDTH, Config.depth
    """,
    "plugin.py": "import zoo\n\n@zoo.register\ndef imported():\n    return 'imported'",
    "script.py": """
        import os, sys
        import torch
        import dropscout, plugin, zoo

        with open("top_level_runs", "a") as file:
            file.write("x")
        torch.set_default_dtype(torch.float64)
        torch.set_float32_matmul_precision("medium")
        os.environ["FROM_SCRIPT"] = "yes"
        zoo.WIDTH, zoo.Config.depth = 64, 3

        @zoo.register
        def local():
            return "local"

        def ones(self):
            torch.nn.init.ones_(self.weight)

        torch.nn.Linear.reset_parameters = ones

        def train(trial):
            assert torch.zeros(1).dtype == torch.float64
            assert torch.get_float32_matmul_precision() == "medium"
            assert torch.backends.cudnn.deterministic
            assert (os.environ["FROM_SCRIPT"], sys.argv[1:]) == ("yes", ["--fast"])
            assert zoo.build("imported") == ("imported", 64, 3)
            assert zoo.build("local") == ("local", 64, 3)
            assert torch.nn.Linear(2, 2).weight.sum() == 4
            torch.set_default_dtype(torch.float16)
            return trial.dropout["a"]

        if __name__ == "__main__":
            torch.backends.cudnn.deterministic = True
            tables = {"search": {"confirm_seeds": 0}, "resources": {"cpus": 1}}
            dropout = {"sites": ["a"], "rates": [0.1, 0.2]}
            dropscout.run(dropscout.Study(model={"objective": train}, dropout=dropout, **tables))
    """,
}


def packaged(objective, joined=False):
    study = Study(model={"objective": objective}, dropout={"sites": ["a"]})
    return package(prepare(study), joined=joined)[0]


def test_a_scripts_set_up_reaches_each_training_and_is_run_once(tmp_path):
    write(tmp_path, FILES)
    command = [sys.executable, "script.py", "--fast"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert [row["state"] for row in rows(tmp_path / "runs" / "study")] == ["complete"] * 3
    assert (tmp_path / "top_level_runs").read_text() == "x"


def test_a_files_imports_and_variables_are_sent_but_no_password(tmp_path, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", "secret")
    monkeypatch.setenv("FROM_FILE", "no")
    monkeypatch.setattr(sys, "path", list(sys.path))
    source = """
        import importlib, os
        from xml.dom import minidom
        from file_loop import train
        importlib.import_module("file_plugin")
        os.environ["FROM_FILE"] = "yes"
    """
    write(tmp_path, {"my.py": source, "file_plugin.py": "", "file_loop.py": "def train(t): ..."})
    setup = packaged(f"{tmp_path / 'my.py'}:train", joined=True)
    assert {"xml.dom.minidom", "file_plugin"} <= set(setup.imports)
    assert "pytest" not in setup.imports
    assert setup.variables["FROM_FILE"] == "yes"
    assert not {"PGPASSWORD", "PATH", "HOME"} & set(setup.variables)


def test_a_notebooks_imports_are_read_from_its_cells(monkeypatch):
    notebook = ModuleType("__main__")
    cells = ["from xml.dom.minidom import Node", "not Python", "def train(trial): ..."]
    vars(notebook).update(In=cells, get_ipython=None)
    exec(cells[0] + os.linesep + cells[2], vars(notebook))
    monkeypatch.delitem(sys.modules, "__main__")
    monkeypatch.setitem(sys.modules, "__main__", notebook)
    assert packaged(notebook.train).imports == ["xml.dom.minidom"]


def test_another_machine_keeps_its_own_device_and_paths(monkeypatch):
    module = Namespace(DEVICE="cuda", DATA="/node/project/data", RATE=0.1)
    monkeypatch.setitem(sys.modules, "options", module)
    for name, value in {"DEVICE": "cpu", "DATA": "/head/project/data", "RATE": 0.5}.items():
        Binding("options", (name,), value).apply(foreign_folder="/head/project")
    assert module == Namespace(DEVICE="cuda", DATA="/node/project/data", RATE=0.5)
