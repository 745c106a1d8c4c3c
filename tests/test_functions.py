"""The table function of each task, against the statement that it stands for."""

import re
from datetime import timedelta

import duckdb
import pytest
from conftest import load_examples

import dbmine
from dbmine.functions import FUNCTIONS, parameters
from dbmine.language.parser import parse
from dbmine.language.syntax import Clause, Interval
from dbmine.quoting import literal, name
from dbmine.tasks.registry import TASKS

pytestmark = pytest.mark.own_connection

BASKETS = "item := 'product', per := 'order_id'"
OF_BASKETS = "RELATED TO product PER order_id FROM sales"
COLUMNS = (Clause.RELATED_TO, Clause.ACCORDING_TO, Clause.PER, Clause.OVER)
WITHOUT_SQL = {  # in place of examples that have conditions or expressions
    "characteristic_rules": "FIND CHARACTERISTICS RELATED TO birth_place, gpa FROM students",
    "discriminant_rules": "FIND COMPARISON RELATED TO gpa ACCORDING TO major FROM students",
    "iceberg_cube": "FIND ICEBERG CUBE RELATED TO major, birth_place FROM students WITH count 50",
}


@pytest.fixture(scope="module")
def shop():
    with dbmine.connect() as db:
        load_examples(db)
        db.sql("DEFINE HIERARCHY goods AS {'flour', 'sugar'} < 'baking', {'butter', 'eggs'} < 'dairy'")
        yield db


def assert_same(db, call, statement, params=None):
    ours, theirs = db.connection.sql(call, params=params), db.sql(statement)
    assert (ours.columns, ours.types) == (theirs.columns, theirs.types)
    assert rounded(ours) == rounded(theirs) != []


def rounded(relation):
    return [[f"{each:.9g}" if isinstance(each, float) else each for each in row] for row in relation.fetchall()]


def written(given):
    if isinstance(given.value, str | bool):
        return literal(given.value)
    return given.text if isinstance(given.value, Interval) else str(float(given.value))


@pytest.mark.parametrize("function", FUNCTIONS)
def test_every_task_equals_its_statement(shop, function):
    statement = WITHOUT_SQL.get(function, FUNCTIONS[function].example).split(" SUCH THAT")[0]
    [find] = parse(statement, {})
    arguments = [literal(find.listed(Clause.FROM)[0].text.split()[1])]
    arguments += [f"{c.name} := {[each.text for each in find.listed(c)]}" for c in COLUMNS if c in find.clauses]
    arguments += [f"{name(word.text)} := {written(value)}" for word, value in find.settings]
    arguments += [
        f"{'algorithm' if c is Clause.USING else 'display'} := '{word.text}'" for c, word in find.words.items()
    ]
    arguments += [f"top := {find.top.text}"] if find.top else []
    assert_same(shop, f"FROM {function}({', '.join(arguments)})", statement)


def test_every_task_has_one_and_its_parameters_are_distinct():
    assert list(FUNCTIONS.values()) == list(TASKS)
    assert [task.name for task in TASKS if len({*parameters(task)}) < len(parameters(task))] == []
    assert not {row[0] for row in duckdb.sql("SELECT function_name FROM duckdb_functions()").fetchall()} & {*FUNCTIONS}


@pytest.mark.parametrize(
    ("call", "statement"),
    [
        (f"association_rules('sales', {BASKETS}, for_each := 'store', support := 0.02, measures := ['leverage', 'conviction'], top := 3, top_by := 'leverage')", f"FIND ASSOCIATION RULES {OF_BASKETS} FOR EACH store WITH support 2% ANALYZE leverage, conviction TOP 3 BY leverage"),
        (f"frequent_itemsets('main.sales', {BASKETS}, hierarchy := 'goods', count := 90, level := NULL)", f"FIND ITEMSETS {OF_BASKETS} USE HIERARCHY goods WITH count 90"),
        (f"frequent_itemsets('sales', {BASKETS}, hierarchy := {{'product': 'goods'}}, count := 90)", f"FIND ITEMSETS {OF_BASKETS} USE HIERARCHY goods FOR product WITH count 90"),
        ("association_rules('students', antecedent := ['birth_place'], consequent := 'major', support := 0.01, confidence := 0.1)", "FIND ASSOCIATION RULES FROM students MATCHING birth_place => major WITH support 1%, confidence 0.1"),
        ("iceberg_cube('students', related_to := 'major', count := 5, avg_of := ['gpa', 'family_income'], max_of := 'gpa')", "FIND CUBE RELATED TO major FROM students WITH count 5 ANALYZE avg(gpa), avg(family_income), max(gpa)"),
        ("classification('students', according_to := 'major', evaluate := true, folds := 3)", "EVALUATE FIND CLASSIFICATION ACCORDING TO major FROM students WITH folds 3"),
        ("trends('takings', related_to := 'revenue', per := 'store', over := 'day', step := INTERVAL 1 MONTH)", "FIND TRENDS RELATED TO revenue PER store OVER day FROM takings WITH step INTERVAL 1 MONTH"),
    ],
    ids=lambda text: text[:20],
)  # fmt: skip
def test_other_arguments(shop, call, statement):
    assert_same(shop, f"FROM {call}", statement)


