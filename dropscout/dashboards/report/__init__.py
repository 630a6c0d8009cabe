"""What a report says and in which order, in no particular format."""

from dropscout.dashboards.report.blocks import Block, Bullets, Code, Document, Paragraph, Table
from dropscout.dashboards.report.comparison import each_study, verdicts
from dropscout.dashboards.report.outline import document
from dropscout.dashboards.report.tables import EFFECTS

__all__ = [
    "EFFECTS",
    "Block",
    "Bullets",
    "Code",
    "Document",
    "Paragraph",
    "Table",
    "document",
    "each_study",
    "verdicts",
]
