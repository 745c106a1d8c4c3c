"""What every task over time series takes: `RELATED TO value PER key, … OVER time`, and the setting `step`.

A task declares CLAUSES and STEP, and begins its plan with `series_input(request).steps()`. dbmine/prepare/series.py
describes those steps.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from dbmine.language.syntax import Clause, Interval
from dbmine.plan import Column, Step
from dbmine.prepare.series import series_steps, time_at
from dbmine.prepare.series_grid import Stride
from dbmine.prepare.types import is_moment, is_number, is_whole
from dbmine.quoting import listed
from dbmine.tasks.settings import DURATION, Setting, whole
from dbmine.tasks.task import Request

CLAUSES = {
    Clause.RELATED_TO: "the number that is measured",
    Clause.PER: "rows with the same key make one series; default: all rows do",
    Clause.OVER: "the time: a date, a timestamp or a number",
}
STEP = Setting("step", DURATION, "the time from one period to the next; by default each series' own is inferred")
PERIOD = Setting("period", whole(1, 10**6), "the steps in a season's cycle, or 1 for none; by default it is found")


@dataclass(frozen=True)
class SeriesInput:
    value: Column
    over: Column
    per: tuple[Column, ...]
    step: Stride
    is_grouped: bool

    def steps(self, fills: bool = True, carried: Sequence[str] = ()) -> list[Step]:
        """To SERIES, GRIDS and POINTS. `fills`: a full grid will be made. `carried`: of ROWS, such as `_row`."""
        return series_steps(
            self.value, self.over, self.per, self.step, is_grouped=self.is_grouped, fills=fills, carried=carried
        )

    def time_at(self, position: str) -> str:
        """SQL for the time at a position, also beyond the last, in a query that joins GRIDS."""
        return time_at(position, self.over)


def series_input(request: Request) -> SeriesInput:
    task, over = request.task.name, request.single(Clause.OVER)
    if over is None:
        raise request.refuse(f"{task} needs OVER, to say which column is the time.", Clause.OVER)
    if not is_moment(over.type) and not is_number(over.type):
        message = f"OVER needs a date, a timestamp or a number, and {over.name} is {over.type}. Cast it to one."
        raise request.refuse(message, Clause.OVER)
    related = request.listed(Clause.RELATED_TO)
    if len(related) > 1:
        names = listed(column.name for column in related[:5])
        raise request.refuse(f"{task} takes one number. Say which with RELATED TO: {names}.", Clause.RELATED_TO)
    value = request.number(Clause.RELATED_TO)
    assert value
    is_grouped = bool(request.listed(Clause.FOR_EACH))
    return SeriesInput(value, over, request.listed(Clause.PER), _step(request, over), is_grouped)


def _step(request: Request, over: Column) -> Stride:
    step: Stride = request.settings.get("step")
    if step is None:
        return None
    fault = None
    if isinstance(step, Interval) != is_moment(over.type):
        fault = "be an INTERVAL, such as INTERVAL 1 DAY" if is_moment(over.type) else "be a number"
    elif not (any(step) if isinstance(step, Interval) else float(step)):
        fault = "be above 0"
    elif isinstance(step, Fraction):
        fault = "be a whole number" if is_whole(over.type) and step.denominator != 1 else None
    elif step.months and (step.days or step.microseconds):
        fault = "be whole months, or have no months in it"
    elif over.type == "DATE" and step.microseconds % 86_400_000_000:
        fault = "be whole days"
    if fault:
        raise request.refuse(f"{over.name} is {over.type}, and step must {fault}.", "step")
    return step
