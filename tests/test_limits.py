import _thread
import threading
import time

import duckdb
import pytest

import dbmine

# No result is long enough, so this searches for ever and meets no limit.
ENDLESS = (
    "FIND ITEMSETS FROM (SELECT [x FOR x IN range(200) IF hash(x * 10000 + i) % 2 = 0] FROM range(2000) r(i)) "
    "WITH count 2, min_length 90"
)
EXPLODING = "FROM (SELECT [x FOR x IN range(80) IF hash(x * 10000 + i) % 2 = 0] FROM range(500) r(i)) WITH count 2"


def kernels_end():
    deadline = time.monotonic() + 60
    while any(thread.name.startswith("dbmine") for thread in threading.enumerate()):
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


def test_deep_nesting_is_refused(db):
    with pytest.raises(dbmine.StatementError, match="nest more than"):
        db.sql("FROM (" * 5000 + "FIND ITEMSETS FROM sales" + ")" * 5000)
