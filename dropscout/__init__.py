"""Find where dropout belongs in a model, at what rate, and how sure that is."""
