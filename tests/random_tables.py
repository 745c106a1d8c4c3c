"""Tables of every kind of attribute, with targets that depend on them."""

from dbmine.learners.methods import METHODS

CLASSIFIERS = [name for name, method in METHODS.items() if method.classifies] + ["svm WITH kernel rbf"]
REGRESSORS = [name for name, method in METHODS.items() if method.regresses]
_QUICK = {"bagging": "trees 5", "forest": "trees 5", "boosting": "trees 8", "adaboost": "trees 8"}
_QUICK |= {"neural_network": "units 6, layers 2, epochs 30", "auto": "holdout 30%"}
ATTRIBUTES = """n, f, "it's ""t""\", flag, day, moment, digits, e, span"""


def mixed(rows, seed=0):
    """`two` and `three` are classes, and `amount` is a number."""

    def draw(column):
        return f"(md5_number_lower(concat_ws(' ', i, {column}, {seed})) % 100003 / 100003)"

    return f"""
        SELECT *, amount > 1.1 AS two, ['low', 'mid', 'high'][1 + (amount > 0.7)::INT + (amount > 1.4)::INT] AS three
        FROM (
            SELECT CASE WHEN {draw(1)} > 0.1 THEN floor({draw(2)} * 20)::INTEGER END AS n,
                   CASE WHEN {draw(3)} > 0.05 THEN {draw(4)} ELSE ['nan', 'inf'][i % 2 + 1]::DOUBLE END AS f,
                   ['a', ' a', 'b''c', 'd"\\e', '[f, g]', 'NULL', '', NULL][1 + floor({draw(5)} * 8)::INT] AS "it's ""t""\",
                   CASE WHEN {draw(6)} > 0.1 THEN {draw(7)} > 0.5 END AS flag,
                   CASE WHEN i % 50 = 7 THEN 'infinity' ELSE DATE '2025-12-01' + floor({draw(8)} * 90)::INTEGER END AS day,
                   TIMESTAMPTZ '2026-01-01 00:00:00+00' + to_seconds({draw(9)} * 1e6) AS moment,
                   CASE WHEN {draw(10)} > 0.1 THEN round({draw(11)} * 50, 1)::VARCHAR ELSE ' ' END AS digits,
                   ['x', 'y', 'z'][1 + floor({draw(12)} * 3)::INT]::ENUM('z', 'y', 'x') AS e,
                   to_minutes(floor({draw(13)} * 300)::INTEGER) AS span,
                   {draw(2)} * {draw(4)} + ({draw(5)} < 0.4)::INT / 2 + {draw(8)} / 2 + ({draw(1)} < 0.1)::INT / 2
                       + ({draw(9)} + {draw(11)} + {draw(12)} + {draw(13)} + {draw(14)}) / 6 AS amount
            FROM range({rows}) r(i)
        )
    """


def find(target, method, source="t", related=ATTRIBUTES):
    knowledge, quick = "REGRESSION" if target == "amount" else "CLASSIFICATION", _QUICK.get(method.split()[0])
    settings = f" WITH {quick}" if quick else ""
    return f"FIND {knowledge} ACCORDING TO {target} RELATED TO {related} FROM {source} USING {method}{settings}"


EVERY_MODEL = [(target, method) for target in ("two", "three") for method in CLASSIFIERS]
EVERY_MODEL += [("amount", method) for method in REGRESSORS]


def points_table(db, points):
    """Makes them the table t, with the columns x0, x1 and so on."""
    db.connection.register("made", {f"x{at}": column.copy() for at, column in enumerate(points.T)})
    db.sql("CREATE OR REPLACE TABLE t AS FROM made")
    return points
