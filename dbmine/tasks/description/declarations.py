"""What the statements that describe and compare take and give."""

from dataclasses import replace
from fractions import Fraction
from functools import partial

from dbmine.language.syntax import Clause
from dbmine.tasks.description.cube import CUBE, plan_cube
from dbmine.tasks.description.plans import plan_description
from dbmine.tasks.settings import POSITIVE_SHARE, SHARE, Setting, whole
from dbmine.tasks.task import Task

_ANALYZE = {Clause.ANALYZE: "adds sum, avg, min, max or count of something"}

CHARACTERISTICS = Task(
    phrases=("characteristic rules", "characteristics"),
    help="the rows, in general terms",
    example="FIND CHARACTERISTICS RELATED TO birth_place, gpa FROM students WHERE major = 'CS'",
    clauses={
        Clause.RELATED_TO: "the attributes; default: the other columns",
        Clause.USE_HIERARCHY: "stored hierarchies, each perhaps FOR an attribute",
        Clause.DISPLAY_AS: "another table than the generalized rows",
        **_ANALYZE,
    },
    settings=(
        Setting("attribute", whole(1, 1000), "the most values that an attribute keeps", 8),
        Setting("relation", whole(1), "the most generalized rows"),
        Setting("noise", SHARE, "a generalized row with less of its class is left out", Fraction(0)),
    ),
    algorithms={},
    columns={"count": "after the attributes: how many rows it stands for", "t_weight": "their share of the class"},
    ranking=("_place ASC",),
    is_ranked=True,
    routines=(),
    plan=partial(plan_description, False),
    displays={"rules": "a text for each generalized row", "crosstab": "with totals, marked 'all'"},
    lacks=frozenset({Clause.USING}),
    aggregates=True,
    can_roll=True,
)

COMPARISON = replace(
    CHARACTERISTICS,
    phrases=("discriminant rules", "comparison"),
    help="classes of rows side by side, in general terms",
    example="FIND COMPARISON RELATED TO gpa FOR seoul WHERE birth_place = 'Seoul' IN CONTRAST TO others FROM students",
    clauses={
        **CHARACTERISTICS.clauses,
        Clause.FOR: "FOR name WHERE condition is the target class",
        Clause.IN_CONTRAST_TO: "name [WHERE condition] is another; with no condition, the rest",
        Clause.ACCORDING_TO: "in their place: each of its values is a class",
    },
    settings=(
        *CHARACTERISTICS.settings,
        Setting(
            "relevance", SHARE, "an attribute that removes less of the classes' entropy is left NULL", Fraction(1, 100)
        ),
    ),
    columns={
        "class": "before the attributes",
        **CHARACTERISTICS.columns,
        "d_weight": "the class's share of all such rows",
    },
    plan=partial(plan_description, True),
)

ICEBERG_CUBE = Task(
    phrases=("iceberg cube", "cube"),
    help="the cells of a cube that have enough rows",
    example="FIND ICEBERG CUBE RELATED TO major, birth_place FROM students WITH count 50 ANALYZE avg(gpa)",
    clauses={Clause.RELATED_TO: "the dimensions; default: the other columns", **_ANALYZE},
    settings=(
        Setting("count", whole(1), "the fewest rows in a cell"),
        Setting("support", POSITIVE_SHARE, "the least share of the rows, in place of count", as_count="count"),
        Setting("max_results", whole(1, 10**9), "more cells than this is an error", 10_000_000),
    ),
    algorithms={},
    columns={"count": "after the dimensions, in which NULL stands for all values: the cell's rows"},
    ranking=(),
    is_ranked=True,
    routines=(CUBE,),
    plan=plan_cube,
    measures={
        "grouping_id": "as in SQL: a bit for each dimension that stands for all values, the first being the highest"
    },
    lacks=frozenset({Clause.USING}),
    aggregates=True,
)
