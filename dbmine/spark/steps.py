"""Runs a plan whose input lies on the executors.

A step that reads those rows is spread as they are: it runs in DuckDB on each part, whenever a pass needs it. A Tally, a
Check and a kernel each take passes, and give something small. Steps that read only such things run on the driver.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import pyarrow as pa
from pyspark import RDD

from dbmine.language.origins import unmarked
from dbmine.plan import Check, Kernel, Local, Plan, Role, Sql, Step, Tally, Top
from dbmine.quoting import listed
from dbmine.runners import rendering, stepwise
from dbmine.runners.call import KernelCall, Order
from dbmine.runners.client import Client, Relation, held
from dbmine.spark import trees
from dbmine.spark.executor import PART, Carried, Chain, carried
from dbmine.spark.frames import ending_of, spread_frame
from dbmine.spark.parts import Tables
from dbmine.spark.placement import NeedsAllRowsError, Placement
from dbmine.spark.rows import Rows
from dbmine.spark.sending import Luggage, numbered_on, without_parameters
from dbmine.spark.source import Source

_BASKET_KEYS = ({"basket"}, {"_basket"})  # what steps call a basket, or a sequence


class UsersSqlError(NeedsAllRowsError):
    """What needs all rows is in a clause about the result."""


def placed(step: Sql | Check, is_last: bool, spread: Collection[str], placement: Placement) -> None:
    """Raises unless the step may run part by part. The ORDER BY and LIMIT of TOP and of the result are seen to."""
    tree = trees.tree_of(step.query)
    if is_last or isinstance(step, Top):
        tree["modifiers"] = [each for each in tree["modifiers"] if each["type"] == "ORDER_MODIFIER"]
    try:
        placement.is_spread(tree, set(spread))
    except NeedsAllRowsError as failure:
        raise UsersSqlError(*failure.args) if is_users(step) else failure from None


def is_users(step: Sql | Check) -> bool:
    return unmarked(step.query) != step.query


class Run(stepwise.Run):
    """On the driver PART has no rows, so a spread step gives its types there."""

    def __init__(self, plan: Plan, source: Source, client: Client, listener: stepwise.Listener, kept: Collection[str]):
        super().__init__(plan, client, listener, frozenset(kept))
        self.source, self.cluster = source, source.cluster
        self.spread: dict[str, str] = {}  # each such step's query for a part
        self.keyed: set[str] = set()  # the steps that need rows cut by the key
        self.place()

    def place(self) -> None:
        """Finds the spread steps, up to any kernel whose fitting is yet to give the steps after it."""
        self.spread = {PART: ""}
        for step in self.plan.steps[1:]:
            if self.is_on_driver(step):
                continue
            if isinstance(step, Kernel):
                if not step.in_parts or step.constants in self.spread:
                    raise NeedsAllRowsError("its method")
                if step.in_parts is not step:
                    return
            elif isinstance(step, Tally):
                self.keyed.add(step.name)  # it may count baskets
            else:
                self.place_query(step)
        if self.kept and self.spread.keys() & {*self.kept, self.plan.steps[-1].name}:
            raise NeedsAllRowsError("its model")

    def place_query(self, step: Sql | Check) -> None:
        keys = [*_BASKET_KEYS, *[set(self.plan.key)] * bool(self.plan.key)]
        placement = Placement() if is_users(step) else Placement(keys, True, isinstance(step, Local))
        placed(step, step is self.plan.steps[-1], self.spread, placement)
        if placement.uses_key or isinstance(step, Local):
            self.keyed.add(step.name)
        if not isinstance(step, Check | Top):
            self.spread[step.name] = numbered_on(step.query, placement.numberings)

    def is_on_driver(self, step: Step) -> bool:
        return self.spread.keys().isdisjoint(self.plan.reads[step.name])

    @cached_property
    def rows(self) -> Rows:
        return self.source.read()

    @cached_property
    def cut_rows(self) -> Rows:
        rows = self.rows.cut(self.plan.key, self.cluster.parts_for(self.rows.size))
        return replace(rows, rdd=self.cluster.cached(rows.rdd))

    def select(self, step: Sql) -> None:
        if step.name in self.spread:
            self.queries[step.name] = step.query
        elif self.is_on_driver(step):
            super().select(step)
        else:
            rows = self.collected(step)
            if isinstance(step, Top):
                best = {self.plan.reads[step.name][0]: rows.sql_query()}
                rows = self.client.read(rendering.with_steps(self.plan, best, step.query), held)
            self.hold(step, {step.name: rows})

    def check(self, step: Check) -> None:
        if self.is_on_driver(step):
            return super().check(step)
        findings = self.collected(step)
        return super().check(replace(step, query=f"SELECT DISTINCT * FROM ({findings.sql_query()})"))

    def kernel(self, step: Kernel) -> None:
        super().kernel(step)
        if step not in self.plan.steps:
            self.place()

    def started(self, step: Kernel) -> tuple[Kernel, KernelCall]:
        if step.source not in self.spread:
            return super().started(step)
        ran = step.in_parts
        assert ran
        given = self.client.look_up(self.sql(step.name, f"SELECT {rendering.kernel_context(self.plan, step)}"))
        rows, rdd, empty = self.on_parts(step.name, f"SELECT {listed(step.columns)} FROM {step.source}")
        keys = (name for name, role in (ran.routine.roles or {}).items() if role is Role.KEY and rows.is_cut)
        parts = Tables(rows, rdd, empty.shape, empty.table.schema, next(keys, None))
        return ran, KernelCall(Order(ran.routine, ran.options, *given), parts)

    def finish(self, step: Sql) -> Any:
        if step.name not in self.spread:
            return super().finish(step)
        self.client.read(self.sql(step.name, step.query), held)  # for its errors, in the user's words
        query = without_parameters(step.query, self.client.parameters)
        ending = ending_of(query, self.plan.reads[step.name][0], self.client, is_grouped=False)
        _, rdd, empty = self.on_parts(step.name, ending.query)
        return spread_frame(self.cluster, rdd, empty.table, ending)[0]

    def collected(self, step: Sql | Check) -> Relation:
        _, rdd, empty = self.on_parts(step.name, step.query)
        table = pa.concat_tables([empty.table, *self.cluster.collected(rdd)])
        return Carried(table, empty.shape).relation(self.client)

    def on_parts(self, name: str, query: str) -> tuple[Rows, RDD, Carried]:
        """For a query that reads what a step does: the input as it needs that, its rows, and their types."""
        needed, luggage = {name, *self.upstream(name)}, Luggage(self.client)
        earlier = [step for step in self.queries if step in needed - {PART, name}]
        tables = {step: self.small(step) for step in earlier if step not in self.spread}
        steps = {step: luggage.portable(self.spread[step]) for step in earlier if step in self.spread}
        empty = self.client.read(self.sql(name, query), carried)
        chain = Chain(self.cluster.room, self.source.shape, luggage.portable(query), steps, tables | luggage.tables)
        is_cut = self.plan.key and ("cut_rows" in vars(self) or not self.keyed.isdisjoint(needed))
        rows = self.cut_rows if is_cut else self.rows
        return rows, rows.through(chain), empty._replace(table=empty.table[:0])

    def upstream(self, name: str) -> Iterator[str]:
        for source in self.plan.reads[name]:
            yield source
            yield from self.upstream(source) if source in self.spread else ()

    def small(self, name: str) -> Carried:
        """Held, so that every pass and every later step sees the same rows."""
        if name not in self.held:
            self.held[name] = self.client.read(self.sql(name, self.queries[name]), held)
            self.queries[name] = self.held[name].sql_query()
        return carried(self.held[name])
