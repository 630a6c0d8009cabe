"""Sets each finding beside that of Gajbhiye et al. (2018), for studies of their model."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from dropscout.analysis.cells import Cells
from dropscout.analysis.data_sizes import training_examples
from dropscout.analysis.results import Finding, Question
from dropscout.analysis.table import TrialTable
from dropscout.analysis.wording import listed, placement_name
from dropscout.spaces.configuration import Placement

_E, _R, _A, _I, _M = _SITES = (
    "embedding",
    "recurrent",
    "intra_attention",
    "inter_attention",
    "mlp",
)
_MODELS: dict[Placement, str] = {
    (_E,): "Model 2",
    (_R,): "Model 3",
    (_E, _R): "Model 4; Bowman et al. 2015",
    (_R, _A): "Model 5",
    (_I, _M): "Model 6; Liu et al. 2016",
    (_R, _I, _M): "Model 7",
    (_E, _I, _M): "Model 8; Bowman et al. 2016, Choi et al. 2017",
    (_E, _R, _I, _M): "Model 9",
    (_R, _A, _I, _M): "Model 10",
    (_E, _A, _I, _M): "Model 11",
    _SITES: "Model 12; Ghaeini et al. 2018, Tay et al. 2017",
}
_MUCH_DATA = 100_000
"""Between the paper's two corpora, of 23,596 and 549,367 training pairs."""

_Comparison = tuple[bool | None, str]


def studies_paper(table: TrialTable) -> bool:
    if table.study is not None:
        return bool(table.setting("model", "name") == "bilstm")
    return len(table.sites) > 1 and set(table.sites) <= set(_SITES)


def paper_name(placement: Placement) -> str:
    """The paper's number for a placement and who used it before; empty if it has none."""
    return next((name for sites, name in _MODELS.items() if set(sites) == set(placement)), "")


def beside_paper(finding: Finding, cells: Cells) -> Finding:
    if finding.status == "not_tested" or not studies_paper(cells.trainings.table):
        return finding
    claim, compare = _CLAIMS[finding.question]
    agrees, here = compare(finding.evidence, cells)
    stance = {True: "agrees", False: "differs", None: "does not settle that"}[agrees]
    if agrees is not None and finding.status == "inconclusive":
        stance = f"leans {'the same' if agrees else 'another'} way, within its noise"
    text = f"Gajbhiye et al. (2018) {claim}. This study {stance}: {here}."
    return replace(finding, paper=text, agrees_with_paper=agrees)


def _single_site(evidence: Mapping[str, Any], cells: Cells) -> _Comparison:
    site, trainings = evidence["site"], cells.trainings
    if evidence["runner_up"] is None:
        return None, f"only {site} was trained alone"
    examples = training_examples(trainings.table, trainings.train_size[cells.rows[0]])
    if examples is None:
        amount = {_E: "much", _R: "little"}.get(site)
        return bool(amount), f"{site} leads" + (
            f", their choice for {amount} data" if amount else ""
        )
    advised = _E if examples >= _MUCH_DATA else _R
    if not cells.design.placed([advised]).any():
        return None, f"{advised} was not trained alone"
    return site == advised, f"{site} leads with {examples:,} training examples"


def _multi_site(evidence: Mapping[str, Any], cells: Cells) -> _Comparison:
    advised = [{_E, _I, _M}, {_R, _I, _M}]
    if not any(cells.design.placed(placement).any() for placement in advised):
        return None, "no such combination was trained"
    here = f"{placement_name(evidence['dropout'])} leads"
    everywhere = evidence["everywhere_average"]
    if everywhere and everywhere.low > 0:
        return False, f"{here}, and dropout everywhere helps"
    if everywhere and everywhere.high < 0:
        here += ", and dropout everywhere hurts on average"
    return set(evidence["dropout"]) in advised, here


def _rate_range(evidence: Mapping[str, Any], cells: Cells) -> _Comparison:
    best, worse = evidence["best_rate"], evidence["worse_rates"]
    here = f"{best:g} does best"
    agrees: bool | None = None
    if against := [f"{rate:g}" for rate in worse if 0.2 <= rate <= 0.4]:
        agrees, here = False, f"{here}, and it is measurably worse at {listed(against)}"
    elif 0.2 <= best <= 0.4 and 0.5 in worse:
        agrees, here = True, f"{here}, and 0.5 is measurably worse"
    falls = {
        name: scores["0.2"] - scores["0.5"]
        for name, scores in evidence["scores"].items()
        if scores.keys() >= {"0.2", "0.5"} and scores["0.2"] > scores["0.5"]
    }
    if falls and 0.5 in worse:
        amount = cells.trainings.units.amount
        steepest = sorted(falls, key=lambda name: -falls[name])[:2]
        losses = listed(f"{name} ({amount(falls[name])})" for name in steepest)
        here += f". From 0.2 to 0.5, the steepest losses are at {losses}"
    return agrees, here


def _model_size(evidence: Mapping[str, Any], cells: Cells) -> _Comparison:
    if evidence["best_size"] < evidence["largest_size"]:
        return True, "a smaller model holds the best score"
    return None, "the largest model tried holds the best score"


_CLAIMS: dict[Question, tuple[str, Callable[[Mapping[str, Any], Cells], _Comparison]]] = {
    "single_site": ("advise embedding with much data and recurrent with little", _single_site),
    "multi_site": (
        "advise embedding or recurrent together with inter_attention and mlp, and not every site",
        _multi_site,
    ),
    "rate_range": ("advise 0.2 to 0.4, and not 0.5", _rate_range),
    "model_size": ("found that with little data the model must shrink as well", _model_size),
}
