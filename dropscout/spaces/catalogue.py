"""What a model offers to a study: its dropout sites and its settings."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from dropscout.spaces.configuration import STANDARD, Params, Scalar
from dropscout.spaces.depth import CONSTANT, with_depth


@dataclass(frozen=True)
class Site:
    """A place in a model where dropout can go."""

    name: str
    description: str = ""
    shape: tuple[int | str, ...] = ()
    """Of the tensor dropped, for display."""
    kinds: tuple[str, ...] = (STANDARD,)
    """The kinds of dropout that differ from each other here. The first is the default."""
    rate: float = 0.0
    """The rate that the model itself has here. All sites' rates are its original placement."""
    depth: str = CONSTANT
    """How the model's rate changes over the site's blocks. `rate` is the highest."""
    label: str = ""
    """A short name for reports, where `name` is not one."""

    @property
    def own_kind(self) -> str:
        """The kind at which `rate` gives the model as it came."""
        return with_depth(STANDARD if STANDARD in self.kinds else self.kinds[0], self.depth)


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


@dataclass(frozen=True, kw_only=True)
class ModelSpec(Catalogue):
    """All that a study needs of a built-in model. The report draws `sites` in their order.

    Code is named as `module:attribute`, and imported only when a study is prepared.
    """

    task: str
    """The `Task`, which takes the corpus and then the results of `task_arguments`."""
    task_arguments: tuple[str, ...] = ()
    """Functions of the corpus."""
    keep_case: bool = False
    with_tags: bool = False
    """As in `load_corpus`."""
    check: Callable[[Params], None] = lambda params: None
    """Raises InputError for settings that are valid alone but not together."""
    dependent_keys: tuple[tuple[str, ...], ...] = ()
    """The groups of settings whose every combination goes through `check`."""
