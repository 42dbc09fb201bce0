"""What every report is made with."""

from base64 import b64encode
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

import granum
from granum.evaluation.stability import count_returns
from granum.models.rules import RuleSet
from granum.models.small_cells import MIN_ROWS, disguise_rare_categories
from granum.models.text import annotated_phrases, consequence, headline, list_degrees, notes, risk_table, start, support
from granum.plots import style
from granum.plots.rules import PANEL, draw_conditions
from granum.storage.atomic import replacing
from granum.storage.endings import check_ending
from granum.tables.encoder import Cells

MAX_RULES, MAX_PICTURES, PICTURES_A_RULE = 300, 48, 4


def write_page(template: str, path: Path, **content: Any) -> None:
    """Write a page, with every value escaped. The page may load nothing, and run only its own script."""
    environment = Environment(
        loader=PackageLoader("granum.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    script = environment.get_template("form.js").render()
    digest = b64encode(sha256(script.encode()).digest()).decode()
    page = environment.get_template(template).render(
        content, script=script, digest=digest, version=granum.__version__, fewest=MIN_ROWS
    )
    check_ending(path, "html")
    with replacing(path) as file:
        file.write(page.encode(errors="backslashreplace"))


def embed(ax: Any) -> str:
    return "data:image/png;base64," + b64encode(style.render(ax.figure, dpi=130)).decode()


@style.off_screen()
def lay_out_rules(rules: RuleSet, cells: Cells, codes: Any, fold_rules: Sequence[RuleSet] = ()) -> dict[str, Any]:
    """Return what the macro `rule_list` shows. Rules keep their numbers, though those of a few rows are left out."""
    rules = disguise_rare_categories(rules, cells, MIN_ROWS)
    rare, n_pictures = set(rules.covering_under(MIN_ROWS)), 0
    listed: list[dict[str, Any]] = []
    returns = count_returns(rules, fold_rules)
    used = [set(other.columns) for other in fold_rules]
    for number, (rule, phrases) in enumerate(zip(rules, annotated_phrases(rules), strict=True), 1):
        if number in rare or len(listed) == MAX_RULES:
            continue
        names, pictures = list(dict.fromkeys(condition.column for condition in rule.conditions)), {}
        for name in names[: PICTURES_A_RULE * (n_pictures < MAX_PICTURES)]:
            ax = style.axes_for(None, PANEL)
            draw_conditions(ax, rules, number, name, cells.columns[name], codes, MIN_ROWS)
            pictures[name], n_pictures = embed(ax), n_pictures + 1
        listed.append(
            {
                "number": number,
                "phrases": phrases,
                "then": consequence(rules, rule),
                "support": support(rules, rule),
                "degrees": list_degrees(rules, rule),
                "pictures": pictures,
                "together": returns[number - 1],
                "apart": {name: sum(name in columns for columns in used) for name in names},
            }
        )
    shown = rules.without(*rare)
    return {
        "headline": headline(rules),
        "start": start(rules),
        "risks": risk_table(rules),
        "rules": listed,
        "notes": notes(shown),
        "n_rare": len(rare),
        "n_further": len(shown) - len(listed),
        "n_folds": len(fold_rules),
    }
