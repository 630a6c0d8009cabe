"""Fetching a file into the cache, once: from the Hugging Face hub, or by HTTP."""

import logging
import shutil
import sys
import zipfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urlsplit

from dropscout.data.cache import cache_folder, digest, writing
from dropscout.errors import InputError
from dropscout.files import printable
from dropscout.spaces.data_section import HUB_SCHEME

BLOCK_BYTES = 4 << 20

Choose = Callable[[zipfile.ZipFile], str]


def download(key: str, url: str, member: str, choose: Choose) -> Path:
    """The file at `url`; of a zip on the hub, only the `member`, which `choose` finds."""
    on_hub = url.startswith(HUB_SCHEME)
    part = member if on_hub else ""
    name = PurePosixPath(part or urlsplit(url).path).name
    path = cache_folder() / "downloads" / f"{digest(url + part)[:16]}-{name[-100:]}"
    if path.is_file():
        return path
    with writing(path):
        if path.is_file():
            return path
        scratch = path.with_name(f"{path.name}.partial")
        scratch.mkdir(exist_ok=True)
        try:
            if on_hub:
                fetched = _from_hub(key, url, choose if part else None, scratch)
            else:
                fetched = _by_http(key, url, scratch)
            fetched.replace(path)
        except InputError:
            raise
        # Each major version of the hub's client raises the errors of another HTTP library.
        except Exception as error:
            raise InputError(
                f"data.{key}: {url}: the download failed ({brief(error)}); check the address and "
                f"the connection, or point data.{key} at a local file"
            ) from error
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
    return path


def _by_http(key: str, url: str, scratch: Path) -> Path:
    import pooch

    # pooch otherwise logs advice that is meant for package authors.
    pooch.get_logger().setLevel(logging.WARNING)
    announce(key, url)
    return Path(pooch.retrieve(url, None, fname="file", path=scratch, progressbar=True))


def _from_hub(key: str, url: str, choose: Choose | None, scratch: Path) -> Path:
    from huggingface_hub import HfFileSystem, hf_hub_download

    hub = HfFileSystem(skip_instance_cache=True)
    if choose:
        with hub.open(url, block_size=BLOCK_BYTES) as remote, zipfile.ZipFile(remote) as archive:
            entry = archive.getinfo(choose(archive))
            announce(key, f"{shown_size(entry.compress_size)} of {url}")
            return _extract(archive, entry, scratch / "file")
    announce(key, f"{shown_size(hub.info(url)['size'])} from {url}")
    place: Any = hub.resolve_path(url)
    repository = {"repo_type": place.repo_type, "revision": place.revision}
    return Path(hf_hub_download(place.repo_id, place.path_in_repo, local_dir=scratch, **repository))


def _extract(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, path: Path) -> Path:
    """Reading to the end checks the entry's CRC."""
    from tqdm import tqdm

    shown = {"total": entry.file_size, "desc": "Unpacked", "disable": None}
    with (
        archive.open(entry) as packed,
        tqdm.wrapattr(packed, "read", **shown) as watched,
        path.open("wb") as file,
    ):
        shutil.copyfileobj(watched, file)
    return path


def announce(key: str, what: str) -> None:
    text = f"Downloading {what} for data.{key}, once."
    if key == "embeddings":
        text += " To learn the word vectors instead, remove that key or add --set data.embeddings="
    print(printable(text), file=sys.stderr)


def shown_size(count: int) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{max(1, round(count / 1e6))} MB"


def brief(error: BaseException) -> str:
    """A library's error as part of a one-line message."""
    text = " ".join(str(error).split()) or type(error).__name__
    return text if len(text) <= 300 else f"{text[:300]}..."
