"""Where tasks run."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

try:
    import dask
    import dask.dataframe as dd
    from distributed import Client, default_client
except ImportError as error:
    raise ImportError("This needs Dask. Install granum with its extra: granum[dask].") from error

__all__ = ["Client", "Cluster", "dask", "dd"]


class Cluster:
    """The given client's, or the current one's, or this process's threads."""

    def __init__(self, client: Any) -> None:
        self.client = client
        with suppress(ValueError):
            self.client = client or default_client()

    def map(self, function: Callable[..., Any], *arguments: Iterable[Any]) -> list[Any]:
        task = dask.delayed(function, pure=False, traverse=False)
        return [task(*own) for own in zip(*arguments, strict=True)]

    def reduce(self, function: Callable[[Any, Any], Any], tasks: list[Any]) -> Any:
        """Up a tree whose shape, and so the result, does not depend on the workers."""
        while len(tasks) > 1:
            tasks = self.map(function, tasks[:-1:2], tasks[1::2]) + tasks[len(tasks) // 2 * 2 :]
        return self.compute(tasks)[0]

    def compute(self, tasks: list[Any]) -> list[Any]:
        return list(dask.compute(*tasks, scheduler=self.client))

    def keep(self, tasks: list[Any]) -> list[Any]:
        return list(dask.persist(*tasks, scheduler=self.client))
