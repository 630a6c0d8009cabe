"""What `plan`, the record and the report say about a study's data."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class SplitSummary:
    examples: int
    dropped: int = 0


@dataclass(frozen=True)
class DataSummary:
    splits: Mapping[str, SplitSummary]
    hashes: Mapping[str, str]
    """Split name, or `embeddings` -> a hash of the content as read, wherever it is stored."""
    labels: tuple[str, ...] = ()
    majority: float | None = None
    """Validation accuracy of always answering the commonest training class."""
    notices: tuple[str, ...] = ()
    """Sentences for the user: rows dropped and why, overlapping splits, synthetic data."""
