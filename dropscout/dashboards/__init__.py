"""Exports, figures and the Optuna dashboard."""
