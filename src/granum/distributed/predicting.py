"""A model's answers for each partition of a Dask frame."""

from typing import Any

import numpy as np

from granum.distributed.cluster import dask, pd
from granum.tables.encoder import Cells
from granum.tables.table import Conventions, as_table


def predict_partitions(model: Any, frame: Any, conventions: Conventions | None = None) -> Any:
    schema = model.schema_
    # A row of missing values shows the answers' names and types, which an empty partition needs too.
    example = model.answer(Cells(1, dict.fromkeys(schema.columns, np.full(1, np.nan))))
    empty = {name: values[:0] for name, values in example.items()}
    if len(frame.columns):  # Name an absent column now, and not in every task.
        schema.encoder.read(pd.DataFrame(np.nan, [0], frame.columns), schema.columns)
    task = dask.delayed(model, traverse=False, pure=False)
    return frame.map_partitions(_answer, task, empty, conventions or Conventions(), meta=_join(frame._meta, empty))


def _answer(frame: Any, model: Any, empty: dict[str, Any], conventions: Conventions) -> Any:
    if not len(frame):
        return _join(frame, empty)
    return _join(frame, model.answer(as_table(frame).with_conventions(conventions)))


def _join(frame: Any, answers: dict[str, Any]) -> Any:
    taken = {name: f"input_{name}" for name in answers if name in frame.columns}
    texts = {name: "string" for name, values in answers.items() if values.dtype.kind in "OU"}
    return frame.rename(columns=taken).assign(**answers).astype(texts)
