"""The compiled parts of the neuro-fuzzy learners."""
