"""EXPLAIN on Spark: what Spark reads, and where each step runs."""

from dbmine.language.origins import unmarked
from dbmine.plan import Kernel, Plan, Step
from dbmine.spark.executor import PART
from dbmine.spark.source import Source
from dbmine.spark.steps import Run


def explanation(plan: Plan, source: Source, run: Run | None) -> str:
    """There is no run under FOR EACH."""
    division = source.division
    blocks = [f"-- {' '.join(remark.split())}" for remark in (*plan.remarks, *plan.notices)]
    blocks += [f"-- In Spark\n{division.sql}", f"-- {PART}: in DuckDB on each part of that\n{division.chain.query}"]
    for step in plan.steps[1:]:
        text = f"-- The kernel {step.routine.name}, on {step.source}" if isinstance(step, Kernel) else step.query
        blocks.append(f"-- {step.name}: {_place(step, run) if run else 'on an executor, for each group'}\n{text}")
        if run and isinstance(step, Kernel) and step.source in run.spread and step.in_parts is not step:
            blocks.append("-- The later steps are written from what it learns.")
            break
    return unmarked("\n\n".join(blocks))


def _place(step: Step, run: Run) -> str:
    if step.name in run.spread:
        return "on each part"
    return "on the driver" if run.is_on_driver(step) else "on each part, then on the driver"
