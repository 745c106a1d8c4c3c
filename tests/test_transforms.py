"""Transforms and samples, against scikit-learn, NumPy and plain SQL."""

import statistics
from collections import Counter
from datetime import date
from decimal import Decimal
from fractions import Fraction
from itertools import combinations

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from conftest import stock
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import dbmine
from dbmine.learners.transforms import routines

pytestmark = pytest.mark.filterwarnings("ignore::dbmine.Notice")

TABLE = """
    CREATE TABLE t AS
    SELECT i AS id, ['o''k', 'b', NULL][i % 3 + 1] AS g, nullif(i * i % 17, 4) AS "a ""b",
           (nullif(i % 11, 3) * 1.25)::DECIMAL(6, 2) AS "select", DATE '2020-01-01' + nullif(i % 13, 5)::INT AS day,
           ['it''s', 'x, "y"', 'x, "y"', NULL, '[\\]'][i % 5 + 1] AS word
    FROM range(45) r(i)
"""
STATEMENTS = [
    "FIND SCALING FROM t",
    "FIND SCALING FOR EACH g FROM t USING minmax",
    "FIND IMPUTATION ACCORDING TO g FROM t",
    "FIND IMPUTATION FOR EACH g FROM t USING model",
    "FIND BINS FROM t USING clustering",
    "FIND BINS ACCORDING TO word FROM t USING entropy",
    'FIND BINS RELATED TO "select" FOR EACH g FROM t USING equal_width WITH smoothing boundary',
    "FIND COMPONENTS FROM t",
    "FIND WAVELETS FOR EACH g FROM t",
]


def rows(db, statement):
    return db.sql(statement).fetchall()


def column(db, statement, at=0):
    return [row[at] for row in rows(db, statement)]


def listed(values, kind="DOUBLE"):
    return f"(SELECT unnest({values})::{kind} AS x)".replace("None", "NULL")


def load(db, points):
    db.connection.register("given", pa.table({f"c{at}": each for at, each in enumerate(points.T)}))
    db.sql("CREATE TABLE p AS FROM given")
    return points


@pytest.fixture
def points(db):
    random = np.random.default_rng(3)
    return load(db, random.normal(size=(80, 4)) @ random.normal(size=(4, 4)) + 5)


@pytest.mark.parametrize(("method", "scaler"), [("zscore", StandardScaler), ("minmax", MinMaxScaler)])
def test_scaling(db, points, method, scaler):
    assert np.allclose(rows(db, f"FIND SCALING FROM p USING {method}"), scaler().fit_transform(points))


@pytest.mark.parametrize(("largest", "scaled"), [(-986, -0.986), (1000, 0.1), (1e-7, 0.1), (0, 0)])
def test_decimal_scaling(db, largest, scaled):
    found = column(db, f"FIND SCALING FROM {listed([largest, 0, None])} USING decimal")
    assert found == [pytest.approx(scaled), 0, None]


def test_constant_tiny_and_offset_columns(runner):
    source = f"(SELECT x, 0.1::DOUBLE AS c, x * 1e-12 AS tiny, x + 1e9 AS big FROM {listed([0, 0, 0, 2, 2, 2])})"
    assert np.allclose(runner.rows(f"FIND SCALING FROM {source}"), [[-1, 0, -1, -1]] * 3 + [[1, 0, 1, 1]] * 3)


def test_each_group_has_its_own_fit(runner):
    runner.setup(TABLE)
    found = runner.relation('FIND SCALING RELATED TO t."select" FOR EACH g FROM t').order("id").select('"select"')
    plain = 'SELECT ("select" - avg("select") OVER w) / stddev_pop("select") OVER w FROM t WINDOW w AS (PARTITION BY g)'
    assert [row[0] for row in found.fetchall()] == pytest.approx(column(runner.db, f"{plain} ORDER BY id"))


def test_ties_share_a_bin(runner):
    found = runner.rows(f"FIND BINS FROM {listed([3] * 9 + [7, 8, 20])} WITH bins 3")
    assert len(set(found[:9])) == 1
    assert found[0] not in found[9:]


