"""Plain versions of the networks and of spreading, for rows scaled to [0, 1]. A box is an array of its two corners."""

import numpy as np
from scipy.spatial.distance import cdist


def membership(box, x, gamma=1):
    return 1 - sum(np.minimum(1, gamma * np.maximum(0, np.maximum(x - box[1], box[0] - x)))) / len(x)


def closeness(box, x):
    return 1 - np.sqrt(sum((box.mean(axis=0) - x) ** 2) / len(x))


def hull(box, x):
    return np.array([np.minimum(box[0], x), np.maximum(box[1], x)])


def fits(box, x, theta, limit):
    sides = np.diff(hull(box, x), axis=0)[0]
    return sum(sides) <= theta * len(x) if limit == "mean" else max(sides) <= theta


def rule_for(a, b, c, d, ten):
    """The cost and the four new ends, or None where the sides do not overlap."""
    if a < c < b < d or (ten and a == c < b == d):
        return b - c, (a, (b + c) / 2, (b + c) / 2, d)
    if c < a < d < b:
        return d - a, ((a + d) / 2, b, c, (a + d) / 2)
    if a < c <= d < b:
        return (d - a, (d, b, c, d)) if d - a < b - c else (b - c, (a, c, c, d))
    if c < a <= b < d:
        return (d - a, (a, b, c, a)) if d - a < b - c else (b - c, (a, b, b, d))
    further = [
        (a == c < b < d, b - a, (a, b, b, d)),
        (a == c < d < b, d - c, (d, b, c, d)),
        (a < c < d == b, d - c, (a, c, c, d)),
        (c < a < b == d, b - a, (a, b, c, a)),
        (a == b == c == d, np.inf, (a, b, c, d)),
    ]
    return next((case[1:] for case in further if ten and case[0]), None)


def contract(one, other, ten):
    rules = [rule_for(*one[:, j], *other[:, j], ten) for j in range(one.shape[1])]
    if all(rules):
        j = np.argmin([cost for cost, _ in rules])
        one[0, j], one[1, j], other[0, j], other[1, j] = rules[j][1]


def cluster(X, theta, limit, gamma=1, centroids=False, centres=False):
    boxes, rows = [], []
    for x in X:
        able = [at for at, box in enumerate(boxes) if fits(box, x, theta, limit)]
        if able:
            best = max(able, key=lambda at: membership(boxes[at], x, gamma))
            if centres and membership(boxes[best], x, gamma) < 0.6:
                best = max(able, key=lambda at: closeness(boxes[at], x))
            tried, members = [box.copy() for box in boxes], [held + [x] * (at == best) for at, held in enumerate(rows)]
            tried[best] = hull(tried[best], x)
            for other in tried[:best] + tried[best + 1 :]:
                contract(tried[best], other, centres)
            if not centroids or all(
                membership(b, np.mean(m, axis=0)) > 1 - 1e-12 for b, m in zip(tried, members, strict=True)
            ):
                boxes, rows = tried, members
                continue
        boxes.append(np.array([x, x]))
        rows.append([x])
    return np.array(boxes)


def winner(boxes, x, gamma=1, centres=False):
    if centres and max(membership(box, x, gamma) for box in boxes) < 0.6:
        return max(range(len(boxes)), key=lambda at: closeness(boxes[at], x))
    return max(range(len(boxes)), key=lambda at: (membership(boxes[at], x, gamma), closeness(boxes[at], x)))


def ssfmm(X, y, theta, limit, beta=0.99, phi=0.99):
    boxes, labels, y = [], [], y.copy()

    def transform(row):
        x = X[row]
        able = [at for at, box in enumerate(boxes) if membership(box, x) == 1 or fits(box, x, theta, limit)]
        able = [at for at in able if labels[at] == y[row] or (y[row] < 0 and membership(boxes[at], x) >= beta)]
        if able:
            best = max(able, key=lambda at: membership(boxes[at], x))
            boxes[best], y[row] = hull(boxes[best], x), labels[best]
            for other, label in zip(boxes, labels, strict=True):
                if label != y[row]:
                    contract(boxes[best], other, True)
            return
        if y[row] < 0:
            nearest = max(range(len(boxes)), key=lambda at: closeness(boxes[at], x))
            y[row] = labels[nearest] if closeness(boxes[nearest], x) >= beta else -1
        if y[row] >= 0:
            boxes.append(np.array([x, x]))
            labels.append(y[row])

    for row in np.flatnonzero(y >= 0):
        transform(row)
    while len(waiting := np.flatnonzero(y < 0)):
        for row in waiting:
            transform(row)
        beta *= phi if (y[waiting] < 0).all() else 1
    return np.array(boxes), y


def affinities(X):
    distances = cdist(X, X) + np.diag(np.full(len(X), np.inf))
    reach = np.sort(distances)[:, 19]
    weights = np.exp(-np.minimum(25, 8 * distances**2 / np.minimum.outer(reach, reach) ** 2)) * (
        distances <= reach[:, None]
    )
    return (weights + weights.T) / 2


def harmonic_scores(X, y):
    A, free = affinities(X), y < 0
    scores = np.eye(y.max() + 1)[y[~free][cdist(X, X[~free]).argmin(axis=1)]]
    D = np.diag(A.sum(axis=1))
    pull = A[free][:, ~free] @ scores[~free] + 1e-6 * (D @ scores)[free]
    scores[free] = np.linalg.solve(((1 + 1e-6) * D - A)[free][:, free], pull)
    return scores
