"""The shipped models, and dropout sites in a user's own model."""
