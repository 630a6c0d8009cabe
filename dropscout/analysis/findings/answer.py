"""What every question starts from, and what its answer provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from dropscout.analysis.findings.paper import Comparison, studies_paper
from dropscout.analysis.results import Ablation, DataSize, Finding, Reply, Status
from dropscout.analysis.statistics import Comparisons
from dropscout.analysis.table import TrialTable
from dropscout.analysis.wording import Units


@dataclass(frozen=True)
class Context:
    comparisons: Comparisons
    ablation: Ablation
    data_sizes: tuple[DataSize, ...]


class Answer(ABC):
    """A subclass is one question. `infer` fills its fields, and `describe` puts them in words."""

    key: ClassVar[str]
    title: ClassVar[str]
    yes: ClassVar[str]
    no: ClassVar[str]
    """The title's answer in a few words, for either reply."""
    not_tested: ClassVar[str]
    """The finding's text where the study lacks the comparison."""
    paper_claim: ClassVar[str]
    """Continues "Gajbhiye et al. (2018)". Needed only with `beside_paper`."""
    reply: Reply

    @classmethod
    def is_asked(cls, table: TrialTable) -> bool:
        return bool(table.sites)

    @classmethod
    @abstractmethod
    def infer(cls, context: Context) -> Self | None:
        """None if the study lacks the comparison."""

    @abstractmethod
    def evidence(self) -> dict[str, Any]:
        """What report.json publishes."""

    @abstractmethod
    def summarise(self, units: Units) -> str:
        """One sentence that stands without the question. Empty if it is not worth saying."""

    @abstractmethod
    def describe(self, units: Units) -> str: ...

    def beside_paper(self, comparisons: Comparisons) -> Comparison | None:
        return None

    @classmethod
    def finding(cls, context: Context) -> Finding:
        if (answer := cls.infer(context)) is None:
            return Finding(cls.key, "not_tested", cls.not_tested)
        trainings, paper, agrees = context.comparisons.trainings, None, None
        if studies_paper(trainings.table) and (found := answer.beside_paper(context.comparisons)):
            paper, agrees = (
                found.describe(cls.paper_claim),
                found.agrees if found.measured else None,
            )
        text = answer.describe(trainings.units)
        status: Status = "inconclusive" if answer.reply == "open" else "supported"
        evidence, summary = answer.evidence(), answer.summarise(trainings.units)
        return Finding(cls.key, status, text, evidence, paper, agrees, answer.reply, summary)
