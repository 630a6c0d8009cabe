"""What a study does with the dropout that a model has of its own."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from dropscout.spaces.patterns import matches

OWN_DROPOUT = "own_dropout"
"""Its key in `Outcome.as_run`."""


@dataclass(frozen=True)
class OwnDropout:
    """What a training found in its model, at the study's sites and elsewhere."""

    replaced: Sequence[str] = ()
    """The listed sites at which the model had a rate."""
    kept: Mapping[str, float] = field(default_factory=dict)
    """By path, the rates at places that the study does not list."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """By site, a short name, where the site's own is not one."""
    blocks: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The paths of each site whose rate changed with depth."""

    def changed_by(self, listed: Collection[str]) -> list[str]:
        """The places that a study of the sites in `listed` would treat otherwise."""
        unlisted = [site for site in self.replaced if site not in listed]
        return unlisted + [path for site in listed for path in matches(site, self.kept)]


def kept_notice(kept: Mapping[str, float]) -> str:
    """Repeated layers are named once."""
    places: dict[tuple[str, float], list[str]] = {}
    for path, rate in kept.items():
        places.setdefault((re.sub(r"(?<=\.)\d+(?=\.)", "*", path), rate), []).append(path)
    rates = ", ".join(
        f"{paths[0] if len(paths) == 1 else f'{pattern} ({len(paths)} places)'} at {rate:g}"
        for (pattern, rate), paths in places.items()
    )
    return (
        "The model keeps its own dropout where the study lists no site, in every training, "
        f'"no dropout" included: {rates}. To change that, list it in dropout.sites; '
        'dropout.others = "off" switches off all but stochastic depth.'
    )
