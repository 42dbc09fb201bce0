"""Both scores and every scheme's band, for each patient of a table."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from granum.liver.laboratory import Measure, read_measures
from granum.liver.quantities import POSSIBLE_ULN, convert_uln, require_unit
from granum.liver.scores import SCHEMES, compute_apri, compute_fib4, list_faults
from granum.messages import InputError, notice, quote
from granum.tables.table import Table

NEEDS = {"APRI": ("AST", "platelets"), "FIB-4": ("age", "AST", "ALT", "platelets")}
COLUMNS = {"APRI": "apri", "FIB-4": "fib4"}
YOUNG = 35
CAUTION = "This is a screening and research aid, not a diagnosis."
LIMITS = (
    "APRI and FIB-4 were made for patients with hepatitis, so in other groups a comparison favours a learned model. "
    f"Acute hepatitis inflates both, and FIB-4 is unreliable at ages of {YOUNG} and under."
)


class Panel(NamedTuple):
    measures: dict[str, Measure]
    columns: dict[str, NDArray[Any]]  # To add to the table.
    uln: float

    @property
    def lacking(self) -> dict[str, list[str]]:
        """These are the columns that each score lacks, if it cannot be computed."""
        absent = {score: [name for name in needs if name not in self.measures] for score, needs in NEEDS.items()}
        return {score: names for score, names in absent.items() if names}

    def describe(self) -> list[str]:
        taken = [
            f"{name} from {quote(column)}" + f" (converted from {unit})" * bool(unit)
            for name, (column, _, _, unit) in self.measures.items()
        ]
        told = [f"Took {', '.join(taken)}."] * bool(taken)
        told += [f"APRI takes {self.uln:g} U/L as the upper limit of normal for AST."] * ("apri" in self.columns)
        for score, names in self.lacking.items():
            options = " and ".join(f"--{name.lower()}" for name in names)
            told.append(f"{score} cannot be computed: found no column of {' or '.join(names)} (see {options}).")
        return told

    def tally(self) -> dict[str, dict[str, int]]:
        """Return, for each scheme, the patients in each band."""
        found = {name: self.columns[name].tolist() for name in SCHEMES if name in self.columns}
        bands = ("likely", "indeterminate", "unlikely", "not above cut-off", None)
        return {
            name: {band or "no score": given.count(band) for band in bands if band in given}
            for name, given in found.items()
        }


def score_patients(
    table: Table, named: Mapping[str, str | None], platelet_unit: str | None, uln: float, enzyme_unit: str | None = None
) -> Panel:
    limit = convert_uln(np.array(uln), None if enzyme_unit is None else require_unit("AST", enzyme_unit))
    if np.isnan(limit):
        lowest, highest = POSSIBLE_ULN
        raise InputError(f"--uln is from {lowest} to {highest} U/L, or as much in the --enzyme-unit; not {uln:g}.")
    panel = Panel(read_measures(table, named, platelet_unit, enzyme_unit), {}, float(limit))
    values = {name: measure.values for name, measure in panel.measures.items()} | {"ULN": limit}
    formulas = {"APRI": compute_apri, "FIB-4": compute_fib4}
    scores = {score: compute(values) for score, compute in formulas.items() if score not in panel.lacking}
    if not scores:
        return panel
    remarks: list[list[str]] = [[] for _ in range(len(table))]
    for name in NEEDS["FIB-4" if "FIB-4" in scores else "APRI"]:
        measure = panel.measures[name]
        for row in np.flatnonzero(np.isnan(measure.values)).tolist():
            remarks[row].append(measure.faults.get(row, f"{name} is missing"))
        if measure.faults:
            notice(f"{table.locate(table.names.index(measure.column))}: no score for {list_faults(measure.faults)}.")
    for row in np.flatnonzero((values["age"] <= YOUNG) & (scores["FIB-4"] > 0)).tolist() if "FIB-4" in scores else []:
        remarks[row].append(f"FIB-4 is unreliable at {YOUNG} and under")
    panel.columns.update({COLUMNS[name]: score.round(10) for name, score in scores.items()})
    for name, scheme in SCHEMES.items():
        if scheme.score in scores:
            panel.columns[name] = scheme.band(scores[scheme.score], values.get("age"))
    panel.columns["liver_note"] = np.array(["; ".join(notes) or None for notes in remarks], object)
    return panel
