"""What granum tells a user: its errors and notices, and how their words are put together."""

import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Any


class InputError(ValueError):
    """An argument, an option or a file cannot be used. Any error that is not of this kind is a bug in granum.

    Examples
    --------
    >>> from granum import OnlineGFMM
    >>> OnlineGFMM(theta=-1).fit([[1], [2]], ["a", "b"])
    Traceback (most recent call last):
    granum.messages.InputError: theta is 'auto' or a number from 0 on, not -1.
    """


class InputTypeError(InputError, TypeError):
    """An argument is of the wrong type."""


class TableError(InputError):
    """A table cannot be read without guessing.

    Examples
    --------
    >>> from granum import FuzzyRuleClassifier
    >>> FuzzyRuleClassifier().fit([[1], [2]], ["a"])
    Traceback (most recent call last):
    granum.messages.TableError: X has 2 rows, but y has 1.
    """


class TableNotice(UserWarning):
    """A decision about a table that its owner should know of.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings(action="ignore", category=TableNotice):
    ...     notice("This is not shown.")
    """


class OutOfReach(TableNotice):
    """Some rows lie apart from every label."""


class ColumnLeftOut(TableNotice):
    """A column takes no part in a fit, because it is empty or only identifies its rows."""


def check_lengths(n_rows: int, n_targets: int) -> None:
    if n_rows != n_targets:
        raise TableError(f"X has {n_rows:,} rows, but y has {n_targets:,}.")


@contextmanager
def keeping_notices() -> Iterator[list[Warning]]:
    """Give a list that gathers the warnings of the block. They are passed on when it ends."""
    kept: list[Warning] = []
    try:
        with warnings.catch_warnings(action="always"):
            warnings.showwarning = lambda message, *_, **__: kept.append(message)
            yield kept
    finally:
        for message in kept:
            warnings.warn(message, stacklevel=3)


def check_number(value: Any, name: str, kind: type, **limits: Any) -> Any:
    """Return the value if scikit-learn's `check_scalar` accepts it, and otherwise raise that refusal as granum's."""
    from sklearn.utils import check_scalar

    try:
        return check_scalar(value, name, kind, **limits)
    except (TypeError, ValueError) as error:
        raise (InputTypeError if isinstance(error, TypeError) else InputError)(str(error)) from None


def check_choice(value: Any, name: str, choices: Collection[str]) -> None:
    """Raise an error unless the parameter of this name is one of the choices."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} is one of {', '.join(choices)}; not {value!r}.")


def notice(message: str, category: type[TableNotice] = TableNotice) -> None:
    warnings.warn(message, category, stacklevel=2)


def quote(text: object, limit: int = 40) -> str:
    """Return a user's text for a message: in quotes, short, and without control characters."""
    text = str(text)
    return repr(text if len(text) <= limit else text[: limit - 3] + "...")


def quote_some(texts: Iterable[object], most: int = 6) -> str:
    texts = list(texts)
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(map(quote, texts[:most])) + more


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def printable(text: object) -> str:
    """Return a user's text for output: as it is, unless it could steer a terminal."""
    text = str(text)
    return text if text.isprintable() else repr(text)
