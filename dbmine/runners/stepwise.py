"""Runs a plan step by step on the user's connection, and leaves nothing in its catalog.

A step that is read once becomes a CTE of its reader. One that is read more often is held in memory until its last
reader has run.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from dbmine.errors import DataError
from dbmine.plan import Check, Column, Kernel, Plan, Sql, Step
from dbmine.runners import rendering
from dbmine.runners.client import Client, Relation, held

_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Listener:
    notice: Callable[[str], None]
    progress: Callable[[str, float | None], None]  # what is going on, and the share of it that is done if that is known


def input_schema(query: str, client: Client) -> list[Column]:
    probe = f"SELECT {rendering.SCHEMA} FROM (SELECT 1) LEFT JOIN (FROM (\n{query}\n) LIMIT 0) _probe ON true"
    return rendering.schema(*client.look_up(probe))


def run(plan: Plan, client: Client, listener: Listener) -> Relation:
    return _Run(plan, client, listener).result()


def run_keeping(plan: Plan, client: Client, listener: Listener, kept: Collection[str]) -> dict[str, Relation]:
    """The rows of some steps, and as `_result` those of the last."""
    running = _Run(plan, client, listener, frozenset(kept))
    return {"_result": held(running.result())} | {name: running.held[name] for name in kept}


def without_kernels(plan: Plan, client: Client, listener: Listener) -> Plan:
    """The plan as plain SQL, if running the fitting part of each kernel now is all that this takes."""
    if not all(step.fitting for step in plan.steps if isinstance(step, Kernel)):
        return plan
    steps: list[Step] = []
    for step in plan.steps:
        if isinstance(step, Kernel) and step.fitting:
            fit = replace(step, routine=step.fitting.routine)
            fitted = Sql(
                "_fitted", f"SELECT * EXCLUDE (_group), {rendering.group_names(plan)} FROM {next(iter(fit.outputs))}"
            )
            rows = run(Plan((*steps, fit, fitted), groups=plan.groups), client, listener).fetchall()
            steps += step.fitting.as_sql([row[:-1] for row in rows], rows[0][-1])
            plan = replace(plan, remarks=(*plan.remarks, "Ids, flags and bins are fitted to the rows as they are now."))
        else:
            steps.append(step)
    return replace(plan, steps=tuple(steps))


class _Run:
    def __init__(self, plan: Plan, client: Client, listener: Listener, kept: frozenset[str] = frozenset()) -> None:
        self.plan, self.client, self.listener, self.kept = plan, client, listener, kept
        self.queries: dict[str, str] = {}  # of the steps that later ones may still read
        self.held: dict[str, Relation] = {}
        self.to_hold = plan.shared.union(kept, *(step.outputs for step in plan.steps if isinstance(step, Kernel)))

    def result(self) -> Relation:
        *steps, last = self.plan.steps
        assert isinstance(last, Sql)
        self.listener.progress("reading", None)
        for notice in self.plan.notices:
            self.listener.notice(notice)
        for step in steps:
            if isinstance(step, Kernel):
                self.hold(step, self.call(step))
            elif isinstance(step, Check):
                self.check(step)
            elif step.name in self.to_hold:
                self.hold(step, {step.name: self.client.read(self.sql(step.name, step.query), held)})
            else:
                self.queries[step.name] = step.query
        return self.finish(last)

    def sources(self, name: str) -> set[str]:
        """The steps that a step's query needs, down to those that are held."""
        names = set(self.plan.reads[name])
        return names.union(*(self.sources(source) for source in names if source not in self.to_hold))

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
        findings = sorted(self.client.rows(self.sql(step.name, step.query)))
        if errors := [message for is_error, message in findings if is_error]:
            raise DataError("\n".join(errors))
        for _, message in findings:
            self.listener.notice(message)

    def call(self, step: Kernel) -> dict[str, Relation]:
        from dbmine.runners.call import KernelCall, Order, decoded  # pyarrow and numpy load only if they are needed

        plan = self.plan
        context = self.sql(step.name, f"SELECT {rendering.kernel_context(plan, step)}")
        order = Order(step.routine, step.options, *self.client.look_up(context))
        rows = f"SELECT {', '.join(rendering.kernel_inputs(plan, step))} FROM {step.source}"
        call = KernelCall(order, self.client.read(self.sql(step.name, rows), Relation.to_arrow_table))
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
        if len(sources) == 1 and self.plan.ends_in_projection:
            [source] = sources
            del self.queries[source]
            view = self.held[source].query(source, self.sql(step.name, step.query))
            assert view is not None
            return view
        return self.client.read(self.sql(step.name, step.query), held)
