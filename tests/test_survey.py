"""Profiles, correlations and relevant attributes, against SciPy, scikit-learn and plain SQL."""

import math

import numpy as np
import pyarrow as pa
import pytest
from scipy import stats
from sklearn.metrics import mutual_info_score

pytestmark = pytest.mark.filterwarnings("ignore::dbmine.Notice")


def records(db, statement):
    result = db.sql(statement)
    return [dict(zip(result.columns, row, strict=True)) for row in result.fetchall()]


def warnings_of(db, source):
    return {row["column_name"]: row["warnings"] for row in records(db, f"FIND PROFILE {source}") if row["warnings"]}


@pytest.fixture
def t(db):
    random = np.random.default_rng(1)
    x, kind = random.normal(size=400), random.integers(0, 3, 400)
    own = {
        "x": x,
        "y": np.where(random.random(400) < 0.1, np.nan, np.exp(x + random.normal(size=400)).round(1)),
        "z": kind + random.integers(0, 6, 400),
        "kind": np.array(["o'k", 'b"c', "é"])[kind],
        "side": np.where(kind + random.normal(size=400) > 1, "left", "right"),
    }
    db.connection.register("given", pa.table({name: pa.array(each, from_pandas=True) for name, each in own.items()}))
    db.sql("CREATE TABLE t AS FROM given")
    return own


def test_statistics_of_numbers(db, t):
    for row in records(db, "FIND PROFILE RELATED TO x, y, z FROM t"):
        own = t[row["column_name"]]
        own = own[~np.isnan(own)]
        assert (row["count"], row["nulls"], row["distinct_count"]) == (len(own), 400 - len(own), len(set(own)))
        five = [row[each] for each in ("min", "q1", "median", "q3", "max")]
        assert five == pytest.approx(np.quantile(own, [0, 0.25, 0.5, 0.75, 1]))
        moments = [own.mean(), own.std(ddof=1), stats.skew(own, bias=False)]
        assert [row["mean"], row["deviation"], row["skew"]] == pytest.approx(moments)
        texts = [float(row[each]) for each in ("lowest", "highest", "mode")]
        assert texts == [own.min(), own.max(), stats.mode(own).mode]
        assert row["histogram"] == np.histogram(own)[0].tolist()


def test_statistics_of_each_group(runner):
    runner.setup("""CREATE TABLE t AS SELECT i % 2 AS g, ['o''k', 'b', 'b'][i % 3 + 1] AS "a""b" FROM range(9) r(i)""")
    found = runner.relation("FIND PROFILE FOR EACH g FROM t").select("g, column_name, count, mode, histogram")
    assert found.fetchall() == [(0, 'a"b', 5, "b", [3, 2]), (1, 'a"b', 4, "b", [3, 1])]


