"""Where a training's folder is, on a node that may not see the run's folder."""

import uuid
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from dropscout.files import write_atomically
from dropscout.search.workers.messages import Assignment
from dropscout.training.protocol import Pack

ID_FILE = ".id"


def study_id(run_folder: Path, *, renew: bool) -> str:
    """It tells the run's folder from another with the same path, and a study from its successor."""
    file = run_folder / ID_FILE
    if renew or not file.is_file():
        write_atomically(file, uuid.uuid4().hex)
    return file.read_text()


def with_folder_here(assignment: Assignment) -> Pack:
    pack, study = assignment.pack, assignment.study_id
    if pack.folder is None or study is None:
        return pack
    with suppress(OSError):
        if (pack.folder.parents[1] / ID_FILE).read_text() == study:
            return pack

    from dropscout.data.cache import cache_folder

    return replace(pack, folder=cache_folder() / "trials" / study / pack.folder.name)
