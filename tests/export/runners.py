"""Each export run on its real engine. A runner gives the predictions and the probabilities."""

import numpy as np
import onnx
import onnxruntime
import pandas as pd

from tests.export import databases

TABLE = "my 'table'; --\""


def split(rules, X, found):
    names = [f"probability_{label}" for label in rules.target.labels]
    assert list(found.columns) == [*X.columns, "prediction", *names]
    return found["prediction"].tolist(), found[names].to_numpy(float)


def query(engine, table, rules, X, **options):
    with databases.connect(engine) as database:
        database.load(TABLE, X)
        return split(rules, X, database.frame(rules.to_sql(table, **options)))


def sqlite(rules, X, **options):
    return query("sqlite", TABLE, rules, X, **options)


def duck(rules, X, **options):
    return query("duckdb", ("main", TABLE), rules, X, **options)


def postgres(rules, X, **options):
    return query("postgresql", TABLE, rules, X, **options)


def python(rules, X):
    module = {}
    exec(compile(rules.to_python().encode(), "rules.py", "exec"), module)
    return split(rules, X[[]], pd.DataFrame(map(module["predict"], X.to_dict("records"))))


def runtime(rules, X):
    onnx.checker.check_model(model := rules.to_onnx(), full_check=True)
    session, inputs = onnxruntime.InferenceSession(model.SerializeToString()), {}
    X = X.rename(columns=lambda name: " ".join(name.split()))
    for column in session.get_inputs():
        cells = X[column.name]
        if column.type == "tensor(string)":
            inputs[column.name] = np.array(["" if pd.isna(cell) else str(cell) for cell in cells], object)
        elif rules.encoder[column.name].kind == "date":
            inputs[column.name] = ((pd.to_datetime(cells) - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy(float)
        else:
            inputs[column.name] = cells.to_numpy(float)
    predictions, *probabilities = session.run(None, inputs)
    return predictions.tolist(), probabilities[0] if probabilities else np.zeros((len(X), 0))


def reread(rules, X):
    again = rules.parse(str(rules))
    return again.predict(X).tolist(), again.predict_proba(X) if rules.target.labels else np.zeros((len(X), 0))


RUNNERS = [sqlite, duck, postgres, python, runtime, reread]


def hard_cases(rules, X):
    """The rows, and copies of them with gaps, new categories and values on the conditions' ends."""
    rng, changed = np.random.default_rng(0), X.copy()
    for name in X.columns:
        column = rules.encoder[" ".join(name.split())]
        conditions = [condition for rule in rules for condition in rule.conditions if condition.column == column.name]
        ends = [
            getattr(condition, key, np.inf)
            for condition in conditions
            for key in ("zero", "full", "lower", "upper", "centre")
        ]
        others = ["never seen"] if column.kind == "category" else [end for end in ends if np.isfinite(end)]
        if others and column.kind != "date" and X[name].dtype != bool:
            changed[name] = np.where(
                rng.random(len(X)) < 0.3,
                rng.choice(others, len(X)),
                X[name].astype(object) if column.kind == "category" else X[name],
            )
    return pd.concat(
        [X, changed.mask((rng.random(X.shape) < 0.15) & np.array([dtype.kind != "b" for dtype in X.dtypes]))],
        ignore_index=True,
    )


def differences(runner, rules, X):
    """The predictions that differ from granum's, and the largest difference in a probability or a number."""
    predictions, probabilities = runner(rules, X)
    if not rules.target.labels:
        return 0, np.abs(predictions - rules.predict(X)).max()
    wrong = sum(answer != other for answer, other in zip(predictions, rules.predict(X).tolist(), strict=True))
    return wrong, np.abs(probabilities - rules.predict_proba(X)).max()
