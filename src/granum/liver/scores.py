"""APRI and FIB-4, and the published cut-offs for them."""

from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from granum.liver.quantities import Unit, convert_uln, doubt_unit, find_faults, require_units
from granum.messages import InputError, notice
from granum.models.conditions import Values
from granum.tables.columns import show_number

OLD_AGE = 65
DECIMALS = 10  # A score that is on a cut-off on paper must not be put beside it by a float's last bit.


@dataclass(frozen=True)
class Scheme:
    """These are a source's cut-offs for one `question`. It is likely above `upper`, and unlikely under `lower`.

    Examples
    --------
    >>> SCHEMES["fib4_sterling_2006_advanced_fibrosis"].band([1.44, 1.45, 3.25, 3.26]).tolist()
    ['unlikely', 'indeterminate', 'indeterminate', 'likely']
    """

    score: str
    source: str
    question: str
    lower: float | None
    upper: float
    lower_included: bool = False
    lower_when_old: float | None = None  # From 65 years on.

    def __str__(self) -> str:
        low = "" if self.lower is None else f"unlikely {'up to' if self.lower_included else 'under'} {self.lower:g}"
        old = "" if self.lower_when_old is None else f" (from age {OLD_AGE}, under {self.lower_when_old:g})"
        high = f"{' and ' * bool(low)}likely above {self.upper:g}"
        return f"{self.score}, {self.source}: {self.question} is {low}{old}{high}"

    def band(self, scores: Any, age: Any = None) -> Any:
        """Return the words "likely", "indeterminate" or "unlikely", and None for no score.

        A scheme with one cut-off says nothing of what is under it, and calls that "not above cut-off".
        """
        values, lower = _as_floats(scores).round(DECIMALS), self.lower
        bands: NDArray[Any] = np.where(
            values > self.upper, "likely", "not above cut-off" if lower is None else "indeterminate"
        )
        if self.lower_when_old is not None:
            if age is None:
                raise InputError("This scheme needs the ages too.")
            ages = _as_floats(age)
            values, lower = values + 0 * ages, np.where(ages >= OLD_AGE, self.lower_when_old, lower or 0)  # type: ignore[assignment]
        if lower is not None:
            bands = np.where(values <= lower if self.lower_included else values < lower, "unlikely", bands)
        return np.where(np.isnan(values), None, bands.astype(object))[()]  # type: ignore[call-overload]


SCHEMES = {
    "apri_wai_2003_significant_fibrosis": Scheme(
        "APRI", "Wai 2003 (hepatitis C)", "significant fibrosis", 0.5, 1.5, True
    ),
    "apri_wai_2003_cirrhosis": Scheme("APRI", "Wai 2003 (hepatitis C)", "cirrhosis", 1.0, 2.0, True),
    "apri_who_2015_cirrhosis": Scheme("APRI", "WHO 2015 (hepatitis B)", "cirrhosis", None, 2.0),
    "apri_who_2024_significant_fibrosis": Scheme("APRI", "WHO 2024 (hepatitis B)", "significant fibrosis", None, 0.5),
    "apri_who_2024_cirrhosis": Scheme("APRI", "WHO 2024 (hepatitis B)", "cirrhosis", None, 1.0),
    "fib4_sterling_2006_advanced_fibrosis": Scheme(
        "FIB-4", "Sterling 2006 (HIV with hepatitis C)", "advanced fibrosis", 1.45, 3.25
    ),
    "fib4_fatty_liver_advanced_fibrosis": Scheme("FIB-4", "fatty liver disease", "advanced fibrosis", 1.3, 2.67),
    "fib4_mcpherson_2017_advanced_fibrosis": Scheme(
        "FIB-4", "McPherson 2017 (fatty liver disease, by age)", "advanced fibrosis", 1.3, 2.67, lower_when_old=2.0
    ),
}


def apri(
    ast: Any, platelets: Any, uln: Any = 40, *, enzyme_unit: str | None = None, platelet_unit: str | None = None
) -> Any:
    """Return the AST to platelet ratio index: 100 x (AST / ULN) / platelets.

    It takes numbers, arrays or columns, and answers in kind. A missing value gives NaN. So does one that is impossible
    or seems to be in another unit, with a warning that names its row.

    Parameters
    ----------
    ast, uln
        In U/L. `uln` is the laboratory's upper limit of normal for AST.
    platelets
        In 10⁹/L, which is the same number as in 10³/µL.
    enzyme_unit : str, optional
        "U/L", "ukat/L" or "nkat/L". `uln` may then be in that unit, or in U/L.
    platelet_unit : str, optional
        Such as "10^9/L", "1000 cells/uL", "10^4/uL", "lakh/uL" or "/uL".

    Examples
    --------
    >>> apri(80, 100)
    2.0
    """
    values = _check({"AST": ast, "platelets": platelets, "ULN": uln}, enzyme_unit, platelet_unit)
    return _in_kind(compute_apri(values), "apri", ast, platelets, uln)


