"""A study's `[data]` table to what models train on."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from dropscout.data import synthetic
from dropscout.data.cache import Entry, cached
from dropscout.data.corpus import Corpus, Split
from dropscout.data.hub import hub_identity, read_hub
from dropscout.data.indexing import encode
from dropscout.data.layouts import Row, Selection
from dropscout.data.pairs import Pairs, prepare_splits
from dropscout.data.readers import read_table
from dropscout.data.sources import Source
from dropscout.data.summary import DataSummary, SplitSummary
from dropscout.data.vectors import read_vectors
from dropscout.errors import InputError
from dropscout.spaces.data_section import FILE_KEYS, SPLITS, DataSection

SPLIT_ARRAYS = ("premises", "hypotheses", "labels")


def load_corpus(
    section: DataSection, *, keep_case: bool = False, with_tags: bool = False
) -> tuple[Corpus, DataSummary]:
    """The tokenised corpus and its word vectors, as read-only arrays mapped from the cache.

    With `with_tags`, tokens and tags are the leaves of the corpus's parses, if every pair has them.
    """
    inputs = section.model_dump() | {
        key: source.identity() for key, source in _sources(section).items()
    }
    if section.hub is not None:
        inputs["hub"] = hub_identity(section.hub)
    return _unpack(
        cached(
            [inputs, keep_case, with_tags], lambda: _pack(*_prepare(section, keep_case, with_tags))
        )
    )


def load_pairs(section: DataSection) -> tuple[dict[str, Pairs], DataSummary]:
    """The splits as text, for models that bring their own tokeniser: pairs or single texts."""
    splits, summary = _read_splits(section, parses=False)
    return {
        split: Pairs(
            [row.premise for row in rows],
            [row.hypothesis for row in rows],
            np.array([row.label for row in rows], np.int64),
        )
        for split, rows in splits.items()
    }, summary


def _sources(section: DataSection) -> dict[str, Source]:
    locations = {key: getattr(section, key) for key in FILE_KEYS}
    return {key: Source(key, place) for key, place in locations.items() if place is not None}


def _read_splits(section: DataSection, parses: bool) -> tuple[dict[str, list[Row]], DataSummary]:
    if section.synthetic is not None:
        splits, summary = prepare_splits(synthetic.generate(section.synthetic), ())
        return splits, _noting(summary, synthetic.NOTICE)
    selection = Selection(section.columns, parses)
    files = _sources(section)
    tables = {split: read_table(files[split], selection) for split in SPLITS if split in files}
    if section.hub is not None:
        tables |= read_hub(section.hub, section, selection)
    single = {split for split, table in tables.items() if selection.is_single(table.columns)}
    for split, table in tables.items():
        if (split in single) != ("train" in single):
            raise InputError(f"{table.origin}: one split has pairs, and another single sentences")
    if single and "text" not in section.columns:
        train = tables["train"]
        column = train.columns[selection.require(train.columns, train.origin)[0] or 0]
        train.notices.append(f"read as single sentences, from the column {column!r}")
    ordered = {split: tables[split] for split in SPLITS if split in tables}
    return prepare_splits(ordered, section.labels, single=bool(single))


def _prepare(section: DataSection, keep_case: bool, with_tags: bool) -> tuple[Corpus, DataSummary]:
    splits, summary = _read_splits(section, parses=with_tags)
    if not splits["train"][0].hypothesis:
        raise InputError(
            "data: these are single sentences, and the built-in models compare two; use a Hugging "
            'Face model, as in model.name = "hf:NAME", or name a premise and a hypothesis in '
            "data.columns"
        )
    corpus = encode(splits, summary.labels, keep_case=keep_case)
    if section.embeddings is not None:
        vectors, found = read_vectors(Source("embeddings", section.embeddings), corpus.vocabulary())
    elif section.synthetic_vectors:
        vectors = synthetic.vectors(corpus.vocabulary())
        found = np.ones(len(vectors), bool)
    else:
        return corpus, summary
    hashes = {**summary.hashes, "embeddings": hashlib.sha256(vectors.data).hexdigest()}
    summary = replace(summary, hashes=hashes)
    if section.embeddings is not None:
        coverage = (
            f"The word vectors cover {found.sum():,} of {len(found):,} words, "
            f"and {found[corpus.tokens].mean():.1%} of the tokens."
        )
        summary = _noting(summary, coverage)
    return replace(corpus, vectors=vectors, has_vector=found), summary


def _noting(summary: DataSummary, notice: str) -> DataSummary:
    return replace(summary, notices=(*summary.notices, notice))


def _pack(corpus: Corpus, summary: DataSummary) -> Entry:
    arrays = {name: value for name, value in vars(corpus).items() if isinstance(value, np.ndarray)}
    for split, pairs in corpus.splits.items():
        arrays |= {f"{split}.{name}": getattr(pairs, name) for name in SPLIT_ARRAYS}
    return arrays, {"summary": asdict(summary), "tag_names": corpus.tag_names}


def _unpack(entry: Entry) -> tuple[Corpus, DataSummary]:
    arrays, facts = entry
    stored = facts["summary"]
    summary = DataSummary(
        {split: SplitSummary(**counts) for split, counts in stored["splits"].items()},
        stored["hashes"],
        tuple(stored["labels"]),
        stored["majority"],
        tuple(stored["notices"]),
    )
    splits = {
        split: Split(*(arrays[f"{split}.{name}"] for name in SPLIT_ARRAYS))
        for split in summary.splits
    }
    shared: Mapping[str, Any] = {name: array for name, array in arrays.items() if "." not in name}
    tag_names = tuple(facts["tag_names"])
    return Corpus(splits=splits, labels=summary.labels, tag_names=tag_names, **shared), summary
