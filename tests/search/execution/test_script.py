"""What the user's code sets up before a study reaches its trainings."""

import os
import sys
from argparse import Namespace
from types import ModuleType

from dropscout import Study
from dropscout.search.execution.script import package
from dropscout.search.prepare import prepare
from dropscout.search.workers import Binding, Finished, Work
from tests.commands import write
from tests.search.workers.driving import training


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


ORDINARY = """
    import functools, multiprocessing, pickle, typing
    from dataclasses import dataclass
    from sys import version_info

    if typing.TYPE_CHECKING:
        from dropscout import Trial

    @dataclass
    class Options:
        width: int = 3
        owner: Trial = None

    class Shape:
        depth: int

    @functools.lru_cache
    def factorial(n: int) -> Later:
        return n * factorial(n - 1) if n else 1

    def train(trial: Trial):
        assert version_info.major == 3
        assert typing.get_type_hints(Shape) == {"depth": int}
        assert pickle.loads(pickle.dumps(Options())) == Options()
        for method in (None, "spawn", "forkserver"):
            with multiprocessing.get_context(method).Pool(1) as pool:
                assert pool.apply_async(factorial, [3]).get(60) == 6
                assert pool.apply_async(Options, [5]).get(60) == Options(5)
        return trial.dropout["a"]
"""


def test_a_files_code_may_use_lazy_annotations_caches_and_processes(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    write(tmp_path, {"my.py": ORDINARY})
    study = Study(model={"objective": f"{tmp_path / 'my.py'}:train"}, dropout={"sites": ["a"]})
    experiment = prepare(study)
    work = Work(*package(experiment, joined=False))
    # A worker has never run the file.
    monkeypatch.delitem(sys.modules, experiment.functions["model.objective"].__module__)
    with training(work, tmp_path, next(iter(experiment.space.grid()))) as train:
        assert train()[Finished][0].outcome.failure is None
