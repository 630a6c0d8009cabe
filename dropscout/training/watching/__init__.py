"""Observing a loop that is not ours, for the guards. Nothing here changes a result."""
