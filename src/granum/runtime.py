"""How numerical work runs: compiled kernels, threads and progress."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import cache, partial
from pathlib import Path
from threading import Lock, Thread
from time import monotonic
from typing import Any, TypeVar
from zlib import crc32

Item = TypeVar("Item")
Result = TypeVar("Result")

# Everything but "nnan" and "ninf": kernels must still see a missing value as NaN.
FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}

RUN_SECONDS = 0.15

# Is told the share of a fit that is done.
progress_listener: ContextVar[Callable[[float], None]] = ContextVar("progress_listener", default=lambda share: None)
# On a thread of `map_threads`: the errors of each call that it works for.
_failures: ContextVar[tuple[list[BaseException], ...]] = ContextVar("failures", default=())
# On such a thread too: the caller's `n_jobs` from joblib, whose configuration is kept for each thread alone.
_inherited_jobs: ContextVar[int | None] = ContextVar("inherited_jobs", default=None)


@contextmanager
def progress_part(number: int, n_parts: int) -> Iterator[None]:
    """Report the progress of the work inside as that of one of so many equal parts, counted from 0."""
    tell = progress_listener.get()
    tell(number / n_parts)
    token = progress_listener.set(lambda share: tell((number + share) / n_parts))
    try:
        yield
    finally:
        progress_listener.reset(token)


def kernel(function: Callable[..., Result], **options: Any) -> Callable[..., Result]:
    """Compile `function` at its first call, to run without the GIL and be cached on disk.

    It may call compiled functions from any file in its folder. Under `NUMBA_DISABLE_JIT=1` it stays plain Python.
    """
    import numba

    options = {"nogil": True, "fastmath": FAST_MATH, "error_model": "numpy", "no_cfunc_wrapper": True, **options}
    try:
        compiled = numba.njit(cache=True, **options)(function)
    except RuntimeError:  # No cache folder is writable.
        return numba.njit(**options)(function)
    # Numba stamps its cache with the kernel's file only, and would run old code after a callee's file changed.
    with suppress(AttributeError):
        index = compiled._cache._cache_file
        index._source_stamp = index._source_stamp, _hash_sources(Path(function.__code__.co_filename).parent)
        index._load_index = partial(_load_index, index._load_index)
    return compiled


def _load_index(load: Callable[[], dict[Any, Any]]) -> dict[Any, Any]:
    """Numba unpickles a cache's index before it checks the stamp, and another release's may name a class that moved."""
    with suppress(ImportError, AttributeError):
        return load()
    return {}


@cache
def _hash_sources(folder: Path) -> int:
    return crc32(b"".join(path.read_bytes() for path in sorted(folder.glob("*.py"))))


def count_threads(n_jobs: int | None) -> int:
    """Return the threads that `n_jobs` allows. None follows joblib's `parallel_config`, or else means every core."""
    n_jobs = _configured_jobs() if n_jobs is None else n_jobs
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    return max(1, _count_cores() + 1 + (n_jobs or -1))


def _configured_jobs() -> int | None:
    from joblib import parallel

    return parallel.get_active_backend()[1] or _inherited_jobs.get()


@cache
def _count_cores() -> int:
    from joblib import cpu_count

    return int(cpu_count())


def map_threads(function: Callable[[Item], Result], items: Iterable[Item], n_threads: int) -> list[Result]:
    """Return the function's result for each item.

    The other threads live for this call only, which keeps a later fork safe.
    """
    waiting = deque(enumerate(items))
    results: list[Any] = [None] * len(waiting)
    errors: list[BaseException] = []

    outer, n_jobs = _failures.get(), _configured_jobs() if n_threads > 1 else None

    def assist() -> None:
        _failures.set((*outer, errors))
        _inherited_jobs.set(n_jobs)
        work()

    def work() -> None:
        while not errors:
            try:
                position, item = waiting.popleft()
            except IndexError:
                return
            try:
                results[position] = function(item)
            except BaseException as error:  # Ctrl-C too, which must stop the other threads.
                errors.append(error)

    helpers = [Thread(target=assist) for _ in range(min(n_threads, len(waiting)) - 1)]
    for helper in helpers:
        helper.start()
    work()
    try:
        for helper in helpers:
            helper.join()
    except BaseException as error:  # Ctrl-C while only the others were still at work.
        errors.append(error)
    if errors:
        raise errors[0]
    return results


def stop_if_cancelled() -> None:
    """Only the main thread hears Ctrl-C, so long work on another must ask."""
    if any(_failures.get()):
        raise CancelledError


def row_blocks(n_rows: int, size: int) -> list[slice]:
    """Return consecutive slices of at most `size` rows."""
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]


class Pace:
    """This says how many items a kernel should take before it returns to Python, for progress and Ctrl-C."""

    def __init__(self, first: int) -> None:
        self.size, self.start = max(first, 1), monotonic()

    def next(self) -> int:
        """Return the next run's items: more after a quick run, and fewer after a slow one."""
        stop_if_cancelled()
        took, self.start = monotonic() - self.start, monotonic()
        self.size = max(int(self.size * min(RUN_SECONDS / (took + 1e-9), 2)), 1)
        return self.size

    def blocks(self, n_items: int) -> Iterator[slice]:
        stop = 0
        while (start := stop) < n_items:
            yield slice(start, stop := min(start + self.next(), n_items))


class _SerialBlas:
    """This holds BLAS to one thread while any fit runs: its threads only slow small products, and would fight ours."""

    def __init__(self) -> None:
        self.lock, self.holders, self.limit = Lock(), 0, ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self.lock:
            if not self.holders:
                self.limit.enter_context(limit_threads("blas", 1))
            self.holders += 1
        try:
            yield
        finally:
            with self.lock:
                self.holders -= 1
                if not self.holders:
                    self.limit.close()


def limit_threads(library: str, most: int | None) -> AbstractContextManager[Any]:
    """Hold "blas" or "openmp" to this many threads, or with None leave it alone."""
    return _thread_pools().select(user_api=library).limit(limits=most)


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


serial_blas = _SerialBlas()
