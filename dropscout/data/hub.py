"""Splits of a Hugging Face dataset, on the hub or in a local folder."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from dropscout.data.downloads import announce, brief, shown_size
from dropscout.data.layouts import Selection, Table, listed
from dropscout.data.readers import read_arrow, read_table
from dropscout.data.sources import Source
from dropscout.errors import InputError, unknown_name
from dropscout.spaces.data_section import SPLITS, DataSection

USUAL_NAMES = {
    "train": ("train",),
    "validation": ("validation", "dev", "valid", "val", "validation_matched"),
    "test": ("test", "test_matched"),
}


def hub_identity(hub: str) -> object:
    """A folder's content, or a hub dataset's name: that is fetched once and then kept."""
    folder = Path(hub)
    if not folder.is_dir():
        return hub
    files = sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return [
        [file.as_posix(), Source("hub", str(folder / file)).identity()]
        for file in files
        if not any(part.startswith(".") for part in file.parts)
    ]


def read_hub(hub: str, section: DataSection, selection: Selection) -> dict[str, Table]:
    """The splits that no file in `section` replaces."""
    try:
        available, features = _fetch(hub, section.config)
    # Each major version of the hub's client raises the errors of another HTTP library.
    except Exception as error:
        raise InputError(
            f"data.hub: cannot load {hub!r} ({brief(error.__cause__ or error)}); check the name, "
            "data.config and the connection, or point data.train, data.validation and data.test "
            "at local files"
        ) from error
    wanted = [split for split in SPLITS if getattr(section, split) is None]
    names = {split: name for split in wanted if (name := _name(split, section.splits, available))}
    tables = {}
    for split, name in names.items():
        origin = f"data.hub: {hub}, split {name}"
        if isinstance(available[name], list):
            tables[split] = _read_files(available[name], features, selection, origin)
        else:
            tables[split] = read_arrow(available[name].data.table, selection, origin)
        if name != split:
            tables[split].notices.append(f"taken from the dataset's split {name!r}")
    unused = [name for name in available if name not in (*names.values(), *SPLITS)]
    if unused:
        tables["train"].notices.append(
            f"the dataset also has {listed(unused)}, which data.splits could name"
        )
    return tables


def _fetch(hub: str, config: str | None) -> tuple[Mapping[str, Any], Mapping[str, Any]]:
    """Each split as a `Dataset` or as the paths of its CSV files, and the declared features."""
    import datasets

    if Path(hub, "dataset_dict.json").is_file():
        return datasets.load_from_disk(hub), {}
    if Path(hub, "state.json").is_file():
        return {"train": datasets.load_from_disk(hub)}, {}
    builder = datasets.load_dataset_builder(hub, config)
    if not (Path(hub).exists() or Path(builder.cache_dir).exists()):
        size = builder.info.download_size
        announce("hub", f"{shown_size(size)} from {hub}" if size else hub)
    if builder.name == "csv":
        # `datasets` would read `n/a` as missing, and join rows after an unclosed quotation mark.
        files = {str(name): list(paths) for name, paths in builder.config.data_files.items()}
        return datasets.DownloadManager().download(files), builder.info.features or {}
    builder.download_and_prepare()
    return {str(name): split for name, split in builder.as_dataset().items()}, {}


def _read_files(
    paths: Sequence[str], features: Mapping[str, Any], selection: Selection, origin: str
) -> Table:
    table, *others = (read_table(Source("hub", str(path)), selection) for path in paths)
    for other in others:
        table.origin, table.unit = origin, "one file's line"
        table.rows += other.rows
        table.notices += other.notices
    layout = selection.find(table.columns)
    if layout and layout[2] is not None:
        table.class_names = getattr(features.get(table.columns[layout[2]]), "names", ())
    return table


def _name(split: str, given: Mapping[str, str], available: Collection[str]) -> str | None:
    usual = [name for name in USUAL_NAMES[split] if name not in given.values()]
    candidates = [given[split]] if split in given else usual
    name = next((name for name in candidates if name in available), None)
    if name is None and (split in given or split == "train"):
        problem = unknown_name("split", given.get(split, split), available)
        raise InputError(f"data.splits.{split}: {problem}")
    return name
