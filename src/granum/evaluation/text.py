"""An `Evaluation` in words and small tables, for the terminal and the report."""

from collections.abc import Iterator, Sequence

import numpy as np

from granum.evaluation.result import GUESSING, THIS_MODEL, Evaluation
from granum.intervals import Estimate
from granum.messages import printable, quote
from granum.models.text import align, paragraphs, show_class

HEADINGS = {"balanced_accuracy": "balanced", "auc": "AUC", "rmse": "RMSE", "r2": "R\N{SUPERSCRIPT TWO}", "mae": "MAE"}
HEADINGS |= {"ppv": "PPV", "npv": "NPV", "brier": "Brier score"}
SHORT_LIST = ("accuracy", "balanced_accuracy", "auc", "log_loss", "rmse", "r2", "mae")
BY_SUBGROUP = ("observed", "predicted", "flagged", "auc", "accuracy", "r2", "mae")
SHARES = ("accuracy", "balanced_accuracy", "sensitivity", "specificity", "ppv", "npv", "flagged")
RIVALS = {"linear_model": "the linear model", "decision_tree": "the decision tree"}
VERDICTS = {"better": "better than", "level": "level with", "worse": "worse than"}
MAX_LISTED_RULES, MAX_NAME_LENGTH = 30, 24


def show_evaluation(evaluation: Evaluation) -> str:
    if not evaluation.folds:
        return "There are too few rows for a held-out score."
    table = [paragraphs([f"On held-out rows ({evaluation.method}):"]), *align(tabulate_briefly(evaluation), 2)]
    parts = ["\n".join(table), paragraphs([*state_verdict(evaluation), *_tell_returns(evaluation)])]
    if by_subgroup := tabulate_subgroups(evaluation, BY_SUBGROUP):
        parts.append("\n".join(align([[_shorten(printable(name)), *cells] for name, *cells in by_subgroup], 2)))
    return "\n\n".join(filter(None, [*parts, *(paragraphs([text]) for text in tell_promise(evaluation))]))


def tabulate_briefly(evaluation: Evaluation) -> list[list[str]]:
    """Return a line for each model. Under this model's stands one of its intervals."""
    metrics = [metric for metric in SHORT_LIST if metric in evaluation.estimates[GUESSING]]
    costs = ["conditions", "seconds"] if evaluation.costs else []
    lines = [["", *map(heading, metrics), *costs]]
    for model, found in evaluation.estimates.items():
        spent = [
            f"{evaluation.costs.get(model, {}).get(key, 0):,.{digits}f}"
            for key, digits in zip(costs, (0, 2), strict=False)
        ]
        lines.append([heading(model), *(show_score(metric, found[metric].value) for metric in metrics), *spent])
        if model == THIS_MODEL:
            lines.append(["  95% interval", *(show_interval(metric, found[metric]) for metric in metrics)])
    return lines


def tabulate_fully(evaluation: Evaluation) -> list[list[str]]:
    """Return a line for each score, with every model's value and interval."""
    models = evaluation.estimates
    lines = [
        [heading(metric), *(show_estimate(metric, found[metric]) for found in models.values())]
        for metric in models[GUESSING]
    ]
    return [["", *map(heading, models)], *lines]


def tabulate_subgroups(evaluation: Evaluation, metrics: Sequence[str], intervals: bool = False) -> list[list[str]]:
    """Return a line for each value of the column `by`, with those of the metrics that the target has."""
    if (frame := evaluation.subgroups) is None or evaluation.test.subgroups is None:
        return []
    metrics = [metric for metric in metrics if metric in frame["metric"]]
    of_rows = () if evaluation.task.target.is_numeric else ("observed", "predicted")  # These are then shares too.
    lines = [[evaluation.test.subgroups.column, "rows", *map(heading, metrics)]]
    for (name, size), part in frame.fill_null(np.nan).group_by("subgroup", "rows", maintain_order=True):
        found = {metric: Estimate(*ends) for metric, *ends in part.drop("subgroup", "rows").rows()}
        estimates = [
            ("flagged" if metric in of_rows else metric, found.get(metric, Estimate(np.nan, np.nan, np.nan)))
            for metric in metrics
        ]
        cells = [show_estimate(*pair) if intervals else show_score(pair[0], pair[1].value) for pair in estimates]
        lines.append([name, "under 5" if size is None or np.isnan(size) else f"{size:,.0f}", *cells])
    return lines