@pytest.mark.parametrize(
    ("how", "expected"),
    [
        ("WITH bins 3, smoothing mean", [9, 9, 9, 22, 22, 22, 29, 29, 29]),
        ("WITH bins 3, smoothing boundary", [4, 4, 15, 21, 21, 24, 25, 25, 34]),
        ("USING equal_width WITH bins 3", ["[4, 14)"] * 2 + ["[14, 24)"] * 3 + ["[24, 34]"] * 4),
    ],
)
def test_the_textbooks_bins(db, how, expected):
    assert column(db, f"FIND BINS FROM {listed([4, 8, 15, 21, 21, 24, 25, 28, 34, None])} {how}") == [*expected, None]


def test_a_far_value_spoils_no_other_bins_mean(db):
    found = column(db, f"FIND BINS FROM {listed([-1e18, -1e18, 1, 2])} WITH bins 2, smoothing mean")
    assert found == [-1e18, -1e18, 1.5, 1.5]


def test_clustering_has_the_least_squares(db, points):
    means = column(db, "FIND BINS FROM p USING clustering WITH bins 3, smoothing mean")
    own = np.sort(points[:, 0])
    best = min(sum(len(part) * part.var() for part in np.split(own, cuts)) for cuts in combinations(range(1, 80), 2))
    assert ((points[:, 0] - means) ** 2).sum() == pytest.approx(best)


def test_clustering_puts_many_values_by_the_nearest_mean(db):
    values = load(db, np.random.default_rng(6).lognormal(size=(20_000, 1)))[:, 0]
    found = np.array(column(db, "FIND BINS FROM p USING clustering WITH bins 12, smoothing mean"))
    means = np.unique(found)
    assert len(means) == 12
    assert (means[abs(values[:, None] - means).argmin(axis=1)] == found).all()


def test_common_values_make_more_bins(db):
    values = [0, *[1] * 20, 2, *[3] * 20, 4, *[5] * 20, 6]
    assert column(db, f"FIND BINS FROM {listed(values)}") == list(map(str, values))


def test_entropy_cuts_where_the_class_changes(db):
    source = "(SELECT i / 2 AS x, i BETWEEN 30 AND 69 AS y FROM range(100) r(i))"
    found = Counter(rows(db, f"FIND BINS ACCORDING TO y FROM {source} USING entropy"))
    assert list(found.values()) == [30, 40, 30]


def test_components(db, points):
    standard = StandardScaler().fit_transform(points)
    for how, given in (("zscore", standard), ("none", points)):
        pca = PCA(3).fit(given)
        assert np.allclose(
            rows(db, f"FIND COMPONENTS RELATED TO c0, c1, c2, c3 FROM p WITH k 3, scaling {how}"), pca.transform(given)
        )
    summary = rows(db, "FIND COMPONENTS FROM p WITH k 3, scaling none DISPLAY AS summary")
    assert np.allclose([row[4] for row in summary], pca.components_.ravel())
    assert np.allclose(
        [row[1:3] for row in summary[::4]], np.c_[pca.explained_variance_, pca.explained_variance_ratio_]
    )


def test_components_of_a_group_that_never_varies(db):
    found = rows(db, "FIND COMPONENTS FOR EACH g FROM (SELECT i % 2 AS g, g * i AS a, a * i AS b FROM range(9) r(i))")
    assert {row[-2:] for row in found[::2]} == {(0, 0)}


def haar(values):
    signal, details = np.pad(np.array(values, float), (0, (1 << (len(values) - 1).bit_length()) - len(values))), []
    while len(signal) > 1:
        signal, details = (signal[::2] + signal[1::2]) / 2**0.5, [*(signal[::2] - signal[1::2]) / 2**0.5, *details]
    return np.array([*signal, *details])


def test_wavelets_of_any_length(db):
    source = "(SELECT [sin(i * i) FOR i IN range(1, n + 1)] AS x FROM unnest([1, 2, 3, 64, 65, 1000]) u(n))"
    expected = [pytest.approx(haar(each)) for each in column(db, f"FROM {source}")]
    assert column(db, f"FIND WAVELETS FROM {source}") == expected
    mixed = "(SELECT 1 AS a, [2, 3] AS b, 4 AS c, 5 AS d)"
    assert column(db, f"FIND WAVELETS FROM {mixed}", -1) == [pytest.approx(haar([1, 2, 3, 4, 5]))]


