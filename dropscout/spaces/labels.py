"""The short names by which reports speak of sites."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from dropscout.errors import InputError, unknown_name

LONGEST_LABEL = 60


def check_labels(labels: Mapping[str, str], sites: Collection[str]) -> None:
    for site, label in labels.items():
        if site not in sites:
            raise InputError(f"dropout.labels: {unknown_name('site', site, sites)}")
        if not (label.strip() and label.isprintable() and len(label) <= LONGEST_LABEL):
            raise InputError(
                f"dropout.labels.{site}: a label is one line of 1 to {LONGEST_LABEL} characters"
            )
    shown = Counter(labels.get(site, site) for site in sites)
    for label, count in shown.items():
        if count > 1:
            raise InputError(f"dropout.labels: {label!r} would stand for {count} sites")


def site_labels(given: Mapping[str, str], found: Iterable[Mapping[str, str]]) -> dict[str, str]:
    """`dropout.labels`, completed by the labels that each training made from its model."""
    versions: dict[str, set[str]] = {}
    for labels in found:
        for site, label in labels.items():
            versions.setdefault(site, set()).add(label)
    automatic = {}
    for site, seen in versions.items():
        # Models of several depths agree on a site's role, but not on its layers.
        agreed = seen if len(seen) == 1 else {label.partition(",")[0] for label in seen}
        if len(agreed) == 1 and site not in given:
            automatic[site] = min(agreed)
    shown = Counter([*given.values(), *automatic.values(), *versions])
    return {site: label for site, label in automatic.items() if shown[label] == 1} | dict(given)
