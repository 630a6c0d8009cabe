"""What the commands print."""

from dropscout.dashboards.terminal.progress import print_status, show_progress
from dropscout.dashboards.terminal.summaries import print_analysis, print_plan, print_rerun

__all__ = ["print_analysis", "print_plan", "print_rerun", "print_status", "show_progress"]
