"""Writes docs/thesis.md: the tables and curves of Vu Dinh Minh's thesis (2019), beside granum's."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from harness import hide_labels, main, timed
from matplotlib.ticker import NullFormatter, ScalarFormatter

import granum
from granum.metrics import cophenetic_correlation, matched_accuracy, purity

DOCS = Path(__file__).resolve().parents[1] / "docs"
SEEDS = 1000 + np.arange(20)
THETAS = (0.01, 0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5)
CLUSTER_THETAS = (*np.arange(1, 13) / 20, 0.7, 0.8)
TICKS = (0.01, 0.03, 0.1, 0.3)
SHARES = (0.02, 0.05, 0.1, 0.2, 0.3, 0.5)
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7")
# The published figures: by table and share of labels, SS-FMM, GFMM and RFMN.
FEW_LABELS = {
    ("aggregation", 0.1): (98.86, 48.25, 79.56),
    ("flame", 0.1): (98.75, 49.74, 84.47),
    ("jain", 0.1): (100, 56.32, 85.35),
    ("spiral", 0.1): (100, 55.19, 82.61),
    ("pathbased", 0.1): (98.72, 52.47, 82.52),
    ("r15", 0.1): (99.5, 48.28, 84.78),
    ("iris", 0.1): (96, 49.36, 83.92),
    ("new_thyroid", 0.1): (91.69, 51.83, 80.12),
    ("wine", 0.1): (93.33, 52.54, 80.73),
    ("wdbc", 0.1): (None, None, None),
    ("iris", 0.02): (94, 36, 52),
    ("iris", 0.5): (97, 84, 92),
}
NO_LABELS = {  # FMNN, MFMM, MFMN, CFMNN and SCFMN.
    "flame": (85.13, 91.78, None, 91.25, 99.17),
    "jain": (86.07, 91.18, None, 91.2, 100),
    "r15": (87.24, 93.54, None, 93.76, 99.5),
    "iris": (86.97, 93.01, None, 92.77, 95.98),
    "wine": (85.58, 93.12, None, 92.83, 94.35),
    "pima": (68.35, 70.08, None, 70.49, 74.58),
}
CCC = {"glass": (0.94, 0.94, 0.93, 0.94), "iris": (None, 0.97, 0.97, 0.98), "wine": (0.83, None, 0.84, 0.89)}
CLUSTERERS = (granum.MinMaxClustering, granum.MFMM, granum.MFMN, granum.CFMNN, granum.SCFMN)
PAGE = """# The thesis's tables

