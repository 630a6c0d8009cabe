"""Prepared arrays on disk, found by the content that they were made from."""

import hashlib
import io
import json
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from filelock import FileLock
from numpy.typing import NDArray

from dropscout.errors import InputError
from dropscout.files import write_atomically

Entry = tuple[Mapping[str, NDArray[Any]], Mapping[str, Any]]
"""Named arrays, and facts that JSON can hold."""

ALWAYS_HASHED_BYTES = 16 << 20


def cache_folder() -> Path:
    given = os.environ.get("DROPSCOUT_CACHE")
    return Path(given).expanduser() if given else platformdirs.user_cache_path("dropscout")


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def file_digest(path: Path) -> str:
    """A hash of the bytes. That of a large file is remembered until the file is touched."""
    status = path.stat()
    stamp = (str(path), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    memo = cache_folder() / "digests" / digest(stamp)
    if memo.is_file():
        return memo.read_text()
    with path.open("rb") as file:
        result = hashlib.file_digest(file, "sha256").hexdigest()
    if status.st_size > ALWAYS_HASHED_BYTES:
        with writing(memo):
            write_atomically(memo, result)
    return result


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Holds the sole right to write `path` in the cache. A killed holder's lock is released."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{path}.lock"):
            yield
    except OSError as error:
        raise InputError(
            f"cannot write to the cache in {cache_folder()}: {error.strerror or error}; "
            "set DROPSCOUT_CACHE to another folder"
        ) from error


def cached(inputs: object, prepare: Callable[[], Entry]) -> Entry:
    """What `prepare` makes of these inputs, made once, with the arrays memory-mapped."""
    # With this package's source in the key, no version reads what another one prepared.
    code = [file_digest(path) for path in sorted(Path(__file__).parent.glob("*.py"))]
    folder = cache_folder() / "corpora" / digest([code, inputs])[:32]
    if entry := _read_if_whole(folder):
        return entry
    with writing(folder):
        if entry := _read_if_whole(folder):
            return entry
        _write(folder, prepare())
        return _read(folder)


def _write(folder: Path, entry: Entry) -> None:
    arrays, facts = entry
    shutil.rmtree(folder, ignore_errors=True)
    for name, array in arrays.items():
        content = io.BytesIO()
        np.save(content, array)
        write_atomically(folder / f"{name}.npy", content.getvalue())
    # Written last: an entry without it was interrupted.
    write_atomically(folder / "entry.json", json.dumps({"arrays": list(arrays), "facts": facts}))


def _read(folder: Path) -> Entry:
    entry = json.loads((folder / "entry.json").read_bytes())
    # Plain views, because slicing the `memmap` subclass is slow.
    arrays = {
        name: np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r")) for name in entry["arrays"]
    }
    return arrays, entry["facts"]


def _read_if_whole(folder: Path) -> Entry | None:
    try:
        return _read(folder)
    except (OSError, ValueError, EOFError):
        return None
