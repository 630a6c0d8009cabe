import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from dropscout.data import cache
from dropscout.data.loading import load_corpus
from dropscout.errors import InputError
from dropscout.spaces.data_section import DataSection


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("DROPSCOUT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def prepare():
    return {"numbers": np.arange(5)}, {"name": "five"}


def python(script):
    imports = "import os, time, numpy as np; from dropscout.data.cache import cached\n"
    return subprocess.Popen([sys.executable, "-c", imports + script], stdout=subprocess.PIPE)


def test_a_copy_elsewhere_maps_the_same_read_only_files(rows, write):
    paths = [write(name, rows) for name in ("a.jsonl", "é b/c.jsonl")]
    first, second = (load_corpus(DataSection(train=path, validation=path)) for path in paths)
    assert first[0].tokens.base.filename == second[0].tokens.base.filename
    assert not second[0].tokens.flags.writeable
    assert first[1] == second[1]


@pytest.mark.parametrize("threshold", [0, cache.ALWAYS_HASHED_BYTES])
def test_a_file_replaced_at_the_same_size_and_date_is_read_again(
    threshold, rows, write, monkeypatch
):
    monkeypatch.setattr(cache, "ALWAYS_HASHED_BYTES", threshold)
    path = Path(write("a.jsonl", rows))
    section = DataSection(train=str(path), validation=str(path))
    assert "geese" in load_corpus(section)[0].vocabulary()
    changed = Path(write("b.jsonl", path.read_text().replace("geese", "ducks")))
    os.utime(changed, ns=(path.stat().st_atime_ns, path.stat().st_mtime_ns))
    changed.replace(path)
    assert "ducks" in load_corpus(section)[0].vocabulary()


def test_a_large_file_is_hashed_once(write, monkeypatch):
    path = Path(write("large", bytes(cache.ALWAYS_HASHED_BYTES + 1)))
    first = cache.file_digest(path)
    monkeypatch.delattr("hashlib.file_digest")
    assert cache.file_digest(path) == first


def test_two_processes_prepare_once():
    script = """
def prepare():
    print("prepared")
    time.sleep(0.5)
    return {"numbers": np.arange(5)}, {}
print(cached("key", prepare)[0]["numbers"].sum())
"""
    outputs = [process.communicate()[0].split() for process in (python(script), python(script))]
    assert sorted(outputs) == [[b"10"], [b"prepared", b"10"]]


def test_a_process_that_dies_while_writing_leaves_nothing_that_is_used(folder):
    script = """
class Fatal:
    def __array__(self, *_, **__):
        os._exit(9)
cached("key", lambda: ({"numbers": np.zeros(5), "more": Fatal()}, {}))
"""
    with python(script) as process:
        assert process.wait() == 9
    assert list(folder.rglob("numbers.npy"))
    assert cache.cached("key", prepare)[0]["numbers"].sum() == 10


def test_a_damaged_entry_is_made_again(folder):
    cache.cached("key", prepare)
    (file,) = folder.rglob("numbers.npy")
    file.write_bytes(file.read_bytes()[:-8])
    assert cache.cached("key", prepare)[0]["numbers"].sum() == 10


def test_a_cache_that_cannot_be_written_says_what_to_set(folder):
    folder.write_text("a file in the way")
    with pytest.raises(InputError, match="set DROPSCOUT_CACHE"):
        cache.cached("key", prepare)
