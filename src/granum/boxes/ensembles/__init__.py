"""Several box learners as one classifier, trees as boxes, and the editing of noisy rows.

Parameters of `HyperboxBagging` and `RandomHyperboxes`
------------------------------------------------------
estimator : box classifier, optional
    The members are copies of it: any published learner of numeric boxes. An automatic θ is chosen once, for them all.
n_estimators : int
max_samples : int or float, optional
    The rows of each member, as a count or a share.
class_balanced : bool
    Draw equally many rows of each class, and no more than the smallest has.
members : list of (rows, features), optional
    In place of random draws. Features are column names or positions, or None for all.
search : dict or True, optional
    Tune each member on its own rows and features, over these values or distributions for the estimator's parameters.
    True tries `theta` and `gamma`.
search_settings, search_folds : int
    How many settings are drawn, and the folds that judge their accuracy.
feature_range, class_weight, column_types, unlabelled, random_state, n_jobs
    As in `granum.boxes`. The table is encoded and scaled once.

Attributes
----------
estimators_ : list of box classifiers
    Each predicts from the same raw tables as the ensemble.
estimators_samples_, estimators_features_ : list
    Each member's rows, in training order, and the names of its columns.
oob_score_ : float
    The accuracy, on up to 400 training rows, of the vote of the members that did not learn them or their group.
feature_importances_ : ndarray
    For each column, its share in putting such rows further from a rival class's box than from their own.
"""
