"""Write a file whole or not at all."""

import os
import shutil
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex
from threading import current_thread, main_thread
from typing import BinaryIO

STOP_SIGNALS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]


@contextmanager
def drafting(final: Path) -> Iterator[Path]:
    """Give a hidden name for a file or folder, which becomes `final` if the block ends well and is removed if not."""
    draft = final.with_name(f".{final.name[:50]}.{token_hex(4)}.part")
    with _unwinding_on_signals():
        try:
            yield draft
            draft.replace(final)
        finally:
            if draft.is_dir():  # It is moved first, so that a worker that is still running can add no file to it.
                shutil.rmtree(draft.rename(draft.with_suffix(".gone")), ignore_errors=True)
            draft.unlink(missing_ok=True)


@contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """Let a signal that would end the process at once end it after the block has cleaned up."""
    received: list[int] = []

    def unwind(number: int, _: object) -> None:
        received.append(number)
        if len(received) == 1:  # A second signal must not cut the cleaning short.
            raise SystemExit(128 + number)

    # Only the main thread may set a handler. A program's handlers stay, as does what nohup ignores.
    fatal = [n for n in STOP_SIGNALS if current_thread() is main_thread() and signal.getsignal(n) is signal.SIG_DFL]
    try:
        for number in fatal:
            signal.signal(number, unwind)
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` once it is complete. Until then, what was there stays."""
    path = Path(path).expanduser()
    if path.exists() and not path.is_file():  # A pipe or a device cannot be replaced.
        with path.open("wb") as file:
            yield file
        return
    final = path.resolve()
    try:
        with drafting(final) as draft, draft.open("xb") as file:
            if final.exists():
                shutil.copymode(final, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
