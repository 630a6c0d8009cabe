"""The study file and the space of configurations that it describes."""
