"""What we add to a study in the Optuna dashboard: figures, a note and attributes."""

import optuna
from optuna_dashboard import save_note, save_plotly_graph_object
from plotly.graph_objects import Figure

from dropscout.analysis.results import Analysis
from dropscout.analysis.wording import counted, sentences
from dropscout.dashboards.figures import charts
from dropscout.dashboards.formats import markdown
from dropscout.dashboards.report import document


class Panels:
    def __init__(self, study: optuna.Study, report_address: str) -> None:
        self._study, self._report_address = study, report_address
        self._drawn: set[str] = set()

    def wait(self, state: str, reason: str) -> None:
        self._study.set_user_attr("state", state)
        self._study.set_user_attr("verdict", f"None yet: {reason}")

    def show(self, state: str, analysis: Analysis) -> None:
        found = analysis.recommendation
        gain = analysis.units.gain(found.gain) if found.gain else "unknown"
        for key, value in {"state": state, "verdict": found.headline, "gain": gain}.items():
            self._study.set_user_attr(key, value)
        save_note(self._study, markdown(document(analysis)))

        finished = counted(sum(analysis.counts.values()), "training")
        banner = {
            "verdict": found.verdict,
            "headline": found.headline,
            "detail": sentences(
                f"Gain: {gain}." * bool(found.gain),
                f"The search is {state} after {finished}, so this may change."
                * (state != "finished"),
            ),
            "report": self._report_address,
        }
        drawn = charts([analysis])
        # The banner gives the gain.
        drawn.pop("gain", None)
        for order, (name, chart) in enumerate(drawn.items()):
            # dashboard.js reads this.
            meta = {
                "title": chart.title,
                "caption": chart.caption,
                "order": order,
                "banner": banner,
            }
            figure = chart.figure().update_layout(meta=meta)
            save_plotly_graph_object(self._study, figure, graph_object_id=name)
        # The dashboard cannot remove a figure; one without `meta` is hidden.
        for name in self._drawn - set(drawn):
            save_plotly_graph_object(self._study, Figure(), graph_object_id=name)
        self._drawn = set(drawn)
