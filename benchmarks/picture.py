"""Draws the README's picture."""

from pathlib import Path

from sklearn.datasets import load_breast_cancer

import granum
from granum.plots import style

tumours = load_breast_cancer(as_frame=True)
X, y = tumours.data, tumours.target_names[tumours.target]
rules = granum.FuzzyRuleClassifier().fit(X, y).rules_
with style.off_screen():
    axes = style.panels_for(None, 4, 4, (2.8, 2.4))
    granum.plots.rule_conditions(rules, X, y, numbers=[1, 2, 3, 4], axes=axes)
    (Path(__file__).parents[1] / "docs/pictures/rules.png").write_bytes(style.render(axes[0].figure))
