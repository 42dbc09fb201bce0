"""Ending the overlap of two boxes, i and k, by the cheapest move in one feature."""

import numpy as np

from granum.boxes.kernels.compiling import inline, step
from granum.boxes.kernels.shapes import Floats, above, below, meets

NO_REPAIR, GFMM_RULE, FOUR_CASE, NINE_CASE, SIX_RULE, TEN_RULE = range(6)
RULES = ("gfmm", "four-case", "nine-case", "six-rule", "ten-rule")
# Meet halfway, with i low or high; lower an upper end; raise a lower end. The first three cost w_i - v_k.
HALVE_LOW, I_DOWN, K_UP, HALVE_HIGH, I_UP, K_DOWN, NO_MOVE, APART = range(8)
SPLIT_MARGIN = 0.001


@inline
def propose(rule: int, vi: float, wi: float, vk: float, wk: float, x: float) -> int:
    """Return one feature's move for [vi, wi] and [vk, wk], where `x` is the sample that was just learned."""
    p, q = wi - vk, wk - vi
    i_first = q <= p if rule == GFMM_RULE else q < p
    if vi < vk and wi > wk:
        return I_UP if i_first else I_DOWN
    if vi > vk and wi < wk:
        return K_DOWN if i_first else K_UP
    if rule >= SIX_RULE:
        return _propose_for_clusters(rule == TEN_RULE, vi, wi, vk, wk)
    if vi <= vk and wi <= wk:  # i is the lower box, or they are equal.
        if rule == GFMM_RULE:
            return HALVE_LOW if p > 0 else K_UP if wi < wk else I_DOWN if vi < vk else NO_MOVE
        if rule == NINE_CASE and vi == vk and wi == wk:
            return HALVE_LOW if wi == x else HALVE_HIGH
        if p <= 0:
            return APART
        return K_UP if rule == NINE_CASE and vi == vk else I_DOWN if rule == NINE_CASE and wi == wk else HALVE_LOW
    if q > 0 and (rule == GFMM_RULE or (vi > vk and wi > wk)):
        return HALVE_HIGH
    if rule != GFMM_RULE and vi > vk and wi > wk:
        return APART
    return I_UP if wi > wk else K_DOWN


@inline
def _propose_for_clusters(with_equal_ends: bool, vi: float, wi: float, vk: float, wk: float) -> int:
    """Return the move where neither side lies strictly within the other.

    Simpson's six rules miss sides that share an end.
    """
    if (vi == vk or wi == wk) and not with_equal_ends:
        return APART
    if below(wi, wk) <= above(vi, vk):
        return NO_MOVE if vi == wi == vk == wk else APART
    if vi == vk:
        return K_UP if wi < wk else I_UP if wi > wk else HALVE_LOW
    if wi == wk:
        return I_DOWN if vi < vk else K_DOWN
    return HALVE_LOW if vi < vk else HALVE_HIGH


@step
def contract(rule: int, one: Floats, other: Floats, sample: Floats, epsilon: float) -> bool:
    """Contract box i (`one`) and box k (`other`) in place if they overlap, and say whether they did."""
    if rule != NINE_CASE and not meets(one, other):
        return False
    move, j, cheapest = NO_MOVE, 0, np.inf
    for feature in range(one.shape[1]):
        vi, wi, vk, wk = one[0, feature], one[1, feature], other[0, feature], other[1, feature]
        proposal = propose(rule, vi, wi, vk, wk, sample[0, feature])
        if proposal == APART:
            return False
        cost = wi - vk if proposal < HALVE_HIGH else wk - vi
        if proposal != NO_MOVE and cost < cheapest:
            move, j, cheapest = proposal, feature, cost
    if move == NO_MOVE:
        return False

    vi, wi, vk, wk = one[0, j], one[1, j], other[0, j], other[1, j]
    # Under the GFMM rule, boxes that only touch part without crossing their own ends.
    gentle = rule == GFMM_RULE and not ((vi < vk and wi > wk) or (vi > vk and wi < wk))
    if move == HALVE_LOW:
        one[1, j], other[0, j] = (wi + vk) / 2, (wi + vk) / 2 + epsilon
    elif move == HALVE_HIGH and rule == GFMM_RULE:
        other[1, j], one[0, j] = (vi + wk) / 2, (vi + wk) / 2 + epsilon
    elif move == HALVE_HIGH:
        one[0, j], other[1, j] = (vi + wk) / 2, (vi + wk) / 2 - epsilon
    elif move == I_DOWN:
        one[1, j] = above(vk - epsilon, vi) if gentle else vk - epsilon
    elif move == I_UP:
        one[0, j] = below(wk + epsilon, wi) if gentle else wk + epsilon
    elif move == K_DOWN:
        other[1, j] = above(vi - epsilon, vk) if gentle else vi - epsilon
    else:
        other[0, j] = below(wi + epsilon, wk) if gentle else wi + epsilon
    return True


@inline
def feature_to_split(box: Floats, point: Floats) -> int:
    """Return the feature in which a point inside the box is nearest to a face without being on it, or -1."""
    chosen, nearest = -1, np.inf
    for j in range(box.shape[1]):
        depth = below(box[1, j] - point[0, j], point[0, j] - box[0, j])
        if 0 < depth < nearest:
            chosen, nearest = j, depth
    return chosen
