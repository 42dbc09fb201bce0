"""Where tasks run."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from granum.models.partitions import Part

try:
    import dask
    import dask.dataframe as dd
    import pandas as pd
    from distributed import Client, default_client
except ImportError as error:
    raise ImportError("This needs Dask. Install granum with its extra: granum[dask].") from error

__all__ = ["Client", "Cluster", "dask", "dd", "pd"]


class Cluster:
    """Tasks run on the given client, or the current one, or this process's threads."""

    def __init__(self, client: Any) -> None:
        self.client = client
        with suppress(ValueError):
            self.client = client or default_client()

    def map(self, function: Callable[..., Any], *arguments: Iterable[Any]) -> list[Any]:
        task = dask.delayed(function, pure=False, traverse=False)
        return [task(*call) for call in zip(*arguments, strict=True)]

    def reduce(self, function: Callable[[Any, Any], Any], tasks: list[Any]) -> Any:
        """Return the tasks' results joined up a tree whose shape, and so the result, does not depend on the workers."""
        while len(tasks) > 1:
            tasks = self.map(function, tasks[:-1:2], tasks[1::2]) + tasks[len(tasks) // 2 * 2 :]
        return self.compute(tasks)[0]

    def compute(self, tasks: list[Any]) -> list[Any]:
        return list(dask.compute(*tasks, scheduler=self.client))

    def keep(self, tasks: list[Any]) -> list[Any]:
        return list(dask.persist(*tasks, scheduler=self.client))

    def shuffle(self, parts: list[Any], width: int, n_parts: int) -> list[Any]:
        """Return tasks for `n_parts` parts, among which these parts' rows, of `width` columns, are dealt by key."""
        meta = _as_frame(Part(np.zeros((0, width)), *np.zeros((3, 0))))
        frame = dd.from_delayed(self.map(_as_frame, parts), meta=meta, verify_meta=False)
        method = "tasks" if self.client is None else "p2p"
        return self.map(_as_part, frame.shuffle("key", npartitions=n_parts, shuffle_method=method).to_delayed())


def _as_frame(part: Part) -> Any:
    frame = pd.DataFrame(part.matrix).rename(columns=str)
    return frame.assign(y=part.y.astype(np.float64), key=part.keys, group=part.groups)


def _as_part(frame: Any) -> Part:
    """Return the frame's rows in the order of their keys, since a shuffle's order depends on timing."""
    values = frame.to_numpy()[np.argsort(frame["key"].to_numpy(), kind="stable")]
    return Part(values[:, :-3], values[:, -3].astype(np.int64), values[:, -2], values[:, -1])
