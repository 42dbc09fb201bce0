"""The plain arithmetic in which conditions, aggregations and links state themselves for the exports.

An expression is a float, or a tuple of an operation and its arguments:

    ("step", name)                           an earlier step
    ("cell", input)                          a number, or a date's days; only inside "known"
    ("known", input, default, expression)    the default for a missing value
    ("lookup", input, degrees, default)      by category; the default for a missing value or a new one
    ("clip", expression, low, high)          either end may be None
    ("add" | "multiply" | "min" | "max", *expressions), ("subtract" | "divide", a, b), ("exp" | "abs" | "round", a)
"""

from typing import Any

Expression = Any


def join(operation: str, parts: list[Expression]) -> Expression:
    """Return the operation on these parts, or the only part."""
    return parts[0] if len(parts) == 1 else (operation, *parts)
