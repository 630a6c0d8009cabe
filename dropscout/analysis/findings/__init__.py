"""What a report concludes: the recommendation, a finding for each question, diagnostics."""

from dropscout.analysis.findings.assemble import analyse
from dropscout.analysis.findings.paper import paper_name, studies_paper

__all__ = ["analyse", "paper_name", "studies_paper"]
