"""From the options that shape a model to the estimator."""

import csv
import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from granum.messages import InputError, quote, quote_some
from granum.registry import estimator_class, find_model
from granum.tables.words import tidy

if TYPE_CHECKING:
    from granum.evaluation.task import Task
    from granum.tables.targets import Target


class ModelOptions(NamedTuple):
    model: str
    settings: list[str] | None = None
    drop: list[str] | None = None
    types: list[str] | None = None
    group: str | bool | None = None
    increasing: list[str] | None = None
    decreasing: list[str] | None = None
    start: Path | None = None

    def parameters(self) -> dict[str, Any]:
        pairs = (_split("--set", text, str.partition) for text in self.settings or [])
        return {key: _parse_value(value) for key, value in pairs}

    def guidance(self, estimator: str, task: "Task") -> dict[str, Any]:
        """Return the parameters for what the user knows beforehand: directions, of the positive class, and rules."""
        from granum.cli.inspect import open_model

        up, down = ([tidy(name) for name in names or []] for names in (self.increasing, self.decreasing))
        if (up or down or self.start) and "monotonic_cst" not in estimator_class(estimator)().get_params():
            raise InputError("--increasing, --decreasing and --start are for --model rules.")
        if both := [name for name in up if name in down]:
            raise InputError(f"{quote_some(both)} cannot be both --increasing and --decreasing.")
        found: dict[str, Any] = {"initial_rules": open_model(self.start).require_rules()} if self.start else {}
        if up or down:
            way = -1 if len(task.target.labels) == 2 and task.positive == 0 else 1
            found["monotonic_cst"] = dict.fromkeys(up, way) | dict.fromkeys(down, -way)
            if task.pos_label is not None:  # The rules then speak of the same class.
                found["pos_label"] = task.pos_label
        return found

    def column_types(self) -> dict[str, Any]:
        stated = dict(map(_parse_type, self.types or []))
        return stated | dict.fromkeys(map(tidy, self.drop or []), "ignore")


def make_model(name: str, parameters: dict[str, Any], target: "Target | None") -> Any:
    from granum.evaluation.task import find_class

    model = estimator_class(name)()
    for key in {"estimator", "merger"} & model.get_params().keys() & parameters.keys():
        model.set_params(**{key: estimator_class(find_model(str(parameters.pop(key)), "classifier"))()})
    known = [key for key in model.get_params() if key != "column_types"]
    if unknown := [key for key in parameters if key not in known]:
        raise InputError(f"{name} has no setting {quote_some(unknown)}. It has {quote_some(known, 30)}.")
    if target and parameters.get("pos_label") is not None:
        parameters["pos_label"] = find_class(parameters["pos_label"], target)
    if target and isinstance(weights := parameters.get("class_weight"), dict):
        parameters["class_weight"] = {find_class(label, target): weight for label, weight in weights.items()}
    return model.set_params(**parameters)


def _split(option: str, text: str, partition: Callable[[str, str], tuple[str, str, str]]) -> tuple[str, str]:
    key, sign, value = partition(text, "=")
    if not sign:
        raise InputError(f"{option} takes a name, '=' and a value, unlike {quote(text)}.")
    return tidy(key), value.strip()


def _parse_type(text: str) -> tuple[str, str | list[str]]:
    """Return the column and its type or, if there are commas, its levels. Those may hold "=", as in "<=5"."""
    name, kind = _split("--type", text, str.rpartition)
    if "," not in text.partition("=")[2]:
        return name, kind
    name, levels = _split("--levels", text, str.partition)
    return name, next(csv.reader([tidy(levels)], skipinitialspace=True))


def _parse_value(text: str) -> Any:
    try:
        return json.loads({"None": "null", "True": "true", "False": "false"}.get(text, text))
    except ValueError:
        return text