def test_wavelets(db):
    expected, source = haar([2, 2, 0, 2, 3, 5, 4]), "(VALUES ([2, 2, 0, 2, 3, 5, 4]), ([1, NULL]), ([]), (NULL))"
    assert column(db, f"FIND WAVELETS FROM {source}") == [pytest.approx(expected), None, None, None]
    largest = np.where(abs(expected) > 2.5, expected, 0)
    assert column(db, f"FIND WAVELETS FROM {source} WITH k 2")[0] == pytest.approx(largest)


@pytest.mark.parametrize(("method", "fill"), [("mean", 4), ("median", 3), ("mode", 1)])
def test_imputation(runner, method, fill):
    source = listed(["1", "1", "3", "5", "10", "nan", None])
    assert [row[0] for row in runner.rows(f"FIND IMPUTATION FROM {source} USING {method}")][4:] == [10, fill, fill]


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("DECIMAL(6, 2)", "1.15"),
        ("FLOAT", "0.7"),
        ("DATE", "2020-02-29"),
        ("TIMESTAMP", "2020-01-01 10:00:00.75"),
        ("TIMESTAMPTZ", "2020-01-01 00:00:00+00"),
        ("TIME", "23:59:59.9"),
        ("INTERVAL", "90 minutes"),
        ("BOOLEAN", "true"),
        ("ENUM('b', 'a')", "a"),
        ("VARCHAR", "007"),
    ],
)
@pytest.mark.parametrize("method", ["mode", "model"])
def test_imputation_keeps_values(db, kind, value, method):
    db.sql(f"CREATE TABLE t AS FROM {listed([value, None], kind)}")
    assert rows(db, f"SELECT count(x), count(DISTINCT x) FROM (FIND IMPUTATION FROM t USING {method})") == [(2, 1)]


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("BIGINT", [2**53 + 1, 2**53 + 1, 2**53 + 3, 2**53 + 5, 2**53 + 7, -(2**63) + 1, 2**63 - 1, 5]),
        ("UBIGINT", [2**64 - 1, 2**64 - 1, 2**64 - 3, 7]),
        ("HUGEINT", [-(10**30) - 1, -(10**30) - 1, -(10**29) - 1, -(10**31), 3]),
        ("HUGEINT", [1, 1, 3, 10**30]),
        ("DECIMAL(38, 20)", ["0.10000000000000000001", "0.10000000000000000001", "0.10000000000000000003", "2", "0"]),
    ],
)
def test_imputation_keeps_every_digit(runner, kind, values):
    source, exact = listed([*map(str, values), None], kind), list(map(Fraction, values))
    for method in (statistics.median, statistics.mode):
        assert Fraction(runner.rows(f"FIND IMPUTATION FROM {source} USING {method.__name__}")[-1][0]) == method(exact)


@pytest.mark.parametrize("kind", ["TIMESTAMP", "TIMESTAMPTZ"])
def test_imputation_keeps_a_far_moment(db, kind):
    far = "9999-12-31 23:59:59.999999"
    source = listed([far, far, "2020-01-01", "infinity", None], kind)
    assert rows(db, f"SELECT count(*) FROM (FIND IMPUTATION FROM {source}) WHERE x = '{far}'") == [(3,)]


def test_a_running_number_survives(runner):
    runner.setup("CREATE TABLE t AS SELECT i::INT AS n, sin(i) AS x, cos(i * i) AS y FROM range(60) r(i)")
    given = runner.rows("FIND SAMPLE FROM t WITH fraction 100%")
    points = np.array(sorted(given))[:, 1:]
    found = runner.relation("FIND COMPONENTS FROM t").order("n")
    assert (found.columns, found.types[0]) == (["n", "x", "y", "component_1", "component_2"], "INTEGER")
    found = np.array(found.fetchall())
    assert found[:, 0].tolist() == list(range(60))
    assert np.allclose(abs(found[:, 3:]), abs(PCA(2).fit_transform(StandardScaler().fit_transform(points))))
    found = sorted(runner.rows("FIND WAVELETS FROM t"))
    assert [row[0] for row in found] == list(range(60))
    assert np.allclose([row[3] for row in found], points @ [[1, 1], [1, -1]] / 2**0.5)
    for transform in ("BINS FROM t", "BINS FROM t WITH smoothing mean", "SCALING FROM t"):
        assert sorted(float(row[0]) for row in runner.rows(f"FIND {transform}")) == list(range(60))


