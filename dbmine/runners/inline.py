"""Renders a plan as one SELECT: SQL steps are CTEs, and kernels and checks call the functions in udfs.py."""

import json

from dbmine.plan import EVENTS, LABELS, Check, Kernel, Plan, Routine, Sql
from dbmine.quoting import listed, literal, sql, values
from dbmine.runners import rendering

_DECODED = {LABELS: "list_transform({}, lambda code: labels[code + 1])"}
_DECODED[EVENTS] = f"list_transform({{}}, lambda event: {_DECODED[LABELS].format('event')})"


def render(plan: Plan, with_udfs: bool = True, scans_a_table: bool = False) -> str:
    """Without `with_udfs`, a plan that has no kernel is plain SQL: notices are left out, and errors are DuckDB's."""
    *steps, last = plan.steps
    assert isinstance(last, Sql)
    with_udfs = with_udfs or any(isinstance(step, Kernel) for step in steps)
    tables: dict[str, str] = {}
    checks: list[str] = []  # that nothing depends on yet
    if plan.notices:
        steps.insert(0, Check("_notices", values((False, notice) for notice in plan.notices)))
    for step in steps:
        if isinstance(step, Kernel):
            is_quickly_read = step.routine.roles is not None and scans_a_table
            tables[step.name] = _kernel(plan, step, _reports(checks, with_udfs), is_quickly_read)
            tables |= {name: _output(plan, step, output) for name, output in step.outputs.items()}
            checks = []
        else:
            tables[step.name] = step.query
            checks += [step.name] * isinstance(step, Check)
    if not checks:
        return rendering.with_steps(plan, tables, last.query, holds_shared=True)
    # DuckDB skips a subquery whose answer cannot matter, as when the result is empty. A branch of a union always runs.
    tables[last.name] = last.query
    gate = f"(SELECT 1 WHERE {_reports(checks, with_udfs)} < 0)"
    no_row = f"SELECT r.* FROM {gate} LEFT JOIN (FROM {last.name} LIMIT 0) r ON true"
    return rendering.with_steps(plan, tables, f"FROM {last.name}\nUNION ALL\n{no_row}", holds_shared=True)


def fetch_function(routine: Routine, label_type: str) -> str:
    """The function that hands over a routine's result. A UDF has one type, so there is one for each type of label."""
    return f"dbmine_{routine.name}_{code_type(label_type).lower()}"


def code_type(label_type: str) -> str:
    """Text comes back as indexes and a list of labels, which DuckDB puts together several times faster."""
    return "INTEGER" if label_type == "VARCHAR" else label_type


def _reports(checks: list[str], with_udfs: bool) -> str:
    """SQL for a number from 0, which raises the checks' errors and gives their notices."""
    if not checks:
        return "0"
    findings = " UNION ALL ".join(f"FROM {check}" for check in checks)
    report = "dbmine_report(is_error, message)" if with_udfs else "CASE WHEN is_error THEN error(message) END"
    return f"(SELECT count({report}) FROM ({findings}) findings(is_error, message))"


def _kernel(plan: Plan, step: Kernel, reports: str, is_quickly_read: bool) -> str:
    """One row, with a list for each output. DuckDB can be interrupted only between calls of a function, so it polls.

    A last NULL is fed too, which gives the type of the rows even if there are none. Rows that are quickly read are
    numbered, which makes one thread feed them all: two that take turns in Python need twice as long.
    """
    return sql(
        """
        WITH RECURSIVE opened(_ticket) AS MATERIALIZED (
            SELECT dbmine_open({call}, current_setting('memory_limit'), {reports}, {connection}, current_query_id())
        ),
        given(_fed_row) AS (
            SELECT _fed_row FROM (SELECT {columns} FROM {step}) _fed_row{on_one_thread}
            UNION ALL
            SELECT NULL
        ),
        polls(ticket, is_done) AS (
            SELECT dbmine_start(_ticket, (SELECT count(dbmine_feed(_ticket, _fed_row)) FROM given, opened),
                                {context}), false
            FROM opened
            UNION ALL
            SELECT ticket, dbmine_wait(ticket) FROM polls WHERE NOT is_done
        )
        SELECT {fetch}(ticket) AS outcome FROM polls WHERE is_done
        """,
        call=literal(json.dumps([step.routine.name, step.options])),
        columns=listed(rendering.kernel_inputs(plan, step)),
        step=step.source,
        on_one_thread=" QUALIFY row_number() OVER () > 0" * is_quickly_read,
        reports=reports,
        connection=rendering.CONNECTION,
        context=rendering.kernel_context(plan, step),
        fetch=fetch_function(step.routine, step.label_type),
    )


def _output(plan: Plan, step: Kernel, output: str) -> str:
    columns = [
        f"{_DECODED[type_name].format(name)} AS {name}"
        if type_name in _DECODED and step.label_type == "VARCHAR"
        else name
        for name, type_name in step.routine.outputs[output].items()
    ]
    rows = f"SELECT unnest(outcome.{output}, max_depth := 2), outcome.labels FROM {step.name}"
    return f"SELECT {'_group' if plan.groups else '0 AS _group'}, {listed(columns)}\nFROM ({rows})"
