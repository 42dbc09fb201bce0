import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits, load_iris, make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from granum import FuzzyCMeans, FuzzySOM, TableError, load, save
from tests.helpers import patients
from tests.maps import cases


@parametrize_with_checks([FuzzyCMeans(3), FuzzySOM(3)])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("m", [1.01, 1.25, 1.3, 2, 3.5, 20])
@pytest.mark.parametrize(("width", "gaps"), [(1, 0.1), (5, 0), (5, 0.3)])
def test_c_means_equals_the_plain_version(m, width, gaps):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(1000, 3, (700, width)), rng.random(700)
    centres = X[:7].copy()  # Rows that lie on centres.
    X[7:][rng.random((693, width)) < gaps] = np.nan
    model = FuzzyCMeans(7, m=m, init=centres, max_iter=4, tol=0).fit(X, sample_weight=weights)
    for _ in range(4):
        centres = cases.step(X, centres, m, weights)
    assert model.n_iter_ == 4
    assert_allclose(model.cluster_centers_, centres, atol=1e-8, rtol=0)
    assert m > 5 or np.allclose(model.membership(X), cases.memberships(X, centres, m), atol=1e-7)


@pytest.mark.parametrize("shape", [(3, 5), (5, 3), (1, 6), (2, 2)])
@pytest.mark.parametrize("gaps", [0, 0.2])
def test_the_map_equals_the_plain_version(shape, gaps):
    rng = np.random.default_rng(0)
    X, centres = rng.normal(size=(300, 3)), rng.normal(size=(np.prod(shape), 3))
    whole = X.copy()
    X[:, :2][rng.random((300, 2)) < gaps] = np.nan
    model = FuzzySOM(shape, m=2, penalty=2, anneal=False, init=centres, max_iter=5, tol=0, scale=False).fit(X)
    for _ in range(5):
        centres = cases.step(X, centres, 2, penalty=2 * cases.bending(shape))
    assert_allclose(model.cluster_centers_, centres, atol=1e-8)
    assert_allclose(
        [model.quantization_error(whole), model.topographic_error(whole)], cases.errors(whole, centres, shape)
    )
    assert (np.diff(model.costs_) < 0).all()


@pytest.mark.parametrize("seed", range(20))
def test_the_spiral_and_the_half_sphere(seed):
    for X, shape, passes in (
        (cases.spiral(seed), 7, cases.follows_spiral),
        (cases.half_sphere(seed), (6, 6), cases.covers_half_sphere),
    ):
        model = FuzzySOM(shape, scale=False).fit(X)
        assert passes(model, X)
        assert (np.diff(model.costs_) <= 1e-12 * model.costs_[0]).all()


@pytest.mark.parametrize("seed", range(5))
def test_a_map_unfolds_where_principal_axes_tie(seed):
    X = cases.half_sphere(seed)
    assert cases.covers_half_sphere(FuzzySOM((6, 6)).fit(X), X)


@pytest.mark.parametrize("seed", range(8))
def test_distant_blobs_each_get_a_centre(seed):
    X, y = make_blobs(1000, 10, centers=25, random_state=seed)
    assert adjusted_rand_score(y, FuzzyCMeans(25, random_state=seed).fit_predict(X)) == 1


def test_collapse_is_avoided_or_reported():
    X = load_digits().data
    assert len(set(FuzzyCMeans(10).fit_predict(X))) == 10
    for model in (FuzzyCMeans(10, m=2), FuzzySOM((4, 4), m=2, scale=False)):
        with pytest.warns(ConvergenceWarning, match="collapsed"):
            model.fit(X)


def test_regression_from_any_known_columns():
    rng = np.random.default_rng(0)
    a, b = rng.uniform(-1, 1, (2, 2000))
    clean = np.sin(np.pi * a / 2) * np.cos(np.pi * b / 2)
    frame = pd.DataFrame({"a": a, "b": b, "y": clean + rng.normal(0, 0.05, 2000)})
    model, new = FuzzySOM((10, 10), scale=False).fit(frame[:1000]), frame[1000:]
    for smooth, most in ((False, 0.075), (True, 0.06)):
        assert np.std(model.regress(new[["b", "a"]], "y", smooth=smooth) - clean[1000:]) < most
    assert_array_equal(model.regress(new, "y"), model.impute(new[["a", "b"]])["y"])
    assert_array_equal(model.regress(new, "y"), model.regress(new[["a", "b"]].to_numpy(), 2))
    with pytest.raises(TableError, match="no column 'z'"):
        model.regress(new, "z")


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame])
def test_imputation_fills_gaps_and_changes_nothing_else(library):
    X = pd.DataFrame(
        {"kind": ["mouse", "horse"] * 50, "weight": np.tile([0.02, 500], 50), "born": ["2024-01-01", "2010-06-01"] * 50}
    )
    new = {"note": list("abcd"), "kind": [None, "mouse", "hamster", None], "weight": [480.0, None, 0.1, None]}
    filled = FuzzyCMeans(2, scale=True).fit(X).impute(library(new))
    assert type(filled) is library
    assert list(filled["kind"])[:3] == ["horse", "mouse", "hamster"]
    assert_allclose(filled["weight"], [480, 0.02, 0.1, 250.01], atol=1e-6)
    assert (list(filled["note"]), filled["born"][1].year) == (list("abcd"), 2024)


@pytest.mark.parametrize("model", [FuzzyCMeans(3, scale=True), FuzzySOM((3, 4))])
def test_a_raw_table_and_the_model_file(model):
    X, _ = patients(gaps=0.1)
    save(model.fit(X), "m.granum")
    assert_array_equal(load("m.granum").transform(X[X.columns[::-1]]), model.transform(X))
    assert set(model.to_frame()["smoker"]) <= {"never", "former", "current"}
    assert 20 < model.cluster_centers_[:, 0].mean() < 80
    assert f"cluster {model.labels_[0]}" in str(model.explain(X[:1]))


def test_positions_lie_near_the_best_matching_unit():
    X = load_iris().data
    model = FuzzySOM((5, 9)).fit(X)
    assert np.median(np.abs(model.transform(X) - np.transpose(np.divmod(model.labels_, 9)))) < 0.3


def test_samples_threads_and_memory_on_a_large_table():
    X = make_blobs(100_000, 8, centers=6, random_state=0)[0]
    one = FuzzySOM((10, 10), n_jobs=1).fit(X)
    tracemalloc.start()
    two = FuzzySOM((10, 10), n_jobs=2).fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 100 * len(X) / 8  # An eighth of the memberships.
    assert_array_equal(one.cluster_centers_, two.cluster_centers_)
    assert one.quantization_error(X) < 1.02 * FuzzySOM((10, 10), max_iter=30).fit(X).quantization_error(X)


@pytest.mark.parametrize(
    "X", [np.ones((9, 2)), np.array([[0.0], [1], [1], [1]]), np.array([[1, np.nan], [2, np.nan], [4, np.nan]])]
)
@pytest.mark.parametrize("model", [FuzzyCMeans(3), FuzzySOM((4, 4))])
def test_tables_with_little_to_go_on(model, X):
    assert np.isfinite(model.fit(X).transform(X)).all()
    assert model.quantization_error(X) < 0.2
