"""Results go to standard output. Notices, progress and errors go to standard error."""

import io
import json
import os
import shutil
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from textwrap import fill
from typing import Any

from granum.messages import InputError
from granum.runtime import progress_listener
from granum.storage.endings import check_ending
from granum.tables.source import STDIN

QUIET_SECONDS = 10  # Between lines of progress in a log.
TRACEBACK, BUG_STATUS = "GRANUM_TRACEBACK", 70  # The status is that of an internal error in sysexits.h.
FORMAT_OF_OPTION = {"save": "model", "report": "html"}


def say(message: str, wrap: bool = True) -> None:
    if wrap and sys.stderr.isatty():
        width = min(shutil.get_terminal_size().columns, 100)
        message = fill(message, width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
    print(message, file=sys.stderr, flush=True)


def print_json(result: Any) -> None:
    print(json.dumps(result, indent=1, default=str))


@contextmanager
def reporting() -> Iterator[None]:
    """Show each distinct warning once, as a notice, and end on an error with a message instead of a traceback."""
    notices = set()

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in notices:
            notices.add(str(message))
            say(f"Note: {message}")

    if isinstance(sys.stdout, io.TextIOWrapper):
        # A file or a pipe must hold every name, whatever letters the console has.
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = show
        try:
            yield
        except BrokenPipeError:
            raise  # The reader has seen enough, and Typer ends quietly.
        except (InputError, OSError, MemoryError, ImportError) as error:
            named = isinstance(error, OSError) and error.filename and f"{error.filename}: {error.strerror}."
            say(f"Error: {named or str(error) or 'there is not enough memory.'}")
            raise SystemExit(1) from None
        except Exception as error:
            if os.environ.get(TRACEBACK):
                raise
            say(f"Error: this is a bug in granum, not in your input ({type(error).__name__}: {error}).")
            say(f"To see where it happened, run the command again with {TRACEBACK}=1 in the environment.")
            raise SystemExit(BUG_STATUS) from None


def check_output(output: Path | None, *inputs: Path, option: str = "--output") -> None:
    """Refuse, before any long work, an output that would destroy an input or cannot be written."""
    if output is None:
        return
    output = output.expanduser()
    if output.is_dir():
        raise InputError(f"{output} is a folder. Give {option} a file's name.")
    if not output.parent.is_dir():
        raise InputError(f"There is no folder {output.parent} to write {output.name} in.")
    if output.exists() and any(
        output.samefile(file) for path in inputs if path != STDIN for file in _files_of(path.expanduser())
    ):
        raise InputError(f"{output} is also an input. Give {option} another name.")


def _files_of(path: Path) -> list[Path]:
    from granum.tables.parquet import is_parquet, list_parquet

    with suppress(OSError, InputError):  # Reading the input will say what is wrong with it.
        return list(list_parquet(path)) if is_parquet(path) else [path] * path.exists()
    return []


def check_outputs(*inputs: Path, **outputs: Path | None) -> None:
    """Check the files of several options as `check_output` does. They must also differ from each other."""
    taken: dict[Path, str] = {}
    for option, path in outputs.items():
        check_output(path, *inputs, option=f"--{option}")
        if path and (other := taken.setdefault(path.expanduser().resolve(), option)) != option:
            raise InputError(f"--{other} and --{option} name the same file.")
    for option, form in FORMAT_OF_OPTION.items():
        check_ending(outputs.get(option), form)


@contextmanager
def progress(doing: str) -> Iterator[None]:
    """Show the progress of the work inside: as a bar on a terminal, and otherwise as a line now and then."""
    with ExitStack() as stack:
        stack.enter_context(_announcing_compilation())
        listener: Callable[[float], None] = _Log(doing).update
        if sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

            columns = BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), doing
            bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
            task = stack.enter_context(bar).add_task("", total=1)
            listener = lambda share: bar.update(task, completed=share)  # noqa: E731
        stack.callback(progress_listener.reset, progress_listener.set(listener))
        yield


class _Log:
    def __init__(self, doing: str) -> None:
        self.doing, self.last = doing, time.monotonic()

    def update(self, share: float) -> None:
        if time.monotonic() - self.last > QUIET_SECONDS:
            self.last = time.monotonic()
            say(f"{share:.0%} done. {self.doing}.")


@contextmanager
def _announcing_compilation() -> Iterator[None]:
    from numba.core import event

    class Announcer(event.Listener):
        announced = False

        def on_start(self, _: Any) -> None:
            if not self.announced:
                self.announced = True
                say("Compiling the learner for this machine. That takes some seconds, once.")

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield
