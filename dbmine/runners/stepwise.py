"""Runs a plan step by step on the user's connection, and leaves nothing in its catalog.

A step that is read once becomes a CTE of its reader. One that is read more often is held in memory until its last
reader has run.
"""

from collections.abc import Callable, Collection
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from dbmine.errors import DataError
from dbmine.plan import Check, Column, InOrder, Kernel, Plan, Sorted, Sql
from dbmine.runners import holding, rendering
from dbmine.runners.client import Client, Relation, held

if TYPE_CHECKING:
    from dbmine.runners.call import KernelCall

_POLL_SECONDS = 0.1
# Where a kernel's input may go. Ours is not encrypted, so it goes nowhere if DuckDB's would be.
_SPILLING = "CASE WHEN NOT current_setting('temp_file_encryption') THEN current_setting('temp_directory') END"
_KEEPS_ORDER = "SELECT current_setting('preserve_insertion_order')"  # if not, held rows are read in any order
_NO_SPILLING = "It goes to disk only with a temp_directory and no temp_file_encryption. Use fewer rows"
_NO_STREAMING = "This method cannot stream. Use fewer rows or columns"


@dataclass(frozen=True)
class Listener:
    notice: Callable[[str], None]
    progress: Callable[[str, float | None], None]  # what is going on, and the share of it that is done if that is known


def input_schema(query: str, client: Client) -> list[Column]:
    probe = f"SELECT {rendering.SCHEMA} FROM (SELECT 1) LEFT JOIN (FROM (\n{query}\n) LIMIT 0) _probe ON true"
    return rendering.schema(*client.look_up(probe))


def run(plan: Plan, client: Client, listener: Listener) -> Relation:
    """In a transaction, a table that is read again has the same rows, whoever writes to it meanwhile."""
    with client.transaction() if plan.reread else nullcontext(client) as reader:
        return Run(plan, reader, listener).result()


def run_keeping(plan: Plan, client: Client, listener: Listener, kept: Collection[str]) -> dict[str, Relation]:
    """The rows of some steps, and as `_result` those of the last."""
    return Run(plan, client, listener, frozenset(kept)).tables()


def without_kernels(plan: Plan, client: Client, listener: Listener) -> Plan:
    """The plan as plain SQL, if running the fitting part of each kernel now is all that this takes."""
    kernels = [step for step in plan.steps if isinstance(step, Kernel)]
    if not all(step.fitting and step.fitting.is_quick for step in kernels):
        return plan
    for step in kernels:
        assert step.fitting
        fit = replace(step, routine=step.fitting.routine, fitting=None)
        fitted = Sql("_fitted", _fit_query(plan, fit))
        steps = (*plan.steps[: plan.steps.index(step)], fit, fitted)
        rows = run(Plan(steps, groups=plan.groups, width=plan.width), client, listener).fetchall()
        plan = _with_fit(plan, step, rows)
        plan = replace(plan, remarks=(*plan.remarks, "Ids, flags and bins are fitted to the rows as they are now."))
    return plan


def _fit_query(plan: Plan, fit: Kernel) -> str:
    return f"SELECT * EXCLUDE (_group), {rendering.group_names(plan)} FROM {next(iter(fit.outputs))}"


def _with_fit(plan: Plan, step: Kernel, rows: list[tuple[Any, ...]]) -> Plan:
    assert step.fitting
    return plan.fitted(step, step.fitting.as_sql([row[:-1] for row in rows], rows[0][-1]))


class Run:
    def __init__(self, plan: Plan, client: Client, listener: Listener, kept: frozenset[str] = frozenset()) -> None:
        self.plan, self.client, self.listener, self.kept = plan, client, listener, kept
        self.queries: dict[str, str] = {}  # of the steps that later ones may still read
        self.held: dict[str, Relation] = {}

    def result(self) -> Relation:
        self.listener.progress("reading", None)
        for notice in self.plan.notices:
            self.listener.notice(notice)
        at = 0
        while at < len(self.plan.steps) - 1:
            step = self.plan.steps[at]
            if isinstance(step, Kernel):
                self.kernel(step)
            elif isinstance(step, Check):
                self.check(step)
            else:
                self.select(step)
            at += self.plan.steps[at] is step  # or else its fitting has put other steps in its place
        last = self.plan.steps[-1]
        assert isinstance(last, Sql)
        return self.finish(last)

    def tables(self) -> dict[str, Relation]:
        return {"_result": held(self.result())} | {name: self.held[name] for name in sorted(self.kept)}

    def select(self, step: Sql) -> None:
        if step.name in self.plan.shared or step.name in self.kept:
            self.hold(step, {step.name: self.computed(step, may_spill=True)})
        else:
            self.queries[step.name] = step.query

    def computed(self, step: Sql, may_spill: bool) -> Relation:
        query = self.sql(step.name, step.query)
        return holding.in_table(query, self.client) if may_spill and self.is_large else self.rows_of(query)

    def rows_of(self, query: str) -> Relation:
        return self.client.read(query, held) if self.is_in_users_transaction else self.client.called(query)

    @cached_property
    def is_in_users_transaction(self) -> bool:
        return self.client.is_in_users_transaction()

    @cached_property
    def is_large(self) -> bool:
        return holding.is_large(self.plan, self.client)

    def sources(self, name: str) -> set[str]:
        """The steps that a step's query needs, down to those that are held."""
        names = set(self.plan.reads[name])
        return names.union(*(self.sources(source) for source in names if source not in self.held))

    def sql(self, name: str, query: str) -> str:
        sources = self.sources(name)
        steps = {step: body for step, body in self.queries.items() if step in sources}
        return rendering.with_steps(self.plan, steps, query)

    def hold(self, step: Sql | Kernel, relations: dict[str, Relation]) -> None:
        """Keep a step's results, and let go of those that no later step needs."""
        self.queries |= {name: relation.sql_query() for name, relation in relations.items()}
        self.held |= relations
        later = self.plan.steps[self.plan.steps.index(step) + 1 :]
        needed = self.kept.union(*(self.sources(other.name) for other in later))
        self.held = {name: relation for name, relation in self.held.items() if name in needed}

    def check(self, step: Check) -> None:
        findings = sorted(self.rows_of(self.sql(step.name, step.query)).fetchall())
        if errors := [message for is_error, message in findings if is_error]:
            raise DataError("\n".join(errors))
        for _, message in findings:
            self.listener.notice(message)

    def kernel(self, step: Kernel) -> None:
        ran, call = self.started(step)
        outputs = self.outputs(ran, call)
        if ran is step:
            self.hold(step, outputs)
            return
        [(name, fit)] = outputs.items()
        query = f"SELECT * FROM (WITH {name} AS ({fit.sql_query()}) {_fit_query(self.plan, ran)})"
        self.plan = _with_fit(self.plan, step, self.client.rows(self.sql(step.name, query)))

    def started(self, step: Kernel) -> tuple[Kernel, "KernelCall"]:
        """The kernel that runs, which is that of the step's fitting if only this can take so many rows."""
        from dbmine.kernels.parts import TableParts  # pyarrow and numpy load only if they are needed
        from dbmine.runners import grouping, spilling
        from dbmine.runners.call import KernelCall, Order

        plan = self.plan
        context = self.sql(step.name, f"SELECT {rendering.kernel_context(plan, step)}, {_SPILLING}")
        *given, directory = self.client.look_up(context)
        limit = rendering.size(given[-1])

        def take(relation: Relation) -> Any:
            may_code = step.routine.roles is not None and "VARCHAR" in map(str, relation.types)
            rows = spilling.batch_rows(limit)
            with relation.to_arrow_reader(min(rows, grouping.BATCH_ROWS) if may_code else rows) as plain:
                reader = grouping.with_long_text_coded(plain) if may_code else plain
                if step.in_parts and directory:
                    return spilling.taken(reader, limit, directory)
                return spilling.taken_whole(reader, limit, _NO_SPILLING if step.in_parts else _NO_STREAMING)

        columns = ", ".join(rendering.kernel_inputs(plan, step))
        rows = self.client.read(self.sql(step.name, f"SELECT {columns} FROM {step.source}"), take)
        ran = step.in_parts if step.in_parts and isinstance(rows, TableParts) else step
        return ran, KernelCall(Order(ran.routine, ran.options, *given), rows)

    def outputs(self, step: Kernel, call: "KernelCall") -> dict[str, Relation]:
        from dbmine.runners.call import decoded

        try:
            while not call.wait(_POLL_SECONDS):
                self.listener.progress("mining", call.job.done)
        except BaseException:
            call.job.cancel()
            raise
        tables = call.tables()
        for notice in call.job.notices:
            self.listener.notice(notice)
        self.listener.progress("finishing", None)
        relations = {
            name: self.client.connection.from_arrow(decoded(tables[output])) for name, output in step.outputs.items()
        }
        return {
            name: each if "_group" in each.columns else each.select("0 AS _group, *")
            for name, each in relations.items()
        }

    def finish(self, step: Sql) -> Relation:
        """A result that only renames and divides one held step's columns stays a view of it, which spares a copy."""
        sources = self.sources(step.name) & self.held.keys()
        if len(sources) == 1 and self.plan.ends_in_projection and not self.client.tables:
            [source] = sources
            del self.queries[source]
            view = self.held[source].query(source, self.sql(step.name, step.query))
            assert view is not None
            return view
        if isinstance(step, InOrder):
            return self.in_order(step)
        if not isinstance(step, Sorted) or self.client.look_up(_KEEPS_ORDER)[0]:
            return self.computed(step, may_spill=self.client.is_passing)
        numbered = replace(step, query=f"SELECT *, row_number() OVER () AS _dbmine_place FROM (\n{step.query}\n)")
        rows = self.computed(numbered, may_spill=self.client.is_passing)
        return rows.order("_dbmine_place ASC").select("* EXCLUDE (_dbmine_place)")

    def in_order(self, step: InOrder) -> Relation:
        rows = self.computed(replace(step, query=step.unsorted), may_spill=self.client.is_passing)
        falls = f"SELECT _place < lag(_place) OVER () AS falls FROM ({rows.sql_query()})"
        needs_sort = not self.client.look_up(_KEEPS_ORDER)[0] or self.client.rows(f"FROM ({falls}) WHERE falls LIMIT 1")
        return (rows.order("_place ASC") if needs_sort else rows).select("* EXCLUDE (_place)")