def test_ctes_views_and_parameters(shop):
    statement = f"FIND ITEMSETS {OF_BASKETS} WHERE store = 'Harbour' WITH support 5%"
    cte = "WITH harbour AS (FROM sales WHERE store = 'Harbour')"
    call = f"{cte} FROM frequent_itemsets('harbour', {BASKETS}, support := 0.05)"
    assert_same(shop, call, statement)
    shop.sql(f"CREATE VIEW sets AS {call}")
    assert_same(shop, "FROM sets", statement)
    call = f"{cte} FROM frequent_itemsets(?, item := ?, per := ?, support := ?)"
    assert_same(shop, call, statement, ["harbour", "product", ["order_id"], 0.05])
    assert_same(
        shop,
        """FROM sequential_patterns('clicks', item := 'page', per := 'visit', over := 'clicked_at', count := 50, "window" := $w)""",
        "FIND SEQUENCES RELATED TO page PER visit OVER clicked_at FROM clicks WITH count 50, window INTERVAL 90 SECOND",
        {"w": timedelta(seconds=90)},
    )


def test_a_quotient_keeps_the_rule_that_has_just_that_confidence(db):
    db.sql("CREATE TABLE t AS SELECT if(i < 5, ['a', 'b'], ['a']) AS items FROM range(6) r(i)")
    rules = db.sql("SELECT antecedent FROM association_rules('t', count := 1, confidence := 5 / 6, lift := 0)")
    assert (["a"],) in rules.fetchall()


@pytest.mark.parametrize("column", ["a, b", "it's", 'x" FROM y; --', "*", "per", "a.b", "*/ $1 ?", "été\n"])
def test_names_are_never_sql(db, column):
    db.sql(f"""CREATE TABLE "it's, odd" AS SELECT basket, item AS {name(column)}, 1 AS other FROM sales""")
    call = "FROM frequent_itemsets('it''s, odd', item := ?, per := 'basket', count := 1)"
    assert_same(db, call, "FIND ITEMSETS RELATED TO item PER basket FROM sales WITH count 1", [column])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("NULL", "table_name must be the name of a table"),
        ("'(SELECT 1)'", "Table with name (SELECT 1) does not exist"),
        ("'sales', item := 'upper(item)'", 'column "upper(item)" not found'),
        ("'sales', per := 3", "per must be a name or a list of names"),
        ("'sales', for_each := []", "for_each must be a name or a list of names"),
        ("'sales', item := 'item', related_to := 'item'", "item is another name for related_to"),
        ("'sales', weighted_by := ['basket', 'item']", "/* weighted_by */"),
        ("'sales', support := 5", "support must be above 0"),
        ("'sales', support := 'nan'::DOUBLE", "support must be above 0"),
        ("'sales', support := [1]", "support must be above 0"),
        ("'sales', support := '1, count 2'", "support must be above 0"),
        ("'sales', algorithm := 'apriory'", "Did you mean apriori?"),
        ("'sales', measures := 'levrage'", "measures has levrage"),
        ("'sales', top := '3'", "top must be a whole number"),
        ("'sales', top := -1", "top must be a whole number"),
        ("'sales', top_by := 'lift'", "top_by needs the argument top"),
        ("'sales', suport := 0.1", "support := NULL"),
    ],
)
def test_errors_name_the_argument(db, arguments, message):
    with pytest.raises(duckdb.Error, match=re.escape(message)):
        db.connection.sql(f"FROM association_rules({arguments})").fetchall()


def test_the_users_own_names_win():
    connection = duckdb.connect()
    connection.execute("""
        CREATE MACRO outliers(t) AS TABLE SELECT 'mine'; CREATE TEMP MACRO bins(t) AS TABLE SELECT 'mine';
        CREATE MACRO scaling(t) AS 'mine'; CREATE TABLE profile AS SELECT 'mine'
    """)
    dbmine.install(connection)
    dbmine.install(connection)
    for query in ("FROM outliers('profile')", "FROM bins('profile')", "SELECT scaling(1)", "FROM profile"):
        assert connection.sql(query).fetchall() == [("mine",)]
    assert len(connection.sql("FROM profile('profile')").fetchall()) == 1
    connection.execute("CREATE MACRO clusters(t) AS TABLE SELECT 'mine'")
    with pytest.raises(duckdb.Error, match=r"run DROP MACRO TABLE temp\.clusters"):
        connection.sql("FROM clusters('profile')")
    connection.execute("DROP MACRO TABLE temp.clusters")
    assert connection.sql("FROM clusters('profile')").fetchall() == [("mine",)]
