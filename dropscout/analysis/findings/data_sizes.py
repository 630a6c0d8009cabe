"""How the best single site changes with the amount of training data."""

from collections.abc import Sequence

import numpy as np

from dropscout.analysis.findings.best import Best
from dropscout.analysis.interval import positive
from dropscout.analysis.results import DataSize
from dropscout.analysis.statistics import Comparisons, ResponseModel
from dropscout.analysis.table import TrialTable
from dropscout.analysis.wording import counted, listed


def training_examples(table: TrialTable, train_size: float) -> int | None:
    """`train_size` as a number of examples, where a table says 0 or nothing for all of them."""
    if 0 < train_size < np.inf:
        return int(train_size)
    found = (table.record or {}).get("data") or {}
    examples: int | None = found.get("splits", {}).get("train", {}).get("examples")
    return examples


def data_sizes(studies: Sequence[Comparisons]) -> tuple[DataSize, ...]:
    """Each of `studies` is at its largest size."""
    slices = []
    for study in studies:
        trainings = study.trainings
        sizes = trainings.train_size[trainings.complete & ~trainings.confirming]
        slices += [(study, size) for size in np.unique(sizes) if trainings.table.sites]
    if len(slices) < 2:
        return ()
    each = (
        study
        if size == study.model.trained.train_size
        else Comparisons(ResponseModel(study.trainings, size), study.margin)
        for study, size in slices
    )
    found = filter(None, map(_best_site, each))
    return tuple(sorted(found, key=lambda size: size.train_size or np.inf))


def trend(sizes: Sequence[DataSize]) -> str | None:
    if len(sizes) < 2:
        return None
    several = len({size.study for size in sizes}) > 1

    def where(size: DataSize) -> str:
        amount = counted(size.train_size, "training example") if size.train_size else "all the data"
        if not several:
            return f"with {amount}"
        return f"in {size.study}" + (f" ({amount})" if size.train_size else "")

    sites = [size.units.sites(size.best.configuration.dropout) for size in sizes]
    if len(set(sites)) == 1:
        return f"The leading site is {sites[0]} throughout: {listed(map(where, sizes))}."
    changes = listed(f"{site} {where(size)}" for site, size in zip(sites, sizes, strict=True))
    clear = {s for s, size in zip(sites, sizes, strict=True) if positive(size.lead)}
    if len(clear) < 2:
        return f"The leading site is {changes}, but that change is within the noise."
    caveat = " These studies may differ in more than their amount of data." * several
    return f"The best site changes measurably: {changes}.{caveat}"


def _best_site(comparisons: Comparisons) -> DataSize | None:
    single = comparisons.design.one_site()
    if not single.any():
        return None
    best, table = Best.of(comparisons, single), comparisons.trainings.table
    own = comparisons.design.placed(best.score.configuration.dropout)
    return DataSize(
        study=table.name,
        train_size=training_examples(table, comparisons.model.trained.train_size),
        best=best.score,
        gain=best.gain,
        lead=comparisons.gain(own, single & ~own),
        units=comparisons.trainings.units,
    )
