"""Hyperbox (fuzzy min-max) classifiers.

Parameters of them all
----------------------
theta : float or "auto"
    The size limit of a box, as a share of each column's range. "auto" tries a few on held-out rows, and `theta_` is
    the one used.
gamma : float, or one for each column
    How fast membership falls: to zero over 1 / gamma of a column's range.
feature_range : (lowest, highest), optional
    Each a number, or one for each column. By default it is the range of the first rows seen; (0, 1) takes scaled
    data as it is. Later values may lie outside it.
class_weight : dict or "balanced", optional
    Multiplies the probabilities, and so shifts the decision. The boxes stay the same.
column_types : dict, optional
    By column name or position: `"number"`, `"date"`, `"time"`, `"category"`, `"ignore"`, or ordered levels.
random_state : int, RandomState or None
    Seeds the held-out rows, and any shuffling. The default makes fits repeatable.
n_jobs : int, optional
    Threads; by default, one for each core. The result does not depend on it.

Parameters of the GFMM family
-----------------------------
unlabelled : label, optional
    The marker of rows without a label, such as -1 or NaN. Without it, every label is a class.
predict_unlabelled : bool
    Let a box without a label win, as in the papers. The marker then heads `classes_`.

Except in the three mixed-data learners, a categorical column becomes one feature, with its categories ordered so that
those with like shares of the classes are neighbours. A category that training did not see is a missing value.
"""
