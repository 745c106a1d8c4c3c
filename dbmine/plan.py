"""A plan: named steps, each reading earlier ones. Tasks write plans and runners run them; they meet only here.

A step's name begins with an underscore, and SQL reads a step by naming it. Every step that holds rows has a `_group`
column, which numbers the FOR EACH groups from 0 and is 0 where there are none.
"""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from typing import Any

LABEL_TYPES = ("INTEGER", "BIGINT", "VARCHAR")  # what a KEY or a LABEL may be; other types are coded in SQL
LABELS = "LABELS"  # the type of a kernel's output column that holds lists of its LABEL input's values
EVENTS = "LABELS[]"  # and of one that holds lists of such lists


@dataclass(frozen=True)
class Column:
    """A column of the user's input."""

    name: str
    type: str  # as DuckDB prints it
    is_collated: bool = False  # text that may be equal with unequal bytes
    sql: str = ""  # what steps call it; the user's names never get into a step, where they could clash


class Role(Enum):
    """What a kernel needs to know of an input column."""

    KEY = auto()  # only which rows are equal: int64. Rows where it is NULL are left out, with a notice
    LABEL = auto()  # int32 codes that follow the order of the values; NULL is -1
    WHOLE = auto()  # the value itself, a BIGINT that is never NULL
    TIME = auto()  # the value itself, a BIGINT or a DOUBLE. Rows where it is NULL are left out, with a notice


@dataclass(frozen=True)
class Routine:
    """A kernel's signature, known without importing it.

    With `roles`, it is called as `function(groups, job, **options)` on numpy arrays, and gives the columns of its one
    output for each group in turn. Without, it is called as `function(table, job, **options)` on all the rows in Arrow,
    and gives an Arrow table for each output.

    `in_parts` is called in the same way where the rows are too many for memory, or lie on a cluster. It gets `Parts` of
    the table, or groups that have `parts`, cut by their KEY.
    """

    name: str
    function: str  # "module:name"
    roles: Mapping[str, Role] | None
    outputs: Mapping[
        str, Mapping[str, str]
    ]  # each table's columns, other than `_group`: DuckDB's types, LABELS or EVENTS
    in_parts: str | None = None  # "module:name"


@dataclass(frozen=True)
class Sql:
    name: str
    query: str


@dataclass(frozen=True)
class Tally(Sql):
    """A small summary of many rows, whose readers add its rows up again. So each part of the rows may give its own."""


@dataclass(frozen=True)
class Local(Sql):
    """May run on each part of rows that are cut by the plan's key, though its form does not show that."""


@dataclass(frozen=True)
class Top(Sql):
    """The first rows of one step in some order. They are also the first among the first of each part."""


@dataclass(frozen=True)
class Sorted(Sql):
    """A result that ends in an ORDER BY."""


@dataclass(frozen=True)
class InOrder(Sql):
    """A result in the order of the input's rows. They mostly keep that by themselves, which is cheaper to check."""

    unsorted: str  # a query for the same rows, with their `_place`


@dataclass(frozen=True)
class Kernel:
    """Runs a routine on some columns of the step `source`. Later steps read its output `x` as `{name}_x`."""

    name: str
    routine: Routine
    source: str
    columns: tuple[str, ...]
    label_type: str = "INTEGER"
    options: Mapping[str, object] = field(default_factory=dict)  # as JSON can hold them
    constants: str | None = None  # a step of one row, which the routine gets as the dict `constants`
    fitting: "Fitting | None" = None

    @property
    def in_parts(self) -> "Kernel | None":
        """What runs on rows that are in parts: itself, the kernel of its fitting, or nothing if it cannot."""
        if self.routine.in_parts:
            return self
        return replace(self, routine=self.fitting.routine) if self.fitting and self.fitting.routine.in_parts else None

    @property
    def outputs(self) -> dict[str, str]:
        """The routine's name for each output, by the name that steps have for it."""
        return {f"{self.name}_{output}": output for output in self.routine.outputs}


@dataclass(frozen=True)
class Fitting:
    """How a kernel that learns a little from its rows, and then applies that to each, can become plain SQL.

    Runners take this way where the rows are in parts, if its routine can work in parts.
    """

    routine: Routine  # takes the kernel's input and options, and gives one output
    # From that output's rows and the names of any groups: steps that stand for the kernel, and for any later steps of
    # their names.
    as_sql: Callable[[list[tuple[Any, ...]], list[str] | None], Sequence["Sql | Check"]]
    is_quick: bool = True  # enough for EXPLAIN to run it


@dataclass(frozen=True)
class Check:
    """A query of (is_error, message) rows. It runs before any later kernel."""

    name: str
    query: str


Step = Sql | Kernel | Check


@dataclass(frozen=True)
class Plan:
    """The last step is an Sql step, and is the result."""

    steps: tuple[Step, ...]
    notices: tuple[str, ...] = ()  # known without looking at the rows
    groups: str | None = None  # under FOR EACH, the step that has each `_group` and its `_name`
    remarks: tuple[str, ...] = ()  # for EXPLAIN
    ends_in_projection: bool = False  # the steps after the kernel are so cheap that they may run at each reading
    knowledge: str | None = None  # what it learns, if that can be a model
    reread: frozenset[str] = frozenset()  # steps that cost less to run again than to hold
    key: tuple[str, ...] = ()  # SQL over the input. If its rows lie in parts, those that agree on this share one
    width: int = 1  # of the input

    def fitted(self, kernel: Kernel, steps: Sequence[Sql | Check]) -> "Plan":
        """With what its `Fitting` gives in place of a kernel."""
        at, names = self.steps.index(kernel), {step.name for step in steps}
        later = (step for step in self.steps[at + 1 :] if step.name not in names)
        return replace(self, steps=(*self.steps[:at], *steps, *later), ends_in_projection=False)

    @property
    def model_steps(self) -> list[str]:
        return [step.name for step in self.steps if step.name.startswith("_model_")]

    @cached_property
    def reads(self) -> Mapping[str, list[str]]:
        """The earlier steps that each step reads, once for each time that it does."""
        reads: dict[str, list[str]] = {}
        for step in self.steps:
            if isinstance(step, Kernel):
                names = [step.source, self.groups, step.constants]
            else:
                names = re.findall(r"\b(?:FROM|JOIN) (_\w+)", step.query)
            reads[step.name] = [name for name in names if name in reads]
            if isinstance(step, Kernel):
                reads |= {name: [step.name] for name in step.outputs}
        return reads

    @cached_property
    def shared(self) -> frozenset[str]:
        """Steps that are read more than once. Runners compute them once, so that the input is scanned once."""
        readings = Counter(name for names in self.reads.values() for name in names)
        return frozenset(name for name, times in readings.items() if times > 1) - self.reread