@pytest.mark.parametrize(
    ("kind", "lowest", "highest"),
    [
        ("FLOAT", "1.1", "2.7"),
        ("DECIMAL(6, 2)", "-0.25", "10.01"),
        ("BIGINT", "9007199254740993", "9007199254740995"),
        ("UBIGINT", "7", "18446744073709551615"),
        ("HUGEINT", "-100000000000000000000000000000000000001", "170141183460469231731687303715884105727"),
        ("BIGNUM", "-1" + "0" * 80 + "1", "5"),
        ("DECIMAL(38, 20)", "0.10000000000000000001", "100"),
        ("DATE", "-infinity", "2020-02-29"),
        ("TIMESTAMP", "2020-01-01 10:00:00.25", "9999-12-31 23:59:59.999999"),
        ("TIMESTAMP_NS", "2020-01-01 10:00:00", "infinity"),
        ("TIMESTAMPTZ", "2020-01-01 00:00:00+00", "2020-01-01 10:00:00+00"),
        ("BOOLEAN", "false", "true"),
    ],
)
def test_ends_are_written_as_they_are(db, kind, lowest, highest):
    [row] = records(db, f"FIND PROFILE FROM (SELECT unnest(['{highest}', NULL, '{lowest}'])::{kind} AS x)")
    assert (row["lowest"], row["highest"], row["nulls"]) == (lowest, highest, 1)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("i", ["an id"]),
        ("'k' || i", ["an id"]),
        ("7", ["constant"]),
        ("NULL::INT", ["empty"]),
        ("if(i < 2, 'nan'::DOUBLE, i % 7)", ["NaN, counted as NULL, in 2 rows"]),
        ("if(i < 2, 'inf'::DOUBLE, 1)", ["inf may stand for missing, in 2 rows"]),
        ("if(i < 2, 9999, i % 70)", ["9999 may stand for missing, in 2 rows"]),
        ("if(i < 2, -999, i * 1000)", ["-999 may stand for missing, in 2 rows"]),
        ("if(i < 20, 9999, i * 100)", ["9999 may stand for missing, in 20 rows"]),
        ("if(i < 60, -1, i % 70)", ["-1 may stand for missing, in 60 rows"]),
        ("coalesce([-9999, -999][i], i % 70 - 9)", [f"{x} may stand for missing, in 1 row" for x in (-9999, -999)]),
        ("if(i < 2, DATE '1900-01-01', DATE '2020-01-01' + i::INT)", ["1900-01-01 may stand for missing, in 2 rows"]),
        ("coalesce(['', 'N/A'][i], 'k' || i % 3)", [f"'{x}' may stand for missing, in 1 row" for x in ("", "N/A")]),
        ("(i % 70)::VARCHAR", ["numbers stored as text"]),
        ("(DATE '2020-01-01' + i::INT % 9)::VARCHAR", ["dates stored as text"]),
        (
            "['Fig', 'fig ', 'b'][i % 3 + 1]",
            ["categories that differ only in case or spaces, such as 'Fig' and 'fig '"],
        ),
        ("i % 100", []),
        ("i % 21 - 1", []),
        ("[499, 999][i % 2 + 1]", []),
        ("['None', 'Some'][i % 2 + 1]", []),
        ("'0' || 1000 + i % 9", []),
    ],
)
def test_warnings(db, value, expected):
    assert warnings_of(db, f"FROM (SELECT {value} AS x FROM range(300) r(i))").get("x", []) == expected


def test_long_numbers_are_told_apart(runner):
    runner.setup("""
        CREATE TABLE t AS
        SELECT [-1, 1, 0][i % 3 + 1] * 100000000000000000000 + i * i % 7 AS x, 9007199254740992 + 4 * i AS y, y + 1 AS z
        FROM range(30) r(i)
    """)
    found = runner.relation("FIND PROFILE FROM t").select("distinct_count, lowest, highest, mode, warnings").fetchall()
    mode = "SELECT x::VARCHAR FROM t GROUP BY x ORDER BY count(*) DESC, t.x LIMIT 1"
    plain = f"SELECT count(DISTINCT x), min(x)::VARCHAR, max(x)::VARCHAR, ({mode}), [] FROM t"
    assert found[:1] == runner.db.sql(plain).fetchall()
    assert found[1][4] == found[2][4] == []


def test_a_clean_table_has_no_warnings(db, t):
    assert warnings_of(db, "ACCORDING TO side FROM t") == {}


def test_twins_and_leaks(db, t):
    found = warnings_of(db, "ACCORDING TO SIDE FROM (SELECT *, x + 100 * (side = 'left')::INT AS late FROM t)")
    assert [(name, *map(str.lower, own)) for name, own in found.items()] == [("late", "gives side away")]
    found = warnings_of(db, "FROM (SELECT (i * i)::INT AS a, (i * i)::DOUBLE AS b FROM range(300) r(i))")
    assert found == {"a": ["says the same as b"], "b": ["says the same as a"]}


