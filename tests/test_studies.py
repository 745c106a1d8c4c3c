"""What a whole study needs, beyond what each statement's own tests ask."""

import pytest

import dbmine

SALES = """
    CREATE TABLE sold AS FROM (VALUES
        ('big', 1, 'a', 'Fig '), ('big', 1, 'b', 'Rye'), ('big', 2, 'a', 'Fig '), ('big', 2, 'b', 'Rye'),
        ('big', 3, 'a', 'Fig'), ('big', 4, 'a', 'Fig '), ('big', 5, 'c', 'Tea'),
        ('small', 6, 'c', 'Tea'), ('small', 7, 'c', 'Tea'), ('small', 8, 'b', 'Rye')) v(shop, basket, item, title)
"""
ITEMSETS = "FIND ITEMSETS RELATED TO item LABELED BY title PER basket FROM sold"


@pytest.mark.parametrize("method", ["fpgrowth", "apriori"])
def test_support_and_count_both_hold(db, method):
    db.sql(SALES)
    for support, expected in [("30%", ["Fig", "Fig Rye", "Rye", "Tea"]), ("50%", ["Fig", "Tea"])]:
        found = db.sql(f"{ITEMSETS} FOR EACH shop USING {method} WITH support {support}, count 2")
        assert sorted(" ".join(items) for (items,) in found.select("itemset").fetchall()) == expected


def test_an_unknown_item_is_named(runner):
    runner.setup(SALES)
    assert len(runner.rows(f"{ITEMSETS} WITH count 2 SUCH THAT 'fig' NOT IN itemset AND 'Rye' IN itemset")) == 2
    assert runner.notices == ["SUCH THAT names 'fig', and no item is shown so. One that is: 'Fig'."]


def test_a_condition_on_the_input_is_sent_to_where(db):
    db.sql(SALES)
    with pytest.raises(dbmine.Error, match=r"WHERE chooses rows of the input.*highest\(shop\)"):
        db.sql(f"{ITEMSETS} SUCH THAT shop = 'big'")


def test_a_hierarchy_reads_a_find(db):
    db.sql(SALES)
    db.sql(f"DEFINE HIERARCHY sizes AS [itemset[1] AS own, count] FROM ({ITEMSETS} WITH count 3)")
    paths = db.sql("SELECT value, path FROM dbmine.hierarchy_members WHERE level = 0 ORDER BY 1").fetchall()
    assert paths == [("Fig", ["4"]), ("Rye", ["3"]), ("Tea", ["3"])]


def test_refreshing_reads_the_new_macro_of_a_model_that_needs_a_kernel(db):
    db.sql("""
        CREATE TABLE t AS SELECT range % 20 AS x, 2.0 * x AS y FROM range(40);
        CREATE MODEL near AS FIND REGRESSION ACCORDING TO y FROM t USING knn WITH neighbors 1;
        CREATE VIEW scored AS FROM apply_near('t');
        CREATE MODEL line AS FIND REGRESSION RELATED TO x ACCORDING TO prediction FROM scored USING linear;
        UPDATE t SET y = 5 * x;
        REFRESH MODELS
    """)
    assert db.sql("SELECT coefficient FROM dbmine.result_line WHERE term = 'x'").fetchall() == [(pytest.approx(5),)]


def test_the_commonest_category_can_be_a_reason(db):
    db.sql("""
        CREATE TABLE t AS SELECT ['month', 'month', 'year', 'two'][range % 4 + 1] AS plan,
            range // 4 % 10 < [7, 7, 2, 1][range % 4 + 1] AS gone FROM range(400);
        CREATE MODEL m AS FIND CLASSIFICATION ACCORDING TO gone FROM t USING logistic WITH penalty 0;
        CREATE MODEL stays AS FIND CLASSIFICATION ACCORDING TO NOT gone FROM t USING logistic WITH penalty 0
    """)
    reasons = "SELECT DISTINCT reasons FROM (APPLY MODEL {} TO t WITH reasons true) WHERE plan = '{}'"
    assert db.sql(reasons.format("m", "month")).fetchall() == [(["plan = month (+0.55)"],)]
    assert db.sql(reasons.format("m", "year")).fetchall() == [(["plan = year (-0.5)"],)]
    assert db.sql(reasons.format("stays", "month")).fetchall() == [([],)]


def test_attributes_that_are_not_selected_follow_by_gain(db):
    rows = "SELECT range % 2 AS a, a AS twin, range // 2 % 3 AS noise, a = 1 AS y FROM range(120)"
    found = db.sql(f"FIND RELEVANT ATTRIBUTES ACCORDING TO y FROM ({rows}) USING forward")
    assert found.select("attribute").fetchall() == [("a",), ("twin",), ("noise",)]


def test_sentences_as_categories_are_sent_to_terms(db):
    with pytest.warns(dbmine.Notice, match=r"write RELATED TO terms"):
        db.sql("FIND CLASSIFICATION RELATED TO body ACCORDING TO product FROM example('reviews')")
