"""The fuzzy rule learner."""
