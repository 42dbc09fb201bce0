"""Finding the training rows that a box learner cannot get right without them."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from granum.base import make_generator
from granum.boxes.base import BoxClassifier
from granum.boxes.engine import Engine
from granum.boxes.ensembles.members import check_learner
from granum.boxes.incremental import OnlineGFMM
from granum.boxes.kernels.store import Samples
from granum.boxes.model import Codes
from granum.messages import InputError, check_choice, check_number, notice, quote_some
from granum.runtime import count_threads, map_threads
from granum.tables.duplicates import first_of_groups, rows_with, rows_without

METHODS = ("frequency", "two-fold", "leave-one-out")
QUIET_ROUNDS = 5
MAX_LEFT_OUT = 2000  # Rows, each of which costs a fit in every round.


def edit_samples(
    X: Any,
    y: Any,
    estimator: BoxClassifier | None = None,
    *,
    method: str = "frequency",
    k: int = 5,
    min_share: float = 0.5,
    max_rounds: int = 100,
    random_state: Any = 0,
) -> NDArray[np.intp]:
    """Return the positions of the rows to keep for training.

    Those that go are likely to be mislabelled, or lie among rivals. No row is judged by others of its group.

    Parameters
    ----------
    estimator : box classifier, optional
        By default `OnlineGFMM`. An automatic θ is chosen once, on all rows.
    method : {"frequency", "two-fold", "leave-one-out"}
        In each round of the first two, each half of the rows is classified by the other. "frequency" keeps the rows
        that were right in `min_share` of `max_rounds` rounds. "two-fold" keeps those that were never wrong, which on
        noisy data is few. "leave-one-out" drops a row at once if the `k` best boxes of the remaining rows outvote it,
        and takes up to 2,000 rows. The last two stop after five rounds without a change.

    Examples
    --------
    >>> X, y = [[age] for age in range(40)], ["young"] * 20 + ["old"] * 20
    >>> y[5] = "old"
    >>> 5 in edit_samples(X, y)
    False
    """
    check_choice(method, "method", METHODS)
    check_number(k, "k", Integral, min_val=1)
    check_number(min_share, "min_share", Real, min_val=0, max_val=1)
    check_number(max_rounds, "max_rounds", Integral, min_val=1)
    learner = clone(check_learner(estimator or OnlineGFMM())).set_params(random_state=random_state)
    start, samples = learner.read_samples(X, y, None, None, None)
    if method == "leave-one-out" and len(samples.labels) > MAX_LEFT_OUT:
        raise InputError(f"Leave-one-out editing takes up to {MAX_LEFT_OUT:,} rows. Use method='frequency'.")
    theta, rng, n_threads = (
        learner.choose_theta(start, samples),
        make_generator(random_state),
        count_threads(learner.n_jobs),
    )
    learner.n_jobs = 1

    def grow(rows: Codes) -> list[Engine]:
        return learner.grow(start, samples.take(rows), theta)[0]

    def errors(seed: int) -> NDArray[np.bool_]:
        rows, groups = np.random.default_rng(seed).permutation(len(samples.labels)), samples.groups
        halves = [rows_with(half, rows, groups) for half in np.array_split(first_of_groups(rows, groups), 2)]
        wrong = np.zeros(len(rows), bool)
        for known, tested in (halves, halves[::-1]) if len(halves[1]) else ():
            wrong[tested] = learner.classify(grow(known), samples.take(tested)) != samples.labels[tested]
        return wrong & (samples.labels > 0)

    seeds = rng.integers(2**31, size=max_rounds).tolist()
    if method == "frequency":
        kept = max_rounds - np.sum(map_threads(errors, seeds, n_threads), axis=0) >= min_share * max_rounds
    elif method == "two-fold":
        kept = _until_quiet(lambda seed, kept: kept & ~errors(seed), seeds, len(samples.labels))
    else:
        kept = _until_quiet(lambda seed, kept: _leave_out(grow, samples, k, seed, kept), seeds, len(samples.labels))
    if lost := np.setdiff1d(samples.labels, [0, *samples.labels[kept]]).tolist():
        notice(f"Editing leaves no row of {quote_some(start.target.labels[code - 1] for code in lost)}.")
    return np.flatnonzero(kept)


def _until_quiet(step: Callable[[int, Any], Any], seeds: list[int], n_rows: int) -> NDArray[np.bool_]:
    kept, n_quiet = np.ones(n_rows, bool), 0
    for seed in seeds:
        before, kept = kept.sum(), step(seed, kept)
        n_quiet = n_quiet + 1 if kept.sum() == before else 0
        if n_quiet == QUIET_ROUNDS:
            break
    return kept


def _leave_out(
    grow: Callable[[Codes], list[Engine]], samples: Samples, k: int, seed: int, kept: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    kept, order = kept.copy(), np.random.default_rng(seed).permutation(len(kept))
    for row in order[kept[order] & (samples.labels[order] > 0)]:
        others = rows_without(row[None], order[kept[order]], samples.groups)
        if not samples.labels[others].any():
            continue
        engine = grow(others)[0]
        codes = engine.boxes.codes
        labelled = np.flatnonzero(codes)
        memberships = engine.memberships_in(labelled, samples.take(np.full(len(labelled), row)))
        voters = labelled[np.argsort(-memberships, kind="stable")[:k]]
        kept[row] = np.bincount(codes[voters]).argmax() == samples.labels[row]
    return kept
