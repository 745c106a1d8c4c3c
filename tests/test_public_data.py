"""Published results, and those of other miners."""

from collections import Counter

import pytest


def lengths(rows, sets):
    counts = Counter(sum(map(len, row[:sets])) for row in rows)
    return [counts[length] for length in sorted(counts)]


def fimi(data, name):
    return f"FROM read_baskets('{data}/itemsets/{name}.dat.gz', separator := ' ')"


@pytest.mark.parametrize(
    ("name", "count", "itemsets"),
    [
        ("chess", 2557, 8227),
        ("mushroom", 1625, 53_583),
        ("retail", 9, 240_852),
        ("T10I4D100K", 10, 411_365),
        ("BMS1", 60, 3991),
        ("BMS2", 16, 1_316_614),
        ("connect", 47_290, 4_129_839),
    ],
)
def test_fimi_itemsets(db, data, name, count, itemsets):
    found = db.sql(f"FIND ITEMSETS RELATED TO items::INTEGER[] {fimi(data, name)} WITH count {count}")
    summary = "count(*), count(DISTINCT itemset), bool_and(itemset = list_sort(list_distinct(itemset)))"
    assert found.aggregate(summary).fetchall() == [(itemsets, itemsets, True)]


@pytest.mark.parametrize(
    ("name", "count", "closed", "maximal"),
    [
        ("chess", 2557, 5083, 226),
        ("mushroom", 1625, 1197, 158),
        ("retail", 18, 65_301, 25_580),
        ("T10I4D100K", 100, 26_806, 4054),
        ("BMS1", 60, 3974, 2067),
        ("connect", 47_290, 35_875, 1220),
    ],
)
def test_fimi_closed_and_maximal(db, data, name, count, closed, maximal):
    db.sql(f"CREATE TABLE t AS {fimi(data, name)}")
    found = [len(db.sql(f"FIND {kind} ITEMSETS FROM t WITH count {count}")) for kind in ("CLOSED", "MAXIMAL")]
    assert found == [closed, maximal]


@pytest.mark.parametrize(
    "clauses",
    [
        "SUCH THAT lift > 2",
        "SUCH THAT cosine > 0.2",
        "SUCH THAT 'butter' IN antecedent || consequent",
        "WITH mirrors false SUCH THAT consequent = ['whole milk']",
    ],
)
def test_top_rules_under_conditions(runner, data, clauses):
    statement = (
        f"FIND ASSOCIATION RULES FROM read_baskets('{data}/baskets/groceries_ragged.csv') {clauses} TOP 3 BY support"
    )
    assert runner.rows(statement) == runner.rows(f"{statement} WITH count 5") != []


def test_a_target_keeps_the_main_finding_of_telco(runner, data):
    rules = runner.relation(f"FIND ASSOCIATION RULES ACCORDING TO Churn FROM '{data}/tables/telco_churn.csv.gz'")
    finding = rules.filter("antecedent = ['Contract=Month-to-month']").select("consequent, round(confidence, 2)")
    assert finding.fetchall() == [(["Churn=true"], 0.43)]


GROCERIES = ("support 0.001", [157, 2981, 6831, 3137, 376, 10], 0.5, [11, 1461, 3211, 939, 46], 5829)


@pytest.mark.parametrize(
    ("baskets", "threshold", "itemsets", "confidence", "single_consequents", "rules"),
    [
        ("RELATED TO item PER basket FROM '{}/groceries.csv.gz'", *GROCERIES),
        ("FROM read_baskets('{}/groceries_ragged.csv')", *GROCERIES),
        (
            "RELATED TO StockCode PER InvoiceNo FROM '{}/online_retail.parquet' WHERE Quantity > 0",
            *("support 0.006", [1305, 4167, 2312, 665, 91, 3], 0.5, [517, 4012, 2364, 451, 18], 9365),
        ),
        ("PER basket FROM '{}/supermarket.csv.gz'", "count 694", [44, 380, 910, 633, 105, 1], 0.9, [8, 8], 16),
    ],
    ids=["groceries", "ragged groceries", "online retail", "supermarket"],
)
def test_rules(runner, data, baskets, threshold, itemsets, confidence, single_consequents, rules):
    clauses = f"{baskets.format(data / 'baskets')} WITH {threshold}"
    assert lengths(runner.rows(f"FIND ITEMSETS {clauses}"), 1) == itemsets
    statement = f"FIND ASSOCIATION RULES {clauses}, confidence {confidence}"
    assert lengths(runner.rows(f"{statement}, max_consequent 1"), 2) == single_consequents
    assert len(runner.rows(statement)) == rules


def test_telco_with_no_settings(runner, data):
    path = data / "tables/telco_churn.csv.gz"
    rules = runner.relation(f"FIND ASSOCIATION RULES FROM '{path}'")
    assert any("customerID" in notice for notice in runner.notices)
    assert any("as numbers" in notice and "TotalCharges" in notice for notice in runner.notices)
    expected = runner.db.sql(f"SELECT count(*) FROM '{path}' WHERE Contract = 'Two year' AND NOT Churn").fetchall()
    assert (
        rules.filter("antecedent = ['Contract=Two year'] AND consequent = ['Churn=false']").select("count").fetchall()
        == expected
    )


def test_the_ragged_file_as_a_table_is_refused(runner, data):
    with pytest.raises(runner.error, match="read_baskets"):
        runner.rows(f"FIND ASSOCIATION RULES FROM '{data}/baskets/groceries_ragged.csv'")


@pytest.mark.parametrize(
    ("method", "least", "most"), [("tree", 0, 15.54), ("naive_bayes", 15.12, 17.12), ("boosting", 0, 13.5)]
)
def test_adult_errors(db, data, method, least, most):
    db.sql(f"CREATE TABLE adult AS FROM '{data}/tables/adult.csv.gz' WHERE COLUMNS(*) IS NOT NULL")
    db.sql(f"CREATE MODEL m AS FIND CLASSIFICATION ACCORDING TO income FROM adult WHERE split = 'train' USING {method}")
    [(rows, error)] = db.sql(
        "SELECT count(*), avg((prediction <> income)::INT) FROM apply_m('adult') WHERE split = 'test'"
    ).fetchall()
    assert rows == 15_060
    assert least <= 100 * error <= most


@pytest.mark.parametrize("method", ["tree", "logistic", "forest", "associative"])
def test_german_credit_costs_less_than_rejecting_everyone(db, data, method):
    source = f"'{data}/tables/german_credit.csv'"
    found = db.sql(
        f"EVALUATE FIND CLASSIFICATION ACCORDING TO class FROM {source} USING {method} WITH cost 5"
    ).fetchall()
    assert found[-1][0] == "cost"
    assert found[-1][1] < found[-1][2] == pytest.approx(0.7)


def test_copies_of_wines_stay_in_one_fold(db, data):
    source = f"'{data}/tables/wine_quality.csv.gz'"
    found = db.sql(
        f"EVALUATE FIND CLASSIFICATION ACCORDING TO quality FROM {source} USING forest WITH folds 5, trees 50"
    )
    assert 0.53 < found.fetchall()[0][1] < 0.59


def test_telco_straight_from_its_file(runner, data):
    source = f"'{data}/tables/telco_churn.csv.gz'"
    runner.setup(f"CREATE MODEL m AS FIND CLASSIFICATION ACCORDING TO Churn FROM {source} USING logistic")
    assert runner.rows(f"SELECT value > 0.84 FROM (EVALUATE MODEL m ON {source}) WHERE metric = 'auc'") == [(True,)]
    assert runner.rows(f"SELECT count(prediction) FROM (APPLY MODEL m TO {source})") == [(7043,)]