@pytest.mark.parametrize(
    ("kind", "values", "labels"),
    [
        ("DOUBLE", [1, 5, 9], ["[1, 3.667)", "[3.667, 6.333)", "[6.333, 9]"]),
        ("FLOAT", [0.1, 0.7, 1.9], ["[0.1, 0.7)", "[0.7, 1.3)", "[1.3, 1.9]"]),
        ("DOUBLE", [0, 2e30, 5e30], ["[0, 1.667e+30)", "[1.667e+30, 3.333e+30)", "[3.333e+30, 5e+30]"]),
        ("DOUBLE", [1, 3.6668, 9], ["[1, 3.6667)", "[3.6667, 6.333)", "[6.333, 9]"]),
        ("DOUBLE", [0.123456789, 0.5, 0.987654321], ["[0.1234, 0.4115)", "[0.4115, 0.6996)", "[0.6996, 0.9877]"]),
        (
            "DATE",
            ["2020-01-01", "2020-01-05", "2020-01-11"],
            ["[2020-01-01, 2020-01-05)", "[2020-01-05, 2020-01-08)", "[2020-01-08, 2020-01-11]"],
        ),
    ],
)
def test_equal_width_reads_well(db, kind, values, labels):
    assert column(db, f"FIND BINS FROM {listed(values, kind)} USING equal_width WITH bins 3") == labels


@pytest.mark.parametrize("bins", [7, 16, 100])
def test_rounded_edges_move_no_value(db, bins):
    values = load(db, np.random.default_rng(5).normal(size=(50_000, 1)))[:, 0]
    binned = f"FIND BINS FROM p USING equal_width WITH bins {bins}, smoothing mean"
    found = column(db, f"SELECT count(*) FROM ({binned}) GROUP BY c0 ORDER BY c0")
    assert found == [size for size in np.histogram(values, bins)[0] if size]


@pytest.mark.parametrize("method", ["equal_depth", "equal_width", "clustering"])
def test_labels_of_instants_hold_in_any_zone(db, method):
    db.sql("SET TimeZone = 'Asia/Seoul'")
    source = "(SELECT TIMESTAMPTZ '2020-01-01' + to_hours(i) AS x, x AS own FROM range(40) r(i))"
    low, high = (f"trim(string_split(x, ', ')[{at}], '[])')::TIMESTAMPTZ" for at in (1, 2))
    binned = f"FIND BINS RELATED TO x FROM {source} USING {method}"
    assert rows(db, f"SELECT bool_and(own BETWEEN {low} AND {high}) FROM ({binned})") == [(True,)]


@pytest.mark.parametrize("method", ["mean", "median"])
def test_a_fill_does_not_overflow(db, method):
    assert column(db, f"FIND IMPUTATION FROM {listed([1e308, 1.5e308, None])} USING {method}")[2] == 1.25e308


def test_a_model_refuses_what_would_overflow(db):
    with pytest.raises(dbmine.DataError, match="x has values over 1e150"):
        db.sql(f"FIND IMPUTATION FROM {listed([1e308, 1.5e308, None])} USING model")


def test_imputation_keeps_a_float(db):
    assert db.sql(f"FIND IMPUTATION FROM {listed([0.7, None], 'FLOAT')}").types == ["FLOAT"]


def test_explain_fills_gaps_that_are_yet_to_come(db):
    db.sql(f"CREATE TABLE t AS FROM {listed([1, 3])}")
    [query] = column(db, "EXPLAIN FIND IMPUTATION FROM t")
    assert column(db, f"INSERT INTO t VALUES (NULL); {query}") == [1, 3, 2]


def test_a_table_is_read_twice_only_if_its_rows_stay_the_same(runner):
    runner.setup("SET threads = 2; CREATE TABLE t AS SELECT i::DOUBLE / 2 AS x FROM range(300_001) r(i)")
    scaled = runner.relation("FIND SCALING FROM t USING minmax").fetchnumpy()["x"]
    assert (scaled == np.arange(300_001) / 300_000).all()
    some = runner.relation("FIND SCALING FROM t WHERE random() < 0.001 USING minmax").fetchnumpy()["x"]
    assert (some.min(), some.max()) == (0, 1)
    assert len(runner.rows("FIND SAMPLE FROM t WHERE random() < 0.01 WITH size 500")) == 500
    assert len(runner.rows("FIND SAMPLE ACCORDING TO random() < 0.5 FROM t WITH size 500")) == 500


