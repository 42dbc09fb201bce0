"""A flexible neuro-fuzzy system on standardised inputs, as plain data."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from granum.messages import InputError
from granum.models.conditions import Values

TRAINABLE = ("minimum", "product", "lukasiewicz", "dombi", "yager")
ANSWERS = ("classes", "mean", "sum")


class Numbers(NamedTuple):
    """These are a system's parameters, or their derivatives. The first three are (rules, inputs)."""

    centres: Values
    log_widths: Values
    input_weights: Values
    rule_weights: Values
    outputs: Values  # The centres of the output terms.
    output_log_widths: Values  # For each rule, if its consequent is a Gaussian.
    relation: Values  # (rules, output terms), if it is not.
    blend: Values  # nu and λ.
    alphas: Values  # For each layer.
    powers: Values  # Likewise.


@dataclass(frozen=True, eq=False)
class Network:
    """`answer` is "classes", or the output centres' weighted "mean" or "sum".

    With `gaussian` the relation follows from Gaussian consequents, with `mixing` λ can be above 0, and with `radial` a
    rule has one width for all inputs.
    """

    numbers: Numbers
    t_norm: str
    answer: str
    gaussian: bool
    mixing: bool
    radial: bool

    def __post_init__(self) -> None:
        """Kernels do not check their bounds, so a file's arrays must pass this."""
        (n_rules, n_inputs), n_terms = self.numbers.centres.shape, len(self.numbers.outputs)
        shapes = [*[(n_rules, n_inputs)] * 3, (n_rules,), (n_terms,), (n_rules,), (n_rules, n_terms), (2,), (3,), (3,)]
        sound = [(array.shape, array.dtype) for array in self.numbers] == [(shape, np.dtype(float)) for shape in shapes]
        known = self.t_norm in TRAINABLE and self.answer in ANSWERS
        if not (sound and known and n_rules * n_inputs * n_terms and (n_terms == n_rules or not self.gaussian)):
            raise InputError("the network's arrays do not match")
