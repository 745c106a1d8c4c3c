"""The page, as a marimo app. A cell runs again whenever a field that it reads is changed."""

# mypy: ignore-errors
import marimo

app = marimo.App(width="full", app_title="dbmine")


@app.cell
def _():
    import os
    from html import escape

    import marimo as mo

    from dbmine.cli.workbench import database, forms, results, writing
    from dbmine.errors import Error
    from dbmine.tasks.registry import TASKS

    return Error, TASKS, database, escape, forms, mo, os, results, writing


@app.cell
def _(Error, TASKS, database, mo, results):
    try:
        _tables = database.served.tables()
    except Error as _error:
        mo.stop(True, results.error(_error))
    table_field = mo.ui.dropdown(_tables, next(iter(_tables), None), full_width=True)
    task_field = mo.ui.dropdown({each.name: each for each in TASKS}, TASKS[0].name, full_width=True)
    return table_field, task_field


@app.cell
def _(Error, database, results, table_field):
    try:
        table = database.served.survey(table_field.value)
        problem = None
    except Error as _error:
        table, problem = database.Table(table_field.value, (), True, ()), results.error(_error)
    return problem, table


@app.cell
def _(forms, mo, table, task_field):
    task = task_field.value
    with forms.afresh():
        form = forms.fields(task, table)
    get_levels, set_levels = mo.state({})
    return form, get_levels, set_levels, task


@app.cell
def _(database, escape, form, forms, mo, os, table_field, task, task_field):
    mo.sidebar(
        [
            mo.Html(f"<div><b>dbmine</b> · {escape(os.path.basename(database.served.path))}</div>"),
            forms.labelled("Table", "", table_field),
            forms.labelled("Task", task.help, task_field),
            forms.laid_out(task, form),
        ],
        width="380px",
    )


@app.cell
def _(form, results, set_levels, table, task):
    attributes = []
    if task.can_roll:
        _all = [each.name for each in table.attributes if each.name != form.value.get("ACCORDING TO")]
        attributes = form.value["RELATED TO"] or _all
    buttons = results.level_buttons(attributes, set_levels)
    return attributes, buttons


@app.cell
def _(forms, mo, table):
    with forms.afresh():
        is_live = mo.ui.switch(not table.is_large, label="Run on every change")
    run_button = mo.ui.run_button(label="Run", kind="success")
    stop_button = mo.ui.run_button(label="Stop")
    return is_live, run_button, stop_button


@app.cell
def _(attributes, form, get_levels, results, table, task, writing):
    _levels = {name: level for name, level in get_levels().items() if name in attributes}
    script = writing.statement(task, table.sql, form.value, _levels)
    results.copyable(script)
    return (script,)


@app.cell
def _(attributes, buttons, is_live, mo, results, run_button, stop_button):
    _controls = mo.hstack([run_button, stop_button, is_live], justify="start", align="center")
    mo.vstack([_controls, results.level_bar(attributes, buttons)])


@app.cell
def _(is_live, mo, problem, results, run_button, script, stop_button):
    mo.stop(problem is not None, problem)
    mo.stop(stop_button.value, mo.md("Stopped."))
    mo.stop(not (is_live.value or run_button.value), mo.md("Press Run to mine."))
    results.start(script)
