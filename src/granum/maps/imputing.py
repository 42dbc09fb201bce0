"""Filling a table's unknown cells from its known ones, in the table's form."""

from collections.abc import Callable
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from granum.messages import TableError, quote, quote_some
from granum.models.conditions import Values
from granum.tables import words
from granum.tables.encoder import Encoder
from granum.tables.table import Table, as_table

Guess = Callable[[Values], Values]  # From encoded rows with missing values to whole ones.


def impute(encoder: Encoder, X: Any, guess: Guess) -> Any:
    table = as_table(X)
    places, matrix = _read_known(encoder, table, X, encoder.used)
    guessed, filled = guess(matrix), {}
    for name in encoder.used:
        column, values = encoder[name], matrix[:, encoder.positions[name]]
        if (missing := np.isnan(values)).any():
            filled[name] = column.decode(np.where(missing, guessed[:, encoder.positions[name]], values))
            if column.kind == "category" and (new := values < 0).any():  # They are not missing, and stay as they are.
                text = table.text(places[name])
                filled[name][new] = np.array(text.words, object)[text.codes[new]]
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        whole = np.array(X, float if all(column.kind == "number" for column in encoder.columns) else object)
        for name, values in filled.items():
            whole[:, places[name]] = values
        return whole
    return frame.with_columns(
        nw.new_series(
            frame.columns[places[name]] if name in places else name,
            values.tolist() if values.dtype == object else values,
            backend=frame.implementation,
        )
        for name, values in filled.items()
    ).to_native()


def regress(encoder: Encoder, X: Any, column: str | int, guess: Guess) -> NDArray[Any]:
    """Return the guesses for one column, by name or position, from the others."""
    if (name := encoder.find(column)) not in encoder.used:
        raise TableError(f"The model has no column {quote(column)}. Its columns are {quote_some(encoder.used, 30)}.")
    table, position = as_table(X), encoder.positions[name]
    if not table.named and len(table.names) == len(encoder.columns) - 1:
        X = np.insert(np.array(X, object if encoder[name].names else None), position, 0, axis=1)
    matrix = _read_known(encoder, as_table(X), X, [other for other in encoder.used if other != name])[1]
    return encoder[name].decode(guess(matrix)[:, position])


def _read_known(encoder: Encoder, table: Table, X: Any, names: list[str]) -> tuple[dict[str, int], Values]:
    """Return the positions of those columns that the table has, and its encoded rows, with NaN for the others."""
    found = words.find(names, table.names) if table.named and encoder.named else [encoder.positions[n] for n in names]
    places = {name: place for name, place in zip(names, found, strict=True) if place >= 0}
    if names and not places:
        raise TableError(f"The table has none of the columns {quote_some(names, 30)}.")
    return places, encoder.read_all(X, list(places))