def test_what_only_has_a_tables_name_is_read_once(runner):
    random = "SELECT random() AS x FROM range(1000)"
    runner.setup(f"""
        CREATE TABLE hidden(x DOUBLE); CREATE TEMP VIEW hidden AS {random};
        CREATE TABLE made(i BIGINT, x DOUBLE AS (random())); INSERT INTO made FROM range(1000);
        CREATE TABLE t(x DOUBLE); CREATE VIEW drawn AS {random}
    """)
    scaling = "SELECT min(x), max(x) FROM (FIND SCALING RELATED TO x FROM {} USING minmax)".format
    for statement in (scaling("hidden"), scaling("made"), f"WITH t AS NOT MATERIALIZED (FROM drawn) {scaling('t')}"):
        assert runner.rows(statement) == [(0, 1)]
    assert len(runner.rows("FIND SAMPLE FROM hidden WITH size 100")) == 100
    assert "_rows AS NOT MATERIALIZED" in runner.rows("EXPLAIN FIND SAMPLE FROM t WITH size 1")[0][0]


def test_a_stream_may_have_the_name_of_a_table_elsewhere(db):
    stream = pa.table({"x": [1.0, 5.0, 2.0]}).to_reader()  # noqa: F841
    db.sql("CREATE SCHEMA other; CREATE TABLE other.stream(x DOUBLE)")
    assert db.sql("FIND SCALING FROM stream USING minmax").fetchall() == [(0,), (1,), (0.25,)]


def test_a_row_written_between_the_readings_is_in_neither(db, monkeypatch):
    db.sql("CREATE TABLE t AS FROM (VALUES (1e0), (5), (2)) v(x)")
    fit = routines.fit

    def writing(*given, **options):
        with db.connection.cursor() as other:
            other.execute("INSERT INTO t VALUES (9)").complete()
        return fit(*given, **options)

    monkeypatch.setattr(routines, "fit", writing)
    assert column(db, "FIND SCALING FROM t USING minmax") == [0, 1, 0.25]
    with pytest.raises(dbmine.Error, match="line 1"):
        db.sql("FIND SCALING FROM t SUCH THAT y > 1")
    assert column(db, "BEGIN; ROLLBACK; FROM t") == [1, 5, 2, 9, 9]


def test_rows_keep_their_order_where_duckdb_need_not(db):
    db.sql("SET threads = 2; CREATE TABLE t AS SELECT i / 2 AS x FROM range(400_001) r(i)")
    db.sql("SET preserve_insertion_order = false")
    assert (db.sql("FIND SCALING FROM t USING minmax").fetchnumpy()["x"] == np.arange(400_001) / 400_000).all()


@pytest.mark.parametrize("how", ["USING model", "ACCORDING TO s USING mean"])
def test_a_collation_gives_no_row_the_fill_of_another_spelling(db, how):
    rows = "(VALUES (1e0, 'a'), (1, 'a'), (5, 'A'), (5, 'A'), (NULL, 'a'), (NULL, 'A')) v(x, s)"
    filled = column(db, f"FIND IMPUTATION FROM (SELECT x, s COLLATE nocase AS s FROM {rows}) {how}")
    assert filled[-2:] == pytest.approx([1, 5], abs=1e-3)


def test_any_seed_gives_a_sample(db):
    assert len(column(db, f"FIND SAMPLE FROM range(9) WITH size 2, seed {2**31 - 1}")) == 2


def test_blanks_are_gaps_and_ids_are_left(db):
    assert column(db, f"FIND IMPUTATION FROM {listed([' ', ' ', '', 'a', None], 'VARCHAR')}") == ["a"] * 5
    assert column(db, "FIND IMPUTATION FROM (SELECT 'k' || nullif(i, 0) AS mail FROM range(99) r(i))")[0] is None


def test_imputation_by_class_knows_every_category(db):
    db.sql("CREATE TABLE t AS SELECT i // 3 AS zip, if(i % 3 > 0, 'k' || i // 3, NULL) AS town FROM range(33000) r(i)")
    assert all(town == f"k{code}" for code, town in rows(db, "FIND IMPUTATION ACCORDING TO zip FROM t"))


