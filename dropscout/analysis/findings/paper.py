"""The sites and models of Gajbhiye et al. (2018), beside which findings on their model are set."""

from dataclasses import dataclass

from dropscout.analysis.table import TrialTable
from dropscout.analysis.wording import sites_name
from dropscout.spaces.configuration import Sites

_SITES = ("embedding", "recurrent", "intra_attention", "inter_attention", "mlp")
EMBEDDING, RECURRENT, INTRA, INTER, MLP = _SITES
MODELS: dict[Sites, str] = {
    (EMBEDDING,): "Model 2",
    (RECURRENT,): "Model 3",
    (EMBEDDING, RECURRENT): "Model 4; Bowman et al. 2015",
    (RECURRENT, INTRA): "Model 5",
    (INTER, MLP): "Model 6; Liu et al. 2016",
    (RECURRENT, INTER, MLP): "Model 7",
    (EMBEDDING, INTER, MLP): "Model 8; Bowman et al. 2016, Choi et al. 2017",
    (EMBEDDING, RECURRENT, INTER, MLP): "Model 9; Model 13 at hidden size 100",
    (RECURRENT, INTRA, INTER, MLP): "Model 10",
    (EMBEDDING, INTRA, INTER, MLP): "Model 11",
    _SITES: "Model 12; Ghaeini et al. 2018, Tay et al. 2017",
}


@dataclass(frozen=True)
class Comparison:
    agrees: bool | None
    here: str
    """What this study found."""
    measured: bool = True
    """False if it goes by estimates that the noise could reverse."""

    def describe(self, claim: str) -> str:
        stance = {True: "agrees", False: "differs", None: "does not settle that"}[self.agrees]
        if self.agrees is not None and not self.measured:
            stance = f"leans {'the same' if self.agrees else 'another'} way, within its noise"
        return f"Gajbhiye et al. (2018) {claim}. This study {stance}: {self.here}."


def studies_paper(table: TrialTable) -> bool:
    if table.study is not None:
        return bool(table.setting("model", "name") == "bilstm")
    return len(table.sites) > 1 and set(table.sites) <= set(_SITES)


def paper_name(active: Sites) -> str:
    """The paper's number for these sites and who used them before; empty if it has none."""
    return next((name for sites, name in MODELS.items() if set(sites) == set(active)), "")


def numbered(sites: Sites) -> str:
    model = paper_name(sites).partition(";")[0]
    return sites_name(sites) + f" ({model})" * bool(model)
