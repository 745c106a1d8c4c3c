import _thread
import threading
import time
from functools import reduce

import duckdb
import pytest

import dbmine
from dbmine.language import finds
from dbmine.language.parser import parse

pytestmark = pytest.mark.own_connection

# No result is long enough, so this searches for ever and meets no limit.
ENDLESS = (
    "FIND ITEMSETS FROM (SELECT [x FOR x IN range(200) IF hash(x * 10000 + i) % 2 = 0] FROM range(2000) r(i)) "
    "WITH count 2, min_length 90"
)
EXPLODING = "FROM (SELECT [x FOR x IN range(80) IF hash(x * 10000 + i) % 2 = 0] FROM range(500) r(i)) WITH count 2"


def timers():
    """One holds the rows of each dmql() that has not started to mine."""
    return {each for each in threading.enumerate() if isinstance(each, threading.Timer) and not each.finished.is_set()}


def kernels_end():
    deadline = time.monotonic() + 60
    while any(thread.name.startswith("dbmine") for thread in {*threading.enumerate()} - timers()):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


@pytest.mark.parametrize("knowledge", ["ITEMSETS", "ASSOCIATION RULES"])
def test_past_the_memory_limit(runner, knowledge):
    runner.setup("SET memory_limit = '100MiB'")
    with pytest.raises(runner.error, match=r"memory_limit \(100 MiB\).*max_length"):
        runner.rows(f"FIND {knowledge} {EXPLODING}")
    assert len(runner.rows(f"FIND {knowledge} {EXPLODING}, max_length 2")) > 0


@pytest.mark.parametrize("items", ["a", "a LABELED BY a", "a, 'k' AS z"])
def test_long_labels_count_towards_the_memory_limit(runner, items):
    runner.setup("SET memory_limit = '200MB'")
    source = "(SELECT b, repeat('x', 200) || i AS a FROM range(3) x(b), range(18) y(i))"
    with pytest.raises(runner.error, match="memory_limit"):
        runner.rows(f"FIND ITEMSETS RELATED TO {items} PER b FROM {source} WITH support 0.5")


def test_the_limit_counts_all_groups_together(runner):
    statement = "FIND ITEMSETS RELATED TO range(4) FOR EACH i FROM range(3) r(i) WITH count 1, max_results "
    assert len(runner.rows(statement + "45")) == 45
    with pytest.raises(runner.error, match="in the group i = 2"):
        runner.rows(statement + "44")


def test_ctrl_c_stops_the_kernel_and_spares_the_connection(db):
    db.on_progress = lambda stage, done: _thread.interrupt_main() if stage == "mining" else None
    with pytest.raises(KeyboardInterrupt):
        db.sql(ENDLESS)
    assert kernels_end()
    assert db.sql("SELECT count(*) FROM sales").fetchall() == [(7,)]


def test_ctrl_c_in_sql(db):
    threading.Timer(0.2, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        db.sql("FIND ITEMSETS RELATED TO [i] FROM range(1e15::BIGINT) r(i) WHERE hash(i) = 1")
    assert db.sql("SELECT count(*) FROM sales").fetchall() == [(7,)]


def test_interrupting_dmql_stops_its_kernel(db, monkeypatch):
    monkeypatch.setattr("dbmine.runners.udfs._PATIENCE_SECONDS", 1)
    threading.Timer(0.5, db.connection.interrupt).start()
    with pytest.raises(duckdb.InterruptException):
        db.connection.sql("FROM dmql(?)", params=[ENDLESS]).fetchall()
    assert kernels_end()
    assert db.sql("SELECT count(*) FROM sales").fetchall() == [(7,)]


def test_the_rows_of_a_dmql_that_failed_while_reading_go_at_the_next(db):
    statement = "FROM dmql('FIND ITEMSETS RELATED TO {} PER i FROM range(20000) r(i) WITH count 1')"
    before = timers()
    with pytest.raises(duckdb.Error, match="late"):
        db.connection.sql(statement.format("if(i < 19999, 1, error(''late''))")).fetchall()
    assert timers() - before
    assert len(db.connection.sql(statement.format("i % 3")).fetchall()) == 3
    assert not timers() - before


def nested(form, depth):
    return reduce(lambda inner, _: form.format(inner), range(depth), "sales")


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("FROM (" * 5000 + "FIND ITEMSETS FROM sales" + ")" * 5000, "Brackets nest more than 100 deep"),
        (f"FROM {nested('(FIND SAMPLE FROM {})', 9)}", "FINDs nest more than 8 deep"),
        ("FIND ITEMSETS FROM sales WHERE basket IN (" + "1," * 50_000 + ")", "at most 100,000 words"),
        ("FIND ITEMSETS FROM sales WITH count 1e19", "at most 18 digits"),
        ("DEFINE HIERARCHY h AS {1e999999999} < a", "beyond what a number can be"),
    ],
    ids=["brackets", "FINDs", "tokens", "digits", "exponent"],
)
def test_the_parser_alone_refuses(statement, message):
    with pytest.raises(dbmine.StatementError, match=message):
        parse(statement, {})


def test_each_find_is_read_once(monkeypatch):
    """GROUP BY is read twice, and that would double the work at each depth."""
    read, split = [], finds.split_clauses
    monkeypatch.setattr(finds, "split_clauses", lambda *given: read.append(given) or split(*given))
    parse(f"FROM {nested('(FIND SAMPLE FROM sales GROUP BY {})', 8)}", {})
    assert len(read) == 8


def test_too_many_columns_are_refused_before_a_row_is_read(db, monkeypatch):
    monkeypatch.setattr("dbmine.tasks.planner.MAX_COLUMNS", 50)
    with pytest.raises(dbmine.StatementError, match="51 columns, and at most 50"):
        db.sql(f"FIND PROFILE FROM (SELECT {'i, ' * 51} FROM range(1e15::BIGINT) r(i))")


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("FIND CLUSTERS FROM range(10_001) r(x) RELATED TO sin(x) USING pam WITH k 2", "10,000"),
        ("FIND CLUSTERS FROM range(20_001) r(x) RELATED TO sin(x) USING agnes WITH k 2", "20,000"),
        ("FIND CLUSTERS FROM range(5001) r(x) RELATED TO sin(x) USING diana WITH k 2", "5,000"),
        ("FIND CLASSIFICATION ACCORDING TO 'c' || x % 501 RELATED TO sin(x) FROM range(5000) r(x)", "501 different"),
        (
            "EVALUATE FIND REGRESSION ACCORDING TO x RELATED TO sin(x) FROM range(5001) r(x) WITH leave_one_out true",
            "5,000",
        ),
        (f"FIND ICEBERG CUBE FROM (SELECT {'1, ' * 63}) WITH count 1", "62 dimensions"),
        ("FIND ITEMSETS FROM (SELECT range(60)) WITH count 1", "max_results"),
    ],
    ids=["pam", "agnes", "diana", "classes", "leave_one_out", "cube", "itemsets"],
)
def test_a_method_refuses_what_it_would_not_finish(db, statement, message):
    with pytest.raises(dbmine.Error, match=message):
        db.sql(statement)


@pytest.mark.parametrize("knowledge", ["ITEMSETS RELATED TO x PER i", "PROFILE"])
def test_an_error_deep_in_the_input_is_placed_like_an_early_one(db, knowledge):
    text = f"FIND {knowledge} FROM (SELECT i, if(i < 2500000, '1', 'one')::INTEGER AS x FROM range(2600000) r(i))"
    with pytest.raises(dbmine.SqlError, match="convert string 'one'") as caught:
        db.sql(text)
    assert text[caught.value.position :].startswith("::INTEGER")