def test_imputation_by_a_model(db, points):
    source = "(SELECT * REPLACE (if(c1 < 5.5, c0, NULL) AS c0) FROM p)"
    known = points[:, 1] < 5.5
    expected = LinearRegression().fit(points[known, 1:], points[known, 0]).predict(points[:, 1:])
    found = column(db, f"FIND IMPUTATION FROM {source} USING model")
    assert found == pytest.approx(np.where(known, points[:, 0], expected), abs=1e-2)
    source = "(SELECT i % 2 AS x, if(i > 1, ['a', ' a'][i % 2 + 1], NULL) AS y FROM range(20) r(i))"
    assert column(db, f"FIND IMPUTATION FROM {source} USING model", 1)[:2] == ["a", " a"]


def test_many_columns(db):
    points = load(db, np.random.default_rng(4).normal(size=(9, 500)))
    assert np.allclose(rows(db, "FIND SCALING FROM p"), StandardScaler().fit_transform(points))
    expected = PCA(2, svd_solver="full").fit_transform(StandardScaler().fit_transform(points))
    assert np.allclose(np.abs(rows(db, "FIND COMPONENTS FROM p"))[:, 500:], abs(expected))
    assert np.allclose(np.linalg.norm(column(db, "FIND WAVELETS FROM p", 500), axis=1), np.linalg.norm(points, axis=1))


@pytest.mark.parametrize("statement", [*STATEMENTS, "FIND SAMPLE FROM t WITH size 3"])
def test_no_rows(db, statement):
    db.sql(TABLE)
    full = db.sql(statement)
    empty = db.sql(statement.replace("FROM t", "FROM t WHERE false"))
    assert (empty.columns, empty.types, empty.fetchall()) == (full.columns, full.types, [])


@pytest.mark.parametrize("statement", STATEMENTS)
def test_a_stored_transform_gives_the_same(tmp_path, statement):
    path = str(tmp_path / "own.duckdb")
    with dbmine.connect(path) as db:
        db.sql(f"{TABLE}; CREATE MODEL m AS {statement}; CREATE TABLE direct AS FROM ({statement})")
        names = ", ".join('"' + each.replace('"', '""') + '"' for each in db.sql("APPLY MODEL m TO t").columns)
        assert rows(db, "APPLY MODEL m TO t") == rows(db, f"SELECT {names} FROM direct ORDER BY id")
    assert stock(path, "FROM apply_m('t')") == stock(path, f"SELECT {names} FROM direct ORDER BY id")


@pytest.mark.parametrize(
    "statement",
    [
        *STATEMENTS,
        "FIND SAMPLE ACCORDING TO g FROM t WITH size 7",
        "FIND SAMPLE FOR EACH g FROM t WITH fraction 200%, replacement true",
    ],
)
def test_explain_runs_on_plain_duckdb(db, statement):
    db.sql(TABLE)
    with duckdb.connect() as plain:
        plain.sql(TABLE)
        assert plain.sql(column(db, f"EXPLAIN {statement}")[0]).fetchall() == rows(db, statement)


def test_explain_tells_null_from_its_spelling(db):
    statement = "FIND SCALING FOR EACH g FROM (VALUES ('NULL', 1), ('NULL', 2), (NULL, 5), (NULL, 9)) v(g, x)"
    with duckdb.connect() as plain:
        assert plain.sql(column(db, f"EXPLAIN {statement}")[0]).fetchall() == rows(db, statement)


def test_new_rows_of_other_types(db):
    db.sql("""
        CREATE TABLE t AS FROM (VALUES (1, 1.25, DATE '2020-01-01'), (2, 3.75, DATE '2020-01-05')) v(g, x, day);
        CREATE MODEL m AS FIND IMPUTATION ACCORDING TO g RELATED TO x, day FROM t
    """)
    first, second = (Decimal("1.25"), date(2020, 1, 1)), (Decimal("3.75"), date(2020, 1, 5))
    assert rows(db, "APPLY MODEL m TO (SELECT 2e0 AS g, 'nan'::DOUBLE AS x, '' AS day)") == [(2, *second)]
    assert rows(db, "APPLY MODEL m TO (SELECT '1' AS g, '3.75' AS x, NULL AS day)") == [("1", second[0], first[1])]
    assert rows(db, "APPLY MODEL m TO (SELECT 1.4 AS g, NULL AS x, NULL AS day)")[0][1:] == (2.5, date(2020, 1, 3))
    with pytest.raises(dbmine.Error, match="needs day to be a DATE"):
        rows(db, "APPLY MODEL m TO (SELECT 1 AS g, 1 AS x, TIMESTAMP '2020-01-01 10:00' AS day)")
    with pytest.raises(dbmine.Error, match="needs the column day"):
        rows(db, "APPLY MODEL m TO (SELECT 1 AS g, 1 AS x)")


