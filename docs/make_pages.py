"""Writes docs/tasks/, a page for each kind of knowledge, from the declarations that HELP reads."""

from pathlib import Path

from dbmine.language.syntax import Clause
from dbmine.tasks.help import about
from dbmine.tasks.registry import TASKS
from dbmine.tasks.task import UNIVERSAL_CLAUSES

FOLDER = Path(__file__).with_name("tasks")
GUIDES = {
    "associations": ("ASSOCIATION RULES", "ITEMSETS"),
    "prediction": ("CLASSIFICATION", "REGRESSION", "PREDICTION"),
    "clusters": ("CLUSTERS",),
    "outliers": ("OUTLIERS",),
    "profiles": ("PROFILE", "CORRELATIONS", "RELEVANT ATTRIBUTES"),
    "transforms": ("IMPUTATION", "SCALING", "BINS", "COMPONENTS", "WAVELETS", "SAMPLE"),
    "description": ("CHARACTERISTIC RULES", "DISCRIMINANT RULES", "CUBE"),
    "sequences": ("SEQUENTIAL PATTERNS", "SEQUENTIAL RULES"),
    "states": ("STATES",),
    "time-series": ("TRENDS",),
    "deviations": ("DEVIATIONS",),
    "forecasts": ("FORECAST",),
    "similar-series": ("SIMILAR SERIES", "MOTIFS"),
    "recommendations": ("RECOMMENDATIONS",),
    "opinions": ("SENTIMENT", "OPINIONS", "SUMMARY"),
    "topics": ("KEYWORDS", "TOPICS", "TERM HIERARCHY"),
}
PARTS = {
    "Statement": ("clause", "algorithm"),
    "Settings": ("setting",),
    "Result": ("column", "measure", "display", "picture"),
}


def page(task):
    rows = list(about(task))
    guide = next(guide for guide, names in GUIDES.items() if task.name.endswith(names))
    others = ", ".join(f"`FIND {phrase.upper()}`" for phrase in task.phrases[1:])
    shared = ", ".join(each.value for each in Clause if each in UNIVERSAL_CLAUSES - task.lacks)
    lines = [
        f"# FIND {task.name}",
        f"It gives {task.help}. The [guide](../{guide}.md) has the details.{f' Also spelt {others}.' * bool(others)}",
    ]
    for part, kinds in PARTS.items():
        lines += [f"## {part}", *[f"It takes the [usual clauses](../language.md): {shared}."] * (part == "Statement")]
        tables = [table(kind, [row[1:] for row in rows if row[0] == kind]) for kind in kinds]
        lines += [each for each in tables if each] or ["There are none."]
    return "\n\n".join([*lines, "## Example", f"```sql\n{rows[-1][2]}\n```\n"])


def table(heading, rows):
    cells = (f"| `{name}` | {meaning.replace('|', 'or').replace('<', '&lt;')} |" for name, meaning in rows)
    return "\n".join([f"| {heading} | meaning |", "|---|---|", *cells]) if rows else ""


def pages():
    names = {task.name: f"{task.phrases[0].replace(' ', '-')}.md" for task in TASKS}
    index = "".join(f"| [FIND {task.name}]({names[task.name]}) | {task.help} |\n" for task in TASKS)
    lead = "# Tasks\n\n`python docs/make_pages.py` writes these pages.\n\n| statement | gives |\n|---|---|\n"
    return {"README.md": lead + index} | {names[task.name]: page(task) for task in TASKS}


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name, text in pages().items():
        (FOLDER / name).write_text(text, encoding="utf-8")