def fib4(
    age: Any, ast: Any, alt: Any, platelets: Any, *, enzyme_unit: str | None = None, platelet_unit: str | None = None
) -> Any:
    """Return age x AST / (platelets x √ALT), with age in years and ALT in U/L, and otherwise as `apri`.

    Examples
    --------
    >>> fib4(55, 80, 64, 100)
    5.5
    """
    values = _check({"age": age, "AST": ast, "ALT": alt, "platelets": platelets}, enzyme_unit, platelet_unit)
    return _in_kind(compute_fib4(values), "fib4", age, ast, alt, platelets)


def compute_apri(values: dict[str, Values]) -> Values:
    """Return the score of values that are already checked and converted."""
    return 100 * (values["AST"] / values["ULN"]) / values["platelets"]


def compute_fib4(values: dict[str, Values]) -> Values:
    """Return the score of values that are already checked and converted."""
    return values["age"] * values["AST"] / (values["platelets"] * np.sqrt(values["ALT"]))


def list_faults(faults: dict[int, str], most: int = 5) -> str:
    """Return the first faults as text, with rows counted from 1."""
    listed = [f"row {row + 1} ({fault})" for row, fault in sorted(faults.items())[:most]]
    return ", ".join(listed) + f" and {len(faults) - most:,} more" * (len(faults) > most)


def _as_floats(given: Any) -> Values:
    if isinstance(series := nw.from_native(given, series_only=True, pass_through=True), nw.Series):
        given = series.cast(nw.Float64).to_numpy()
    return np.array(np.nan if type(given).__name__ == "NAType" else given, np.float64)


def _check(given: dict[str, Any], enzyme_unit: str | None, platelet_unit: str | None) -> dict[str, Values]:
    """Return floats in the scores' units, with NaN for what cannot be scored."""
    units = require_units(enzyme_unit, platelet_unit)
    checked = {}
    indexes = [column.index for column in given.values() if nw.dependencies.is_pandas_series(column)]
    if not all(index.equals(indexes[0]) for index in indexes):
        raise InputError("The columns have different indexes, so their rows may be different patients.")
    for name, column in given.items():
        try:
            values = _as_floats(column)
        except (ValueError, TypeError, nw.exceptions.InvalidOperationError) as error:
            raise InputError(f"{name} must be numbers ({error}).") from error
        checked[name] = (
            _check_uln(values, units.get("AST")) if name == "ULN" else _convert(name, values, units.get(name))
        )
    if len(shapes := {values.shape for values in checked.values()} - {()}) > 1:
        raise InputError(f"The inputs have different shapes: {sorted(shapes)}.")
    return checked


def _convert(name: str, values: Values, unit: Unit | None) -> Values:
    faults = find_faults(name, values, unit)
    if doubt := doubt_unit(name, values, unit):
        notice(f"No score for {list_faults(faults) + ', or ' if faults else ''}any row: {doubt}")
        values[...] = np.nan
    elif faults:
        notice(f"No score for {list_faults(faults)}.")
        values.flat[list(faults)] = np.nan
    return unit.convert(values) if unit else values


def _check_uln(values: Values, unit: Unit | None) -> Values:
    converted = convert_uln(values, unit)
    if rows := np.flatnonzero(np.isnan(converted) & ~np.isnan(values)).tolist():
        faults = {row: f"ULN {show_number(values.flat[row])} is not plausible in U/L" for row in rows}
        notice(f"No score for {list_faults(faults)}.")
    return converted


def _in_kind(scores: Values, name: str, *given: Any) -> Any:
    for argument in given:
        if isinstance(series := nw.from_native(argument, series_only=True, pass_through=True), nw.Series):
            column = nw.new_series(name, scores, backend=series.implementation)
            return series.to_frame().with_columns(column)[name].to_native()
    return scores if np.ndim(scores) else float(scores)
