"""What to train next, as a function of the trainings on record."""
