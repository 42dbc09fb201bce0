"""How well a model does on rows that it has not seen: tasks, splits, baselines, scores, and the `Evaluation`."""