def state_verdict(evaluation: Evaluation) -> Iterator[str]:
    """Yield one sentence on how the first model compares with the others, and one on its test over time."""
    metric, first, verdicts = evaluation.deciding_metric, evaluation.subject, evaluation.differences
    clauses = [
        f"{words} {_join([RIVALS.get(model, heading(model)) for model in models])}"
        for verdict, words in VERDICTS.items()
        if len(models := verdicts.filter(verdict=verdict)["model"])
    ]
    if evaluation.smallest_adequate:
        yield f"The smallest size within a standard error of the best is {quote(first)}."
    if clauses:
        subject = "this model" if first == THIS_MODEL else quote(heading(first))
        yield f"By {heading(metric)}, {subject} is {', and '.join(clauses)}."
    if later := evaluation.over_time:
        over_time, shuffled = (found.estimates[THIS_MODEL][metric] for found in (later, evaluation))
        yield (
            f"The rules use a date. Over time ({later.method}), {heading(metric)} is "
            f"{show_estimate(metric, over_time)}, against {show_score(metric, shuffled.value)} on shuffled rows."
        )


def tell_promise(evaluation: Evaluation) -> list[str]:
    return list(evaluation.promise.describe(evaluation.task.target)) if evaluation.promise else []


def tell_positive(evaluation: Evaluation) -> str:
    """Say which class and threshold the scores of two classes refer to."""
    if evaluation.positive is None:
        return ""
    flagging = evaluation.promise and evaluation.promise.thresholds.flagging
    threshold = "0.5" if flagging is None else f"{flagging:.3g}, and for the others one of the same sensitivity"
    name = show_class(evaluation.task.target, evaluation.positive)
    return f"The positive class is {name}, and the threshold is {threshold}."


def heading(name: str) -> str:
    return HEADINGS.get(name, name.replace("_", " "))


def show_score(metric: str, value: float) -> str:
    if np.isnan(value):
        return "-"
    if metric in ("rmse", "mae", "observed", "predicted"):
        return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:#.4g}"
    return f"{value:.1%}" if metric in SHARES else f"{value:z.3f}"


def show_interval(metric: str, estimate: Estimate) -> str:
    if np.isnan(estimate.value):
        return "-"
    low, high = (show_score(metric, end) for end in estimate[1:])
    return f"{low.removesuffix('%')}{' to ' if estimate.low < 0 else '-'}{high}"


def show_estimate(metric: str, estimate: Estimate) -> str:
    value = show_score(metric, estimate.value)
    return value if np.isnan(estimate.value) else f"{value} ({show_interval(metric, estimate)})"


def _tell_returns(evaluation: Evaluation) -> Iterator[str]:
    n_folds, rules = len(evaluation.fold_rules), evaluation.rules
    if n_folds > 1 and rules is not None and 0 < len(rules) <= MAX_LISTED_RULES:
        by_count = rules.sort("folds", descending=True, maintain_order=True).group_by("folds", maintain_order=True)
        told: list[str] = []
        for (count,), part in by_count:
            named = f"{'rules' if len(part) > 1 else 'rule'} {_join(list(map(str, part['rule'])))}"
            told.append(f"{named} in {count or 'none'}" if told else f"{named} came back in {count or 'none'}")
        yield f"Of {n_folds} folds, {'; '.join(told)}."


def _shorten(name: str) -> str:
    return name if len(name) <= MAX_NAME_LENGTH else f"{name[: MAX_NAME_LENGTH - 3]}..."


def _join(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
