"""The published learners, written straight from their definitions with no regard for speed."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

NO_LABEL, EPSILON = -1, 1e-5


@dataclass(eq=False)
class Box:
    v: np.ndarray
    w: np.ndarray
    label: int
    count: float = 1.0


def one_minus_worst(gaps, gamma):
    return 1 - np.nan_to_num(gamma * gaps).clip(0, 1).max()


def gfmm(box, row, gamma):
    v, w = np.minimum(box.v, box.w), np.maximum(box.v, box.w)
    return one_minus_worst(np.maximum(row.w - w, v - row.v), gamma)


def simpson(box, row, gamma):
    def h(z):
        return np.maximum(0, 1 - np.maximum(0, gamma * np.minimum(1, z)))

    return np.cumsum(h(row.v - box.w) + h(box.v - row.v))[-1] / (2 * len(row.v))


def compatible(a, b):
    return a.label == b.label or NO_LABEL in (a.label, b.label)


def hull(a, b):
    return Box(np.fmin(a.v, b.v), np.fmax(a.w, b.w), max(a.label, b.label), a.count + b.count)


def fits(a, b, theta, summed=False):
    sides = np.maximum(a.w, b.w) - np.minimum(a.v, b.v)
    return np.cumsum(sides)[-1] <= theta * len(sides) if summed else not (sides > theta).any()


def meet(a, b):
    return (np.maximum(a.v, b.v) <= np.minimum(a.w, b.w)).all()


def rivals(box, boxes, *exempt):
    return [other for other in boxes if other not in exempt and (other.label != box.label or box.label == NO_LABEL)]


# By how the lower ends and then the upper ends compare: the move under the four-case and the nine-case rule, whether
# each needs a positive cost, and the GFMM rule's move at cost zero.
MOVES = {
    (-1, -1): ("L", "L", True, True, "k up"),
    (0, -1): ("L", "k up", True, True, "k up"),
    (-1, 0): ("L", "i down", True, True, "i down"),
    (0, 0): ("L", "by x", True, False, None),
    (1, 1): ("H", "H", True, True, "i up"),
    (0, 1): ("i up", "i up", False, False, "i up"),
    (1, 0): ("k down", "k down", False, False, "k down"),
}


def contract(i, k, rule, x):
    if (rule == "gfmm" and not meet(i, k)) or (rule == "four" and ((i.v > i.w).any() or (k.v > k.w).any())):
        return
    proposals = []
    for j in range(len(x)):
        p, q, case = i.w[j] - k.v[j], k.w[j] - i.v[j], (np.sign(i.v[j] - k.v[j]), np.sign(i.w[j] - k.w[j]))
        clamped, needs = False, False
        if case not in MOVES:
            by_q = q <= p if rule == "gfmm" else q < p
            move = ("i up" if by_q else "i down") if case == (-1, 1) else ("k down" if by_q else "k up")
        elif rule == "gfmm":
            move, cost = ("L", p) if max(case) <= 0 else ("H", q)
            move, clamped = (move, False) if cost > 0 else (MOVES[case][4], True)
        else:
            move, needs = MOVES[case][rule == "nine"], MOVES[case][2 + (rule == "nine")]
            move = ("L" if i.w[j] == x[j] else "H") if move == "by x" else move
        cost = p if move in ("L", "i down", "k up") else q
        if needs and cost <= 0:
            return
        if move:
            proposals.append((cost, j, move, clamped))
    if not proposals:
        return
    _, j, move, clamped = min(proposals)
    if move == "L":
        i.w[j], k.v[j] = (i.w[j] + k.v[j]) / 2 + np.array([0, EPSILON])
    elif move == "H":
        i.v[j], k.w[j] = (i.v[j] + k.w[j]) / 2 + np.array([EPSILON, 0] if rule == "gfmm" else [0, -EPSILON])
    else:
        mover, other = (i, k) if move[0] == "i" else (k, i)
        if move.endswith("down"):
            mover.w[j] = max(other.v[j] - EPSILON, mover.v[j] if clamped else -np.inf)
        else:
            mover.v[j] = min(other.w[j] + EPSILON, mover.w[j] if clamped else np.inf)


def split(point, boxes):
    for box in [other for other in rivals(point, boxes) if meet(other, point)]:
        depths = np.minimum(box.w - point.v, point.v - box.v)
        if (depths > 0).any():
            j = np.where(depths > 0, depths, np.inf).argmin()
            boxes.append(Box(box.v.copy(), box.w.copy(), box.label))
            boxes[-1].v[j], box.w[j] = point.v[j] + 0.001, point.v[j] - 0.001


def incremental(rows, theta, gamma, member=gfmm, tried=None, summed=False, veto=False, rule=None, splits=False):
    boxes = []
    for row in rows:
        scored = [(member(box, row, gamma), at) for at, box in enumerate(boxes) if compatible(box, row)]
        ranked = sorted(scored, key=lambda pair: (-pair[0], pair[1] if tried == 1 else -pair[1]))
        if ranked and ranked[0][0] == 1:
            if veto and member is gfmm:
                for box in [boxes[at] for b, at in ranked if b == 1 and boxes[at].label in (row.label, NO_LABEL)][:1]:
                    box.label, box.count = row.label, box.count + row.count
                continue
            if row.label in (NO_LABEL, boxes[ranked[0][1]].label):
                continue
        for _, at in ranked[:tried]:
            grown = hull(boxes[at], row)
            if fits(boxes[at], row, theta, summed) and not (
                veto and any(meet(grown, k) for k in rivals(grown, boxes, boxes[at]))
            ):
                boxes[at] = grown
                for other in rivals(grown, boxes, grown) if rule else []:
                    contract(grown, other, rule, row.v)
                break
        else:
            boxes.append(Box(row.v.copy(), row.w.copy(), row.label, row.count))
            if splits:
                split(row, boxes)
    return boxes


def similarity(a, b, gamma, kind):
    def f(first, second):
        return one_minus_worst(np.maximum(first, second), gamma)

    if kind.startswith("middle"):
        return (max if kind == "middle-max" else min)(f(a.w - b.w, b.v - a.v), f(b.w - a.w, a.v - b.v))
    return f(a.v - b.w, b.v - a.w) if kind == "shortest" else f(a.w - b.v, b.w - a.v)


def agglomerative(rows, theta, gamma, method, kind, sigma):
    boxes = dict(enumerate(rows))

    def ranked(pairs):
        scored = [
            (similarity(boxes[i], boxes[k], gamma, kind), i, k)
            for i, k in pairs
            if compatible(boxes[i], boxes[k]) and fits(boxes[i], boxes[k], theta)
        ]
        return sorted((pair for pair in scored if pair[0] >= sigma), reverse=True)

    def merges(i, k):
        merged = hull(boxes[i], boxes[k])
        if any(meet(merged, other) for other in rivals(merged, boxes.values(), boxes[i], boxes[k])):
            return False
        boxes[i] = merged
        del boxes[k]
        return True

    n_before = None
    while n_before != len(boxes):
        n_before, touched, level = len(boxes), set(), None
        for current in list(boxes) if method == "sweep" else []:
            if current in boxes:
                any(merges(i, k) for _, i, k in ranked(sorted((current, other)) for other in boxes if other != current))
        for score, i, k in ranked(combinations(boxes, 2)) if method == "matrix" else []:
            if level in (None, score) and not touched & {i, k} and merges(i, k):
                touched, level = touched | {i, k}, score
    return list(boxes.values())


def predict(boxes, row, gamma, member, ties):
    degrees = [member(box, row, gamma) for box in boxes]
    best = max(degrees)
    tied = [box for box, degree in zip(boxes, degrees, strict=True) if degree == best]
    if ties == "cardinality":
        singles = [box.label for box in tied if box.count == 1 and best == 1]
        labels = sorted({box.label for box in tied})
        return singles[-1] if singles else max(labels, key=lambda label: sum(b.count for b in tied if b.label == label))

    def distance(box):
        if ties == "corner":
            return np.cumsum(np.abs(row.v - box.v) + np.abs(row.v - box.w))[-1] / (2 * len(row.v))
        parts = np.abs((box.v + box.w) / 2 - (row.v + row.w) / 2)
        return np.inf if np.isnan(parts).all() else np.nancumsum(parts)[-1]

    return min(tied, key=distance).label
