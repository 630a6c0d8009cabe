"""What a report concludes: the recommendation, a finding for each question, diagnostics."""

from dropscout.analysis.findings.assemble import TITLES, analyse, heading, recommendation_for
from dropscout.analysis.findings.paper import paper_name, studies_paper

__all__ = ["TITLES", "analyse", "heading", "paper_name", "recommendation_for", "studies_paper"]
