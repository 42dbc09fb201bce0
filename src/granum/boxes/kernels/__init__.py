"""The compiled core of every box learner.

A box or a sample is an array of `corners`: row 0 is its lower corner and row -1 its upper, so a point needs one row.
NaN is a missing value in a sample, and a feature that a box has seen no value of. Label 0 is "unlabelled".

The algorithms are in `shapes`, `contraction`, `categories`, `incremental`, `agglomerative` and `deciding`. They ask
`queries` for the few boxes that can matter, and the index behind those never changes an answer.

Numba 0.68 miscompiles `:=` in a condition, so kernels do without it.
"""