def test_a_models_life(db):
    db.sql(
        f"CREATE TABLE t AS FROM {listed([0, 10])}; CREATE MODEL m AS FIND BINS FROM t USING equal_width WITH bins 2"
    )
    assert column(db, f"APPLY MODEL m TO {listed([-7, 99, None], 'VARCHAR')}") == ["[0, 5)", "[5, 10]", None]
    assert rows(db, "SHOW MODELS")[0][:3] == ("m", "bins", "equal_width")
    db.sql("INSERT INTO t VALUES (30); REFRESH MODEL m")
    assert rows(db, "DESCRIBE MODEL m")[0][:3] == ("x", 1, [15])
    db.sql("DROP MODEL m")
    with pytest.raises(dbmine.Error, match="apply_m"):
        rows(db, "FROM apply_m('t')")
    with pytest.raises(dbmine.Error, match="no rows to learn from"):
        db.sql("CREATE MODEL m AS FIND SCALING FROM t WHERE false")


def test_samples_are_exact_and_repeat(runner):
    runner.setup("CREATE TABLE t AS SELECT i, nullif(least(i // 100, 2), 0) AS g FROM range(1000) r(i)")
    sample = runner.rows("FIND SAMPLE FROM t WITH size 70")
    assert len(set(sample)) == len(sample) == 70
    assert set(sample) == set(runner.rows("FIND SAMPLE FROM (FROM t ORDER BY i DESC) WITH size 70"))
    assert len(set(sample) & set(runner.rows("FIND SAMPLE FROM t WITH size 70, seed 5"))) < 20
    for rest in ("", ", replacement true"):
        strata = Counter(g for _, g in runner.rows(f"FIND SAMPLE ACCORDING TO g FROM t WITH fraction 10%{rest}"))
        assert strata == {None: 10, 1: 10, 2: 80}
    assert len(runner.rows("FIND SAMPLE FROM t WITH size 2000")) == 1000


@pytest.mark.parametrize("amount", ["size 40", "fraction 1%", "size 40, replacement true"])
def test_a_sample_depends_on_the_values_alone(db, amount):
    db.sql("CREATE TABLE t AS SELECT i % 2 AS g, i % 3 AS s, hash(i) % 500 AS x FROM range(8000) r(i)")
    statement = f"FIND SAMPLE ACCORDING TO s FOR EACH g FROM {{}} WITH {amount}"
    sample = rows(db, statement.format("t"))
    assert Counter(g for g, _, _ in sample) == {0: 40, 1: 40}
    db.sql("SET threads = 1")
    assert sorted(sample) == sorted(rows(db, statement.format("(FROM t ORDER BY x DESC)")))


def test_a_small_stratum_has_its_chance(db):
    statement = "FIND SAMPLE ACCORDING TO i FROM range(6) r(i) WITH size 2, seed {}"
    assert {each for seed in range(15) for each in column(db, statement.format(seed))} == set(range(6))


def test_equal_rows_are_drawn_one_by_one(db):
    """In each group, the ones among 20 rows of 100 are hypergeometric."""
    source = "(SELECT i // 100 AS g, i % 2 AS x FROM range(40_000) r(i))"
    for amount in ("size 20", "fraction 20%"):
        ones = column(db, f"SELECT sum(x) FROM (FIND SAMPLE FOR EACH g FROM {source} WITH {amount}) GROUP BY g")
        assert (np.mean(ones), np.var(ones)) == (pytest.approx(10, abs=0.4), pytest.approx(5 * 80 / 99, rel=0.25))


def test_samples_are_even(db):
    drawn = Counter(column(db, "FIND SAMPLE FROM range(1000) WITH size 1000, replacement true"))
    assert drawn.total() == 1000
    assert 590 < len(drawn) < 675  # 1 - 1/e of the rows
    copies = Counter(column(db, "FIND SAMPLE FROM (SELECT i % 2 FROM range(4000) r(i)) WITH size 400"))
    assert 160 < copies[0] < 240
