"""Learning from few labels, or none. Parameters that these share with the box classifiers are in `granum.boxes`.

Parameters of the published networks
------------------------------------
size_limit : {"mean", "each"}
    Whether θ limits the mean of a box's sides, or each. Under the mean limit one side can reach θ times the features.

They fill a missing value with its column's mean and lay a column's categories out on a line. Their boxes depend on the
order of the rows, so shuffle a sorted table first.
"""
