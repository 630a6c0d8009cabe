"""What a model offers to a study: its dropout sites and its settings."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from dropscout.spaces.configuration import STANDARD, Scalar


@dataclass(frozen=True)
class Site:
    """A place in a model where dropout can go."""

    name: str
    description: str = ""
    shape: tuple[int | str, ...] = ()
    """Of the tensor dropped, for display."""
    kinds: tuple[str, ...] = (STANDARD,)
    """The kinds of dropout that differ from each other here."""
    rate: float = 0.0
    """The rate that the model itself has here. All sites' rates are its original placement."""


@dataclass(frozen=True)
class Setting:
    """A key of `[space]`. Its values have the type of its default."""

    default: Scalar
    description: str
    low: float | None = None
    high: float | None = None
    """Inclusive bounds."""
    choices: tuple[str, ...] = ()


@dataclass(frozen=True)
class Catalogue:
    """Known without torch or data, so that a study file's mistakes are found at once."""

    settings: Mapping[str, Setting]
    sites: tuple[Site, ...] = ()
    """Empty where only running the model can tell."""
    usual_space: Mapping[str, tuple[Scalar, ...]] = field(default_factory=dict)
    """What is searched when the study has no `[space]` table."""

    @property
    def defaults(self) -> dict[str, Scalar]:
        return {key: setting.default for key, setting in self.settings.items()}
