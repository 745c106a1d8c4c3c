"""Training and scoring from a DuckDB table, beside scikit-learn and LightGBM with their export."""

import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import duckdb
import lightgbm
import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression
from sklearn.metrics import accuracy_score, r2_score
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

import dbmine
from benchmarks.timing import best_time

ROWS, TEST_ROWS, COLUMNS = 1_000_000, 50_000, [f"x{number}" for number in range(20)]
FOREST_TREES = 20  # so that the peer finishes within minutes
_RELATED = f"RELATED TO {', '.join(COLUMNS)}"
_QUIET = {"verbose": -1}
# Each race's target, dbmine's clauses, and the peer.
RACES = {
    "tree of depth 10": (
        "label",
        "WITH max_depth 10",
        lightgbm.LGBMClassifier(n_estimators=1, learning_rate=1, max_depth=10, num_leaves=1024, **_QUIET),
    ),
    "naive Bayes": ("label", "USING naive_bayes", GaussianNB()),
    "linear regression": ("amount", "USING linear", LinearRegression()),
    f"forest of {FOREST_TREES}": (
        "label",
        f"USING forest WITH trees {FOREST_TREES}, min_leaf 20",
        RandomForestClassifier(FOREST_TREES, min_samples_leaf=20, n_jobs=-1),
    ),
    "boosting, 100 trees": ("label", "USING boosting", lightgbm.LGBMClassifier(**_QUIET)),
}


def make_tables(connection, rows=ROWS):
    """Twenty numbers, of which twelve matter, some of them only together."""
    random = np.random.default_rng(0)
    for table, size in (("training", rows), ("test", TEST_ROWS)):
        x = random.normal(size=(len(COLUMNS), size))
        x[4:8] = np.exp(x[4:8])
        amount = (
            x[0] + x[1] * x[2] + np.sin(2 * x[3]) + np.log(x[4] + x[5]) + (x[6] > 1) * x[8] + x[9:13].sum(axis=0) / 3
        )
        amount += random.normal(size=size) / 2
        columns = dict(zip(COLUMNS, x, strict=True)) | {"amount": amount, "label": amount > 1}
        connection.register("made", columns)
        connection.sql(f"CREATE TABLE {table} AS FROM made")
    connection.unregister("made")


def exported(db, table, *targets):
    columns = db.sql(f"SELECT {', '.join([*COLUMNS, *targets])} FROM {table}").fetchnumpy()
    return np.array([columns[name] for name in COLUMNS]).T, *(columns[name] for name in targets)


def find(target, clauses):
    knowledge = "CLASSIFICATION" if target == "label" else "REGRESSION"
    return f"FIND {knowledge} ACCORDING TO {target} {_RELATED} FROM training {clauses}"


def training_rows(races=RACES):
    """Each race's name, seconds for FIND, for CREATE MODEL and for the peer, and the two qualities on new rows."""
    warnings.simplefilter("ignore")
    db = dbmine.connect()
    make_tables(db.connection)
    for name in races:
        target, clauses, peer = RACES[name]
        found, _ = best_time(lambda: db.sql(find(target, clauses)).to_arrow_table(), 5)  # noqa: B023
        stored, _ = best_time(lambda: db.sql(f"CREATE OR REPLACE MODEL m AS {find(target, clauses)}"), 5)  # noqa: B023
        theirs, _ = best_time(lambda: peer.fit(*exported(db, "training", target)), 5)  # noqa: B023
        new, actual = exported(db, "test", target)
        measure = accuracy_score if target == "label" else r2_score
        ours = db.sql("APPLY MODEL m TO test").fetchnumpy()["prediction"]
        yield (
            name,
            type(peer).__name__,
            found,
            stored,
            theirs,
            measure(actual, ours),
            measure(actual, peer.predict(new)),
        )


def scoring_rows():
    """Each model's name, and seconds to predict all rows by APPLY, by the macro, and by export and `predict`."""
    warnings.simplefilter("ignore")
    db = dbmine.connect()
    make_tables(db.connection)
    races = {name: RACES[name] for name in ("linear regression", "boosting, 100 trees")}
    races["tree of depth 10"] = ("label", "WITH max_depth 10", DecisionTreeClassifier(max_depth=10))
    for name, (target, clauses, peer) in races.items():
        db.sql(f"CREATE OR REPLACE MODEL m AS {find(target, clauses)}")
        peer.fit(*exported(db, "test", target))
        times = [
            best_time(run, 5)[0]
            for run in (
                lambda: db.sql("SELECT prediction FROM (APPLY MODEL m TO training)").to_arrow_table(),
                lambda: db.sql("SELECT prediction FROM apply_m('training')").to_arrow_table(),
                lambda: peer.predict(*exported(db, "training")),  # noqa: B023
            )
        ]
        yield name, *times


def stock_rows(data):
    """Each 100-tree model's name, its leaves, and the seconds that DuckDB's own command takes to score ten rows."""
    warnings.simplefilter("ignore")
    sources = {
        "Adult": ("CLASSIFICATION ACCORDING TO income", "adult.csv.gz"),
        "California housing": ("REGRESSION ACCORDING TO median_house_value", "california_housing.csv.gz"),
    }
    for (name, (knowledge, file)), method in (
        (each, method) for each in sources.items() for method in ("boosting", "forest")
    ):
        with tempfile.TemporaryDirectory() as folder:
            path = str(Path(folder) / "scoring.duckdb")
            with dbmine.connect(path) as db:
                db.sql(
                    "CREATE TABLE t AS FROM read_csv(?); CREATE TABLE ten AS FROM t LIMIT 10",
                    [str(data / "tables" / file)],
                )
                db.sql(f"CREATE MODEL m AS FIND {knowledge} FROM t USING {method}")
            with duckdb.connect(path) as stock:
                [(leaves,)] = stock.sql(
                    "SELECT value::INTEGER FROM dbmine.model_figures WHERE name = 'leaves'"
                ).fetchall()
            command = [Path(sys.executable).with_name("duckdb"), "-readonly", path, "-c", "FROM apply_m('ten')"]
            seconds, _ = best_time(lambda: subprocess.run(command, check=True, capture_output=True), 3)  # noqa: B023
            yield f"{name}, {method}", leaves, seconds
