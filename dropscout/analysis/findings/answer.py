"""What every question starts from, and what its answer provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

from dropscout.analysis.findings.paper import Comparison, studies_paper
from dropscout.analysis.results import Ablation, DataSize, Finding, Status
from dropscout.analysis.statistics import Design, Mask, Means
from dropscout.analysis.wording import Units

Stage = Literal["explore", "confirm"] | None
"""Which stage a number comes from. None in a study without a confirmation."""
IN_STAGE = {None: "", "explore": " in the exploration", "confirm": " among the finalists"}

Group = Callable[[Design], Mask]


@dataclass(frozen=True)
class Context:
    explored: Means
    confirmed: Means | None
    ablation: Ablation
    data_sizes: tuple[DataSize, ...]

    def holding(self, *groups: Group) -> tuple[Means, Stage]:
        """Prefers the confirmation, for its fresh seeds, if it has a member of each group."""
        if self.confirmed and all(group(self.confirmed.design).any() for group in groups):
            return self.confirmed, "confirm"
        return self.explored, "explore" if self.confirmed else None


class Answer(ABC):
    """A subclass is one question. `infer` fills its fields, and `describe` puts them in words."""

    key: ClassVar[str]
    title: ClassVar[str]
    not_tested: ClassVar[str]
    """The finding's text where the study lacks the comparison."""
    paper_claim: ClassVar[str]
    """Continues "Gajbhiye et al. (2018)". Needed only with `beside_paper`."""
    status: Status

    @classmethod
    @abstractmethod
    def infer(cls, context: Context) -> Self | None:
        """None if the study lacks the comparison."""

    @abstractmethod
    def evidence(self) -> dict[str, Any]:
        """What report.json publishes."""

    @abstractmethod
    def describe(self, units: Units) -> str: ...

    def beside_paper(self, explored: Means) -> Comparison | None:
        return None

    @classmethod
    def finding(cls, context: Context) -> Finding:
        if (answer := cls.infer(context)) is None:
            return Finding(cls.key, "not_tested", cls.not_tested)
        trainings, paper, agrees = context.explored.trainings, None, None
        if studies_paper(trainings.table) and (found := answer.beside_paper(context.explored)):
            paper, agrees = (
                found.describe(cls.paper_claim),
                found.agrees if found.measured else None,
            )
        text = answer.describe(trainings.units)
        return Finding(cls.key, answer.status, text, answer.evidence(), paper, agrees)
