"""What a report says and in which order, in no particular format."""

from dropscout.dashboards.report.blocks import (
    Block,
    Bullets,
    Code,
    Document,
    Intervals,
    Paragraph,
    Section,
    Table,
)
from dropscout.dashboards.report.comparison import compared, each_study
from dropscout.dashboards.report.evidence import described, names
from dropscout.dashboards.report.outline import document
from dropscout.dashboards.report.summary import summary, verdict
from dropscout.dashboards.report.tables import EFFECTS

__all__ = [
    "EFFECTS",
    "Block",
    "Bullets",
    "Code",
    "Document",
    "Intervals",
    "Paragraph",
    "Section",
    "Table",
    "compared",
    "described",
    "document",
    "each_study",
    "names",
    "summary",
    "verdict",
]
