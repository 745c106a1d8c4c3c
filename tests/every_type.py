"""A table with a column `x` of any type, and statements that put it in each clause of each task."""

from dbmine.language.syntax import Clause
from dbmine.tasks.registry import TASKS

# SQL for a value from `v`, which runs from 0 to 23. Each type has its extremes among them, if they can do harm.
VALUES = {
    "BOOLEAN": "v % 2 = 0",
    "TINYINT": "(if(v = 0, -128, if(v = 23, 127, v)))::TINYINT",
    "BIGINT": "if(v = 0, -9223372036854775807 - 1, if(v = 23, 9223372036854775807, v))::BIGINT",
    "UBIGINT": "(18446744073709551615 - v)::UBIGINT",
    "HUGEINT": "(170141183460469231731687303715884105727 - v) * if(v = 0, -1, 1)",
    "DECIMAL": "(v * 1.25)::DECIMAL(9, 2)",
    "wide DECIMAL": "((v * 4)::VARCHAR || '000000000000000000000000.000000000001')::DECIMAL(38, 12)",
    "NaN": "if(v = 5, 'NaN'::DOUBLE, v)",
    "infinity": "CASE v WHEN 0 THEN '-inf' WHEN 23 THEN 'inf' ELSE v::FLOAT END",
    "huge DOUBLE": "(v - 12) * 1.4e307",
    "tiny DOUBLE": "v * 1e-310",
    "UUID": "md5(v::VARCHAR)::UUID",
    "ENUM": "(['z', 'it''s', 'a; --'][v % 3 + 1])::ENUM('z', 'it''s', 'a; --')",
    "VARCHAR": """['it''s', '"; DROP TABLE t; --', 'FROM _rows', '{0} %s \\', '', 'a' || chr(0), '$1 ?', '/*'][v % 8 + 1]""",
    "BLOB": r"'\xFF\x00'::BLOB || encode(v::VARCHAR)",
    "DATE": "CASE v WHEN 0 THEN '-infinity' WHEN 23 THEN 'infinity' ELSE DATE '2024-01-01' + v END",
    "far DATE": "DATE '1000000-01-01' + v",
    "TIMESTAMPTZ": "TIMESTAMPTZ '2024-03-20 00:00:00+00' + to_days(v)",
    "TIMESTAMP_NS": "(TIMESTAMP '2024-03-20' + to_hours(v))::TIMESTAMP_NS",
    "TIME": "TIME '00:00' + to_hours(v)",
    "INTERVAL": "to_months(v)",
    "BIT": "v::BIT",
    "BIGNUM": "(v::VARCHAR || repeat('0', 50))::BIGNUM",
    "STRUCT": "{'a b': v, 'it''s': 'x'}",
    "MAP": "MAP {'a': v}",
    "UNION": "v::UNION(a INTEGER, b VARCHAR)",
    "VARIANT": "v::VARIANT",
    "JSON": "json_object('a', v)",
    "LIST": "[v, if(v = 3, NULL, 1), if(v = 5, 'NaN'::DOUBLE, 2)]",
    "ARRAY": "[v, 1]::INTEGER[2]",
    "LIST of LIST": "[[v], []]",
    "NULL": "NULL",
}

_ROWS = """
    SELECT i % 6 AS k, i // 6 AS tm, (i * i % 17) * 0.5::DOUBLE AS n, i * 7 % 23 AS m, 'v' || (i * i // 5 % 4) AS c,
           ['The screen is great.', 'Its battery is poor.', 'A bad screen, a good price.'][i % 3 + 1] AS body,
           (i // 6)::INTEGER AS v
    FROM range(144) r(i)
"""
_BASKETS = {Clause.RELATED_TO: "c", Clause.PER: "k"}
_SERIES = {Clause.RELATED_TO: "n", Clause.PER: "k", Clause.OVER: "tm"}
_TEXTS = {Clause.RELATED_TO: "body"}
_USUAL = {
    "ITEMSETS ASSOCIATION": (_BASKETS, "WITH count 2, max_length 2"),
    "SEQUENTIAL": (_BASKETS | {Clause.OVER: "tm"}, "WITH count 2, max_length 2"),
    "STATES": (_BASKETS | {Clause.OVER: "tm"}, ""),
    "TRENDS DEVIATIONS SIMILAR": (_SERIES, ""),
    "FORECAST": (_SERIES, "USING naive"),
    "MOTIFS": (_SERIES, "WITH length 4"),
    "RECOMMENDATIONS": ({Clause.RELATED_TO: "m", Clause.PER: "k, tm % 2", Clause.ACCORDING_TO: "n"}, ""),
    "KEYWORDS TERM SENTIMENT OPINIONS SUMMARY": (_TEXTS, ""),
    "TOPICS": (_TEXTS, "WITH k 2"),
    "CLASSIFICATION RELEVANT DISCRIMINANT": ({Clause.RELATED_TO: "n, m", Clause.ACCORDING_TO: "c"}, ""),
    "REGRESSION PREDICTION": ({Clause.RELATED_TO: "m, c", Clause.ACCORDING_TO: "n"}, ""),
    "CLUSTERS": ({Clause.RELATED_TO: "n, m"}, "WITH k 2"),
    "SAMPLE": ({}, "WITH fraction 50%"),
}
_ONLY_TESTED = {
    **dict.fromkeys(("CLASSIFICATION", "REGRESSION", "PREDICTION"), (Clause.PER, Clause.OVER)),
    **dict.fromkeys(("CLUSTERS", "OUTLIERS"), (Clause.ACCORDING_TO,)),
    "RECOMMENDATIONS": (Clause.OVER,),
}
_OF_COLUMNS = (
    Clause.RELATED_TO,
    Clause.PER,
    Clause.OVER,
    Clause.ACCORDING_TO,
    Clause.WEIGHTED_BY,
    Clause.LABELED_BY,
    Clause.FOR_EACH,
)


def table(kind):
    return f"CREATE OR REPLACE TABLE t AS SELECT * EXCLUDE (v), {VALUES[kind]} AS x FROM ({_ROWS})"


def statement(task, clause, column="x"):
    """With the column in the clause, and usual ones in the others."""
    words = set(task.name.split())
    usual = (each for names, each in _USUAL.items() if words & set(names.split()))
    given, rest = next(usual, ({Clause.RELATED_TO: "n, m"}, ""))
    verb = "EVALUATE FIND" if clause in _ONLY_TESTED.get(task.name, ()) else "FIND"
    if task.name == "CLUSTERS" and clause in (Clause.PER, Clause.OVER):
        given = _SERIES
    if clause is Clause.PER and Clause.OVER in given:
        given = given | {Clause.OVER: "k"}
    if task.name == "BINS" and clause is Clause.ACCORDING_TO:
        rest = "USING entropy"
    has_several = clause is Clause.RELATED_TO and "," in given[clause]
    given = given | {clause: f"m, {column}" if has_several else column}
    return f"{verb} {task.name} {' '.join(f'{each.value} {text}' for each, text in given.items())} FROM t {rest}"


PLACES = [
    (task, clause)
    for task in TASKS
    for clause in _OF_COLUMNS
    if clause in {*task.clauses, Clause.FOR_EACH} - task.lacks
]
