"""Pure functions from a trial table to findings."""