The figures of Vu Dinh Minh's thesis (2019), beside granum's. `make thesis ARGS="--data FOLDER"` writes this page;
[Benchmarks](benchmarks.md) has the machine and the data. Much of the networks is
[reconstructed](few-labels.md#the-published-networks).

Columns are scaled to [0, 1] and rows shuffled. *Hindsight* is the best mean over a grid of θ, so it has seen the
answers and is too good. No other column has.

## Few labels

Accuracy (%) on the unlabelled rows, over 20 draws of a share of each class. The grid is 0.01 to 0.5. Several published
figures are whole fractions of their table, which suggests single runs that also score the labelled rows.

{spreading}

For the earlier networks, the three figures are the thesis's; hindsight when an unlabelled winner is an error; and
hindsight when only labelled boxes may win. Most of the thesis's lead over them is that difference.

{earlier}

![Accuracy against the share of labels, and accuracy and boxes against θ](pictures/thesis.png)

## No labels

The three figures are the thesis's "accuracy"; purity at θ = 0.1; and matched accuracy with hindsight, over 10 orders
of the rows and θ from 0.05 to 0.8. The published figures are approached only by purity, over the many boxes shown,
and purity is no accuracy. The last two columns are matched accuracy when told the number of classes.

{clusters}

The cophenetic correlation of the boxes, as the thesis's and the best mean over θ. The thesis does not define its tree.

{ccc}

## Time

Milliseconds for a fit at θ = 0.1, with 10% labels for those that take them.

{times}
"""


def markdown(records):
    frame = pd.DataFrame(records).T
    lines = [["", *frame.columns], ["---", *["---:"] * frame.shape[1]], *frame.reset_index().to_numpy().tolist()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def figures(*values, decimals=1):
    return " / ".join("-" if value is None else f"{value:.{decimals}f}" for value in values)


def on_hidden_rows(model, table, share):
    """Mean accuracy; the same if unlabelled boxes may win; and boxes."""
    found = []
    for seed in SEEDS:
        X, y, shown = hide_labels(*table, seed, share)
        model.set_params(predict_unlabelled=False).fit(X, shown)
        answers = model.transduction_ if hasattr(model, "transduction_") else model.predict(X)
        literal = model.set_params(predict_unlabelled=True).predict(X)
        found.append([*(100 * np.mean((labels == y)[shown < 0]) for labels in (answers, literal)), len(model.boxes_)])
    return np.mean(found, axis=0)


def gfmm(theta):
    return granum.OnlineGFMM(theta, unlabelled=-1)


def few_labels(tables):
    spreading, earlier = {}, {}
    for (name, share), published in FEW_LABELS.items():
        table, title = tables.scaled(name), f"{name}, {share:.0%}"
        best = [
            np.max([on_hidden_rows(make(theta), table, share) for theta in THETAS], axis=0)
            for make in (granum.SSFMM, gfmm, granum.ReflexFMN)
        ]
        spreading[title] = {"Thesis, SS-FMM": figures(published[0]), "`SSFMM`, hindsight": figures(best[0][0])}
        for model in (granum.SSFMM(), granum.BoxSpreading()):
            accuracy, _, boxes = on_hidden_rows(model, table, share)
            spreading[title][f"`{type(model).__name__}` (boxes)"] = f"{accuracy:.1f} ({boxes:.0f})"
        if published[1]:
            networks = zip(("`OnlineGFMM`", "`ReflexFMN`"), published[1:], best[1:], strict=True)
            earlier[title] = {network: figures(theirs, ours[1], ours[0]) for network, theirs, ours in networks}
    return {"spreading": markdown(spreading), "earlier": markdown(earlier)}


def over_orders(model, table, measure):
    shuffled = (hide_labels(*table, seed)[:2] for seed in SEEDS[:10])
    return np.mean([measure(model.fit(X), y) for X, y in shuffled])


def no_labels(tables):
    def matched(model, y):
        return 100 * matched_accuracy(y, model.labels_)

    clusters, correlations = {}, {}
    for name, published in NO_LABELS.items():
        table = tables.scaled(name)
        boxes = over_orders(granum.MinMaxClustering(0.1), table, lambda model, _: len(model.boxes_))
        cells = clusters[f"{name} ({boxes:.0f} boxes)"] = {}
        for kind, theirs in zip(CLUSTERERS, published, strict=True):
            pure = over_orders(kind(0.1), table, lambda model, y: 100 * purity(y, model.labels_))
            best = max(over_orders(kind(theta), table, matched) for theta in CLUSTER_THETAS)
            cells[f"`{kind.__name__}`"] = figures(theirs, pure, best)
        for kind in (granum.SCFMN, granum.BoxClustering):
            cells[f"`{kind.__name__}`, told"] = figures(
                over_orders(kind(n_clusters=table[1].max() + 1), table, matched)
            )
    for name, published in CCC.items():
        table, cells = tables.scaled(name), correlations.setdefault(name, {})
        for kind, theirs in zip(CLUSTERERS[1:], published, strict=True):
            means = [over_orders(kind(t), table, lambda m, _: cophenetic_correlation(m.boxes_)) for t in CLUSTER_THETAS]
            cells[f"`{kind.__name__}`"] = figures(theirs, np.nanmax(means), decimals=2)
    return {"clusters": markdown(clusters), "ccc": markdown(correlations)}


def times(tables):
    records = {}
    for name in ("aggregation", "wine", "satimage", "pendigits"):
        X, _, shown = hide_labels(*tables.scaled(name), SEEDS[0])
        models = [make(0.1) for make in (gfmm, granum.ReflexFMN, granum.SSFMM, *CLUSTERERS)]
        for model in [*models, granum.BoxSpreading(), granum.BoxClustering()]:
            seconds = timed(model.fit, X, shown, repeats=3)[1]
            records.setdefault(f"`{type(model).__name__}`", {})[f"{name}, {len(X):,} rows"] = f"{1000 * seconds:,.1f}"
    return {"times": markdown(records)}


def draw_curves(tables):
    figure, axes = plt.subplots(3, 3, figsize=(10, 8), layout="constrained")
    for name, (by_share, by_theta, sizes) in zip(("iris", "wine", "pathbased"), axes.T, strict=True):
        table = tables.scaled(name)
        for model, colour in zip(
            (granum.SSFMM(), gfmm("auto"), granum.ReflexFMN(), granum.BoxSpreading()), COLOURS, strict=True
        ):
            style = {"label": type(model).__name__, "color": colour, "marker": "."}
            by_share.plot(100 * np.array(SHARES), [on_hidden_rows(model, table, share)[0] for share in SHARES], **style)
            if "theta" in model.get_params():
                found = np.array([on_hidden_rows(model.set_params(theta=theta), table, 0.1) for theta in THETAS])
                by_theta.plot(THETAS, found[:, 0], **style)
                sizes.plot(THETAS, found[:, 2], **style)
        by_share.set(title=name, xlabel="labels (%), automatic θ", ylabel="accuracy (%)", xscale="log")
        by_theta.set(xlabel="θ, 10% labels", ylabel="accuracy (%)", xscale="log")
        sizes.set(xlabel="θ, 10% labels", ylabel="boxes", xscale="log")
        for panel, ticks in ((by_share, [2, 5, 10, 20, 50]), (by_theta, TICKS), (sizes, TICKS)):
            panel.xaxis.set(ticks=ticks, major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    (DOCS / "pictures").mkdir(exist_ok=True)
    figure.savefig(DOCS / "pictures" / "thesis.png", dpi=90)


def page(tables):
    (DOCS / "thesis.md").write_text(PAGE.format(**few_labels(tables), **no_labels(tables), **times(tables)), "utf-8")
    draw_curves(tables)


if __name__ == "__main__":
    main({"page": page}, ["matplotlib"])
