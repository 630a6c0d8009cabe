"""Any program as an objective: values go in as arguments, and scores come from its output."""

from dropscout.integrations.command.program import Program, search_path

__all__ = ["Program", "search_path"]
