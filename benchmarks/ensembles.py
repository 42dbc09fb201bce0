"""The box ensembles beside those of hyperbox-brain, and beside a random forest."""

import sys

import numpy as np
import pandas as pd
from boxes import NUMERIC, PAIRS, run_ours, run_peer, side_by_side, split
from harness import MAX_ROWS, STANDARD, flatten, folds, main, show, timed
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import log_loss

from granum import AgglomerativeGFMM, HyperboxBagging, ImprovedOnlineGFMM, RandomHyperboxes, TreeHyperboxes

SEARCH = {"theta": [0.05, 0.1, 0.15, 0.2, 0.3, 0.45, 0.7], "gamma": [0.5, 1, 2]}
# The peer's class, and the most training rows.
PEERS = {
    ("vote", False): ("decision_comb_bagging.DecisionCombinationBagging", None),
    ("merge", False): ("model_comb_bagging.ModelCombinationBagging", 1500),
    ("random", False): ("random_hyperboxes.RandomHyperboxesClassifier", 9000),
    ("vote", True): ("decision_comb_cross_val_bagging.DecisionCombinationCrossValBagging", 3000),
    ("merge", True): ("model_comb_cross_val_bagging.ModelCombinationCrossValBagging", 1500),
    ("random", True): ("cross_val_random_hyperboxes.CrossValRandomHyperboxesClassifier", 2000),
}


def toolbox(tables):
    """Ten members of IOL-GFMM, which is the peer's fastest learner, each on half the rows."""
    records = {}
    for (kind, searching), (peer, most_rows) in PEERS.items():
        for table, theta in NUMERIC.items():
            ours = {"max_samples": 0.5, "feature_range": (0, 1), "search": SEARCH if searching else None}
            theirs = {"base_estimator": ("hbbrain." + PAIRS["IOL-GFMM"][2], {"theta": theta}), "n_jobs": 2}
            theirs |= {"random_state": 0} | ({"base_estimator_params": SEARCH} if searching else {})
            if kind == "merge":
                ours |= {"combine": "merge", "merger": AgglomerativeGFMM(theta, tie_rule="manhattan")}
                theirs["model_level_estimator"] = "hbbrain." + PAIRS["AGGLO-2"][2], {"theta": theta}
            elif kind == "random":
                ours["max_features"] = "sqrt"
            model = (RandomHyperboxes if kind == "random" else HyperboxBagging)(ImprovedOnlineGFMM(theta), 10, **ours)
            data, name = split(tables, table, most_rows), kind + ", search" * searching
            peer_path = "hbbrain.numerical_data.ensemble_learner." + peer
            records[name, table] = side_by_side(run_ours(model, *data), run_peer("toolbox", peer_path, theirs, data))
            print(name, table, *(f"{value:.1f}" for value in records[name, table].values()), file=sys.stderr)
    results = pd.DataFrame(records).T
    show("Against hyperbox-brain", results, 1)
    show(
        "Geometric means",
        np.exp(np.log(results[["fit ratio", "predict ratio"]]).groupby(level=0, sort=False).mean()),
        0,
    )


def defaults(tables):
    models = {
        "RandomHyperboxes": RandomHyperboxes(),
        "Random forest": RandomForestClassifier(n_jobs=-1, random_state=0),
        "HyperboxBagging": HyperboxBagging(),
        "HyperboxBagging, merged": HyperboxBagging(combine="merge"),
        "TreeHyperboxes": TreeHyperboxes(),
    }
    records = []
    for position, name in enumerate(STANDARD[:1] + STANDARD):
        for train, known, test, truth in folds(*tables.load(name, most_rows=MAX_ROWS)):
            for title, model in models.items():
                learned, unseen = flatten(train, test) if title == "Random forest" else (train, test)
                fit, (chances, predict) = timed(model.fit, learned, known)[1], timed(model.predict_proba, unseen)
                accuracy = 100 * np.mean(model.classes_[chances.argmax(axis=1)] == truth)
                records += [(title, accuracy, log_loss(truth, chances, labels=model.classes_), fit, predict)] * (
                    position > 0
                )
    results = pd.DataFrame(records, columns=["model", "accuracy", "log loss", "fit s", "predict s"])
    show("Defaults on the standard tables", results.groupby("model", sort=False).mean())


if __name__ == "__main__":
    main({part.__name__: part for part in (toolbox, defaults)}, [])