def test_real_traps(db, data):
    assert warnings_of(db, f"FROM '{data}/tables/telco_churn.csv.gz'") == {
        "customerID": ["an id"],
        "TotalCharges": ["' ' may stand for missing, in 11 rows", "numbers stored as text"],
    }
    adult = warnings_of(db, f"FROM '{data}/tables/adult.csv.gz'")
    assert adult["education"][0].startswith("says the same as education")
    [bread] = warnings_of(db, f"FROM '{data}/baskets/bread_basket.csv.gz'").values()
    assert bread == ["'NONE' may stand for missing, in 786 rows"]


@pytest.mark.parametrize(
    ("method", "reference"), [("pearson", stats.pearsonr), ("spearman", stats.spearmanr), ("kendall", stats.kendalltau)]
)
def test_correlations_of_numbers(db, t, method, reference):
    found = records(db, f"FIND CORRELATIONS FROM t USING {method}")
    assert len(found) == 3
    for row in found:
        one, other = t[row["attribute_1"]], t[row["attribute_2"]]
        known = ~np.isnan(one + other)
        assert [row["value"], row["p_value"]] == pytest.approx(
            list(reference(one[known], other[known])), rel=1e-9, abs=0
        )
        assert row["count"] == known.sum()


def test_covariance_counts_dates_in_days(db, t):
    [row] = records(db, "FIND CORRELATIONS RELATED TO y, DATE '2020-01-01' + z::INT AS d FROM t USING covariance")
    assert row["value"] == pytest.approx(db.sql("SELECT covar_samp(y, z) FROM t").fetchall()[0][0])


def test_measures_follow_the_types(db, t):
    found = {row["attribute_1"]: row for row in records(db, "FIND CORRELATIONS ACCORDING TO kind FROM t")}
    assert set(found) == {"x", "y", "z", "side"}
    table, row = stats.contingency.crosstab(t["kind"], t["side"]).count, found["side"]
    assert row["value"] == pytest.approx(stats.contingency.association(table))
    assert [row["statistic"], row["p_value"]] == pytest.approx(stats.chi2_contingency(table)[:2], rel=1e-9, abs=0)
    groups, row = [t["z"][t["kind"] == each] for each in set(t["kind"])], found["z"]
    assert [row["statistic"], row["p_value"]] == pytest.approx(list(stats.f_oneway(*groups)), rel=1e-9, abs=0)
    assert row["value"] ** 2 == pytest.approx(1 - sum(len(each) * each.var() for each in groups) / 400 / t["z"].var())


def test_each_pair_has_the_rows_where_both_are_known(db):
    db.sql("""
        CREATE TABLE t AS
        SELECT if(i % 7 > 0, 'a' || hash(i) % 5, NULL) AS a, if(i % 11 > 0, 'b' || hash(i) % 15 // 2, NULL) AS b,
               if(i = 0, 1e15, if(i % 3 > 0, 1e9 + hash(i) % 5 + sin(i), NULL)) AS x, if(i % 5 > 0, sin(i), NULL) AS y
        FROM range(40_000) r(i)
    """)
    found = {(row["attribute_1"], row["attribute_2"]): row for row in records(db, "FIND CORRELATIONS FROM t")}
    known = {
        (one, other): db.sql(f"SELECT {one}, {other} FROM t WHERE COLUMNS(['{one}', '{other}']) NOT NULL").fetchnumpy()
        for one, other in (("a", "b"), ("a", "x"), ("x", "y"))
    }
    assert [found[pair]["count"] for pair in known] == [len(own[pair[0]]) for pair, own in known.items()]
    (a, b), (classes, x), numbers = (own.values() for own in known.values())
    table = stats.contingency.crosstab(a, b).count
    assert found["a", "b"]["statistic"] == pytest.approx(stats.chi2_contingency(table)[0])
    groups = [x[classes == each] - 1e9 for each in set(classes)]
    assert found["a", "x"]["statistic"] == pytest.approx(stats.f_oneway(*groups)[0])
    assert found["x", "y"]["value"] == pytest.approx(stats.pearsonr(*numbers)[0])


