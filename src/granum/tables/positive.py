"""Which class is the positive one. Only names that leave no doubt decide it."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from granum.messages import InputError, quote, quote_some
from granum.tables.targets import Target
from granum.tables.words import fold

# Answers to the question that the target's name asks. `fold` spells True as 1.
YES, NO = frozenset("1 +1 yes y t".split()), frozenset("0 -1 no n f".split())
NEGATIONS = frozenset("no not non without".split())
WELL = frozenset("normal healthy well benign control controls donor negative neg absent none".split())
ILL = frozenset(
    "positive pos present abnormal unhealthy unwell ill sick disease diseased patient patients case cases malignant "
    "cancer tumour tumor fibrosis cirrhosis hepatitis steatosis diabetes diabetic infected infection elevated "
    "event relapse recurrence fraud default churn spam fault faulty defect defective anomaly".split()
)
QUALIFIERS = frozenset("liver heart kidney blood tested suspect mild moderate severe advanced significant".split())


def certain_positives(target: Target) -> list[int]:
    """Return the positions of the classes that mean a finding, or none unless every class's name is plain.

    Examples
    --------
    >>> certain_positives(Target("biopsy", np.array(["fibrosis", "no fibrosis"])))
    [0]
    >>> certain_positives(Target("outcome", np.array(["non-survivor", "survivor"])))
    []
    """
    findings = [_is_finding(label) for label in target.labels]
    if len(findings) == 2 and _is_finding(target.name) is not False:  # Under "healthy", 1 is no finding.
        answers = [True if word in YES else False if word in NO else None for word in map(fold, target.labels)]
        findings = findings if None in answers else answers
    return [at for at, finding in enumerate(findings) if finding] if set(findings) == {True, False} else []


def find_positive(target: Target, codes: NDArray[Any], pos_label: Any = None, *, required: bool = False) -> int:
    """Return the position of `pos_label`, or else of the class that is certainly the positive one.

    If there is neither, raise an error where the class is `required`. Where it only sets the wording, take the class
    that is rarest in `codes`.
    """
    classes = np.asarray(target.classes).tolist()
    if pos_label is not None:
        if pos_label not in classes:
            raise InputError(f"pos_label is {quote(pos_label)}, but the classes are {quote_some(classes)}.")
        return classes.index(pos_label)
    if len(certain := certain_positives(target)) == 1:
        return certain[0]
    if required:
        raise InputError(f"Name the class to screen for, of {quote_some(classes)}: pos_label, or --positive.")
    sizes = np.bincount(codes[codes >= 0], minlength=len(classes))
    return len(classes) - 1 - int(sizes[::-1].argmin())


def _is_finding(name: str) -> bool | None:
    """Tell whether a name means that something was found, or None if any of its words is unknown."""
    words = [word for word in re.findall(r"[^\W_]+", name.casefold()) if word not in QUALIFIERS]
    negated = len(words) > 1 and words[0] in NEGATIONS
    meant = set(words[negated:])
    if not meant or not (meant <= ILL or meant <= WELL):
        return None
    return (meant <= ILL) != negated
