"""SQL that both runners write."""

from collections.abc import Mapping, Sequence

from dbmine.language.tokens import Tokens, tokenize
from dbmine.plan import Column, Kernel, Plan

# What a plan needs to know of the columns of `_probe`: their names and types, and whether text has a collation that
# makes unequal bytes equal. DuckDB folds both to constants while it binds, and reads no row for them.
SCHEMA = (
    "typeof(_probe), "
    "list_value(unpack(cast_to_type('\u00c1', COLUMNS(_probe.*)::VARCHAR) IN ('\u00e1', 'A', 'A\u0301')))"
)
CONNECTION = "coalesce(getvariable('dbmine_connection'), -1)"  # its number from `install`, or -1
CELL_BYTES = 32  # a kernel's working memory for each value of its input
_UNITS = {"KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "TiB": 2**40, "PiB": 2**50}


def size(setting: str) -> int:
    """In bytes, from a size as DuckDB prints it."""
    amount, unit = setting.split()
    return int(float(amount) * _UNITS.get(unit, 1))


def schema(row_type: str, collated: Sequence[bool]) -> list[Column]:
    """The columns of a type such as STRUCT(a INTEGER, "b c" VARCHAR[])."""
    tokens = Tokens(row_type, tokenize(row_type))
    fields = zip(tokens.between_commas(2, len(tokens) - 1), collated, strict=True)
    return [Column(tokens[begin].identifier, tokens.source(begin + 1, end), flag) for (begin, end), flag in fields]


def kernel_inputs(plan: Plan, step: Kernel) -> list[str]:
    return [*step.columns, *(["_group"] if plan.groups else [])]


def group_names(plan: Plan) -> str:
    return (
        f"(SELECT coalesce(list(_name ORDER BY _group ASC), []) FROM {plan.groups})"
        if plan.groups
        else "NULL::VARCHAR[]"
    )


def kernel_context(plan: Plan, step: Kernel) -> str:
    """SQL for what a call takes from the database besides its rows: the last four fields of an `Order`."""
    constants = f"(SELECT _row FROM {step.constants} _row)" if step.constants else "NULL::INTEGER"
    return f"{group_names(plan)}, {constants}, current_setting('threads')::INTEGER, current_setting('memory_limit')"


def with_steps(plan: Plan, steps: Mapping[str, str], query: str, holds_shared: bool = False) -> str:
    manner = dict.fromkeys(plan.shared if holds_shared else (), "MATERIALIZED ")
    manner |= dict.fromkeys(plan.reread, "NOT MATERIALIZED ")
    tables = (f"{name} AS {manner.get(name, '')}(\n{body}\n)" for name, body in steps.items())
    query = f"FROM (\n{query}\n)" if steps and query.startswith("WITH") else query
    return "WITH " + ",\n".join(tables) + f"\n{query}" if steps else query
