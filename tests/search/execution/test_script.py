"""What the user's code sets up before a study reaches its trainings."""

import os
import sys
from argparse import Namespace
from types import ModuleType

from dropscout import Study
from dropscout.search.execution.script import package
from dropscout.search.prepare import prepare
from dropscout.search.workers import Binding
from tests.commands import write


def packaged(objective, joined=False):
    study = Study(model={"objective": objective}, dropout={"sites": ["a"]})
    return package(prepare(study), joined=joined)[0]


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
