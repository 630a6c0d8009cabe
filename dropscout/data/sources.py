"""The files that a study names: a path or a URL, compressed or not, or a member of a zip."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any

from dropscout.data.cache import file_digest
from dropscout.data.downloads import brief, download
from dropscout.errors import InputError
from dropscout.spaces.data_section import is_url

DECOMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
BUFFER_BYTES = 1 << 20
SMALL_BYTES = 1 << 20
WEB_PAGE = re.compile(rb"\W*<(!doctype html|html)", re.IGNORECASE)


class _UnreadableError(InputError):
    """The bytes are at fault, and not what the study asks of them."""


@dataclass(frozen=True)
class Source:
    key: str
    """Its key in `[data]`."""
    location: str
    """A path or a URL; `archive.zip#member` names one file in a zip."""

    def __str__(self) -> str:
        return f"data.{self.key}: {self.location}"

    def identity(self) -> list[str]:
        """Changes when the content does. A URL is downloaded once, so it stands for its content."""
        file, member = self._file_and_member()
        with self._reading():
            return [file if is_url(file) else file_digest(Path(file)), member]

    @contextmanager
    def open(self) -> Iterator[io.BufferedReader]:
        """The decompressed bytes."""
        file, member = self._file_and_member()
        if not is_url(file):
            with self._opened(Path(file), member) as stream:
                yield stream
            return
        path = download(self.key, file, member, lambda archive: self._choose(archive, member))
        try:
            with self._reading(), path.open("rb") as raw:
                start = raw.read(1000)
            if WEB_PAGE.match(start):
                raise _UnreadableError(
                    f"{self}: the answer is a web page, such as a proxy's login, and not the file"
                )
            with self._opened(path, member) as stream:
                yield stream
        except InputError as error:
            # A small file may be a server's apology. A large one that opens is worth keeping.
            with suppress(OSError):
                if isinstance(error, _UnreadableError) or path.stat().st_size < SMALL_BYTES:
                    path.unlink()
            raise

    @contextmanager
    def _opened(self, path: Path, member: str) -> Iterator[io.BufferedReader]:
        with self._reading(), ExitStack() as stack:
            stream: Any = stack.enter_context(path.open("rb", buffering=0))
            suffix = path.suffix.lower()
            if suffix == ".zip":
                archive = stack.enter_context(zipfile.ZipFile(stream))
                chosen = self._choose(archive, member)
                stream = stack.enter_context(archive.open(chosen))
                suffix = PurePosixPath(chosen).suffix.lower()
            if suffix in DECOMPRESSORS:
                stream = stack.enter_context(DECOMPRESSORS[suffix](stream))
            yield stack.enter_context(io.BufferedReader(stream, BUFFER_BYTES))

    def _file_and_member(self) -> tuple[str, str]:
        parts = re.fullmatch(r"(.*\.zip)#(.*)", self.location, re.IGNORECASE)
        return (parts[1], parts[2]) if parts else (self.location, "")

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (
            OSError,
            EOFError,
            NotImplementedError,  # a zip's compression method
            zipfile.BadZipFile,
            zlib.error,
            lzma.LZMAError,
        ) as error:
            cause = getattr(error, "strerror", None) or brief(error)
            raise _UnreadableError(f"{self}: cannot be read: {cause}") from error

    def _choose(self, archive: zipfile.ZipFile, member: str) -> str:
        names = [
            name
            for name in archive.namelist()
            if not name.endswith("/") and not PurePosixPath(name).name.startswith(".")
        ]
        matches = [name for name in names if member in ("", name, PurePosixPath(name).name)]
        if len(matches) != 1:
            raise InputError(
                f"{self}: name one file of the zip, as in {self._file_and_member()[0]}#FILE; "
                f"it holds: {', '.join(map(repr, names)) or 'nothing'}"
            )
        if archive.getinfo(matches[0]).flag_bits & 1:
            raise InputError(f"{self}: the zip needs a password; unpack it first")
        return matches[0]
