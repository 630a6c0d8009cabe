"""Proposals, the Optuna record and Ray Tune scheduling."""
