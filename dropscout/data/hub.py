"""Splits of a Hugging Face dataset, on the hub or in a local folder."""

from collections.abc import Collection, Sequence
from pathlib import Path

from dropscout.data.layouts import Selection, Table
from dropscout.data.readers import read_arrow
from dropscout.data.sources import Source, brief
from dropscout.errors import InputError, unknown_name
from dropscout.spaces.data_section import DataSection

USUAL_SPLITS = {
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


def read_hub(
    hub: str, section: DataSection, wanted: Sequence[str], selection: Selection
) -> dict[str, Table]:
    import datasets

    try:
        dataset = datasets.load_dataset(hub, section.config)
    except (OSError, ValueError, RuntimeError, datasets.exceptions.DatasetsError) as error:
        raise InputError(
            f"data.hub: cannot load {hub!r} ({brief(error)}); check the name and the connection, "
            "or point data.train, data.validation and data.test at local files"
        ) from error
    return {
        split: read_arrow(dataset[name].data.table, selection, f"data.hub: {hub}, split {name}")
        for split in wanted
        if (name := _split_name(split, section, dataset))
    }


def _split_name(split: str, section: DataSection, available: Collection[str]) -> str | None:
    given = {str(ours): theirs for ours, theirs in section.splits.items()}
    if split in given:
        names = [given[split]]
    else:
        names = [name for name in USUAL_SPLITS[split] if name not in given.values()]
    name = next((name for name in names if name in available), None)
    if name is None and (split in given or split == "train"):
        problem = unknown_name("split", given.get(split, split), available)
        raise InputError(f"data.splits.{split}: {problem}")
    return name