@pytest.mark.parametrize("bins", [8, 50])
def test_relevance_bins_a_number_by_depth(db, t, bins):
    [row] = records(db, f"FIND RELEVANT ATTRIBUTES RELATED TO x ACCORDING TO side FROM t WITH bins {bins}")
    assert row["gain"] == pytest.approx(
        mutual_info_score(t["x"].argsort().argsort() * bins // 400, t["side"]) / math.log(2)
    )


def test_rows_left_out_of_a_pair_cost_it_no_digits(db):
    db.sql("""
        CREATE TABLE t AS SELECT if(i < 2000, 0, 1e9 + i % 2 + sin(i)) AS x, if(i < 2000, NULL, i % 2) AS y, 'c' || y AS c
        FROM range(3000) r(i)
    """)
    [(expected,)] = db.sql("SELECT corr(x - 1e9, y) FROM t").fetchall()
    for other in "yc":  # with two classes, the correlation ratio is Pearson's
        [row] = records(db, f"FIND CORRELATIONS RELATED TO x, {other} FROM t")
        assert row["value"] == pytest.approx(expected)


def test_every_category_counts(db):
    db.sql("CREATE TABLE t AS SELECT 'k' || i % 12000 AS a, 'c' || hash(i) % 3 AS b FROM range(30000) r(i)")
    a, b = map(np.array, zip(*db.sql("FROM t").fetchall(), strict=True))
    [row] = records(db, "FIND CORRELATIONS FROM t")
    assert row["statistic"] == pytest.approx(stats.chi2_contingency(stats.contingency.crosstab(a, b).count)[0])
    [row] = records(db, "FIND RELEVANT ATTRIBUTES ACCORDING TO b FROM t")
    assert row["gain"] == pytest.approx(mutual_info_score(a, b) / math.log(2))
    assert records(db, "FIND PROFILE FROM t")[0]["distinct_count"] == 12000


@pytest.mark.parametrize("rest", ["", "WHERE false", "WHERE i = 0"])
def test_what_never_varies_has_no_correlation(db, rest):
    found = records(
        db, f"FIND CORRELATIONS FROM (SELECT i, 0.1 AS c, 'a' AS k, NULL::INT AS n FROM range(9) r(i) {rest})"
    )
    assert [row["value"] for row in found] == [None] * (0 if "false" in rest else 6)


@pytest.mark.parametrize("method", ["gain", "gain_ratio", "chi_square"])
def test_relevance(db, t, method):
    found = records(db, f"FIND RELEVANT ATTRIBUTES RELATED TO z, side ACCORDING TO kind FROM t USING {method}")
    assert found[0][method] > found[1][method]
    for row in found:
        table = stats.contingency.crosstab(t[row["attribute"]], t["kind"]).count
        gain = mutual_info_score(t[row["attribute"]], t["kind"]) / math.log(2)
        expected = [gain, gain / stats.entropy(table.sum(axis=1), base=2), *stats.chi2_contingency(table)[:2]]
        assert [row[each] for each in ("gain", "gain_ratio", "chi_square", "p_value")] == pytest.approx(
            expected, rel=1e-9, abs=0
        )


@pytest.mark.parametrize("method", ["forward", "backward"])
def test_selection_drops_noise(db, t, method):
    found = records(db, f"FIND RELEVANT ATTRIBUTES ACCORDING TO kind FROM t USING {method}")
    assert {row["attribute"] for row in found if row["is_selected"]} == {"z", "side"}


def test_500_columns(db):
    values = np.random.default_rng(2).normal(size=(500, 60))
    values[499] = values[7] + values[499] / 10
    db.connection.register("given", pa.table({f"c{at}": each for at, each in enumerate(values)}))
    db.sql("CREATE TABLE t AS FROM given")
    assert [row["mean"] for row in records(db, "FIND PROFILE FROM t")] == pytest.approx(values.mean(axis=1))
    [row] = records(db, "FIND CORRELATIONS FROM t TOP 1")
    assert (row["attribute_1"], row["attribute_2"]) == ("c7", "c499")
