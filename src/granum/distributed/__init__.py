"""Fitting and predicting on Dask, for tables that no one process should hold. It needs the extra `dask`."""

from os import PathLike
from typing import Any, Literal

__all__ = ["fit", "predict"]


def fit(
    estimator: Any,
    frame: Any | str | PathLike[str],
    target: str | None = None,
    *,
    group: str | Literal[False] | None = None,
    client: Any = None,
) -> Any:
    """Fit the estimator in place, and return it. Rows whose target is empty are left out.

    Parameters
    ----------
    estimator
        A rule model, `HyperboxClassifier`, a learner of the GFMM family, `HyperboxBagging`, `RandomHyperboxes`,
        `FuzzyCMeans` or `FuzzySOM`. The last two keep no `labels_`: `predict` gives those.
    frame : Dask frame or path
        The path is of a Parquet file, folder or glob that the workers can read too.
    target : str, optional
        The column to predict. A clusterer needs none.
    group : str or False, optional
        The column that says which rows are of one patient, which the learner holds out together. By default it is
        looked for.
    client : distributed.Client, optional
        By default Dask's current one or, if there is none, threads.

    Examples
    --------
    >>> import dask.dataframe as dd, granum
    >>> from sklearn.datasets import load_wine
    >>> frame = dd.from_pandas(load_wine(as_frame=True).frame, npartitions=3)
    >>> model = fit(granum.HyperboxClassifier(), frame, "target")
    >>> answers = predict(model, frame).compute()
    >>> bool((answers.prediction == answers.target).mean() > 0.95)
    True
    """
    from granum.distributed.cluster import Cluster
    from granum.distributed.corpus import open_frame, survey

    corpus = survey(estimator, open_frame(frame), target, Cluster(client), group=group)
    estimator.fit_partitions(corpus)
    return estimator


def predict(model: Any, frame: Any | str | PathLike[str], *, client: Any = None) -> Any:
    """Return a Dask frame of the input's columns, `prediction`, and `probability_CLASS` for each class.

    It takes any fitted model or `RuleSet`. Nothing is computed yet, unless a `client` is given: the result is then kept
    on its workers.

    Examples
    --------
    >>> import dask.dataframe as dd, granum
    >>> frame = dd.from_dict({"size": [0, 1, 9, 10]}, npartitions=2)
    >>> predict(fit(granum.FuzzyCMeans(2), frame), frame).compute()["cluster"].tolist()
    [0, 0, 1, 1]
    """
    from granum.distributed.corpus import open_frame
    from granum.distributed.predicting import predict_partitions

    answers = predict_partitions(model, open_frame(frame))
    return answers if client is None else client.persist(answers)
