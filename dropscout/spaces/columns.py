"""The trial table's own columns, whose names no setting may take."""

RATE_PREFIX = "dropout."
KIND_PREFIX = "kind."
STUDY_PREFIX = "study."
"""Columns of trials.csv that repeat a fact about the whole study on every row."""
OTHER_PREFIX = "other."
"""Metrics other than the study's, which are shown and never decided on."""
SITE_PREFIXES = (RATE_PREFIX, KIND_PREFIX)

SCORES = ("validation", "reserved", "test")
FINALIST = "finalist"
EXAMPLE_NOISE = "example_noise"
"""Stands in for the per-example scores, which trials.csv lacks."""
BOOKKEEPING = (
    *("trial", "stage", "state", "seed", *SCORES, "best_step", "seconds", "pack", "look", "error"),
    *(FINALIST, EXAMPLE_NOISE),
)


def is_own_column(name: str) -> bool:
    return name in BOOKKEEPING or name.startswith((*SITE_PREFIXES, STUDY_PREFIX, OTHER_PREFIX))
