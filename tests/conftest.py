import json
import os
import pickle
import signal
import subprocess
import sys
import warnings
from contextlib import contextmanager, nullcontext, suppress
from functools import cache
from pathlib import Path
from unittest.mock import patch

import duckdb
import pytest

import dbmine

ROOT = Path(__file__).parent.parent
ODD_SETTINGS = """
    SET default_order = 'desc'; SET default_null_order = 'nulls_first'; SET integer_division = true;
    SET preserve_insertion_order = false; SET arrow_large_buffer_size = true;
    SET arrow_output_version = '1.4'; SET produce_arrow_string_view = true
"""

signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background starts with Ctrl-C ignored


@contextmanager
def in_parts(count=3):
    """In the block, what can work in parts does, on about so many. Gives a list of the inputs that were cut."""
    from dbmine.runners import spilling

    taken, cut, run_map = spilling.taken, [], spilling._Stored.map

    def taken_small(reader, _limit, directory):
        rows = reader.read_all()
        limit = min(2 * spilling.footprint(rows) // count, spilling.footprint(rows) - 1)
        cut.append(taken(rows.to_reader(), max(limit, 2), directory))
        return cut[-1]

    def sent_map(parts, work, job):
        return run_map(parts, pickle.loads(pickle.dumps(work)), job)  # as a cluster would

    with patch.object(spilling, "taken", taken_small), patch.object(spilling._Stored, "map", sent_map):
        yield cut


class Runner:
    """One way to run a statement, on a database of its own."""

    def __init__(self, name, db=None):
        self.name = name
        self.db = db or dbmine.connect()
        self.notices = []

    def setup(self, script):
        self.db.sql(script)

    def relation(self, statement):
        """The result, read once and held. Its notices are left in `notices`."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            if self.name != "inline":
                with in_parts() if self.name == "parted" else nullcontext():
                    result = self.db.sql(statement).materialize()
            else:
                result = self.db.connection.sql("FROM dmql(?)", params=[statement]).materialize()
        self.notices = [str(each.message) for each in caught if each.category is dbmine.Notice]
        return result

    def rows(self, statement):
        return self.relation(statement).fetchall()

    def seeds(self, count):
        """The runners share their kernels and their SQL, so the others get fewer."""
        return range(count if self.name == "stepwise" else -(-count // 5))

    @property
    def error(self):
        """DuckDB wraps what a function raises in an exception of its own."""
        return duckdb.Error if self.name == "inline" else dbmine.Error


def stock(path, script):
    """The rows that DuckDB's own command gives, with no Python."""
    command = [Path(sys.executable).with_name("duckdb"), "-json", "-bail", path, "-c", script]
    return json.loads(subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout)


def needed(is_there, what):
    """Skips a test for want of something, but never in CI."""
    if not is_there:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"this needs {what}")


def load_examples(db):
    for name, rows in _examples().items():  # noqa: B007
        db.sql(f"CREATE OR REPLACE TABLE {name} AS FROM rows")


@cache
def _examples():
    with duckdb.connect() as reader:
        return {path.stem: reader.sql(f"FROM '{path}'").to_arrow_table() for path in (ROOT / "examples").glob("*.csv")}


_STATE = """
    SELECT name || '=' || value FROM duckdb_settings() WHERE name <> 'search_path'
    UNION ALL SELECT database_name FROM duckdb_databases()
    UNION ALL SELECT name FROM duckdb_variables()
    UNION ALL SELECT view_name FROM duckdb_views() WHERE temporary AND NOT internal
    UNION ALL SELECT table_name FROM duckdb_tables() WHERE temporary
    ORDER BY 1
"""
_EMPTY = (
    "BEGIN; COMMIT; ATTACH ':memory:' AS _; USE _; DETACH memory; ATTACH ':memory:' AS memory; USE memory; DETACH _"
)
_spare = []


@contextmanager
def empty_session(request):
    """Opening one takes longer than most tests do, so one is used again if a test has changed only its database."""
    if request.node.get_closest_marker("own_connection"):
        with dbmine.connect() as db:
            yield db
        return
    db, before = _spare.pop() if _spare else (db := dbmine.connect(), _state(db))
    yield db
    with suppress(duckdb.Error):
        db.connection.execute(_EMPTY).complete()
        if _state(db) == before:
            _spare.append((db, before))
            return
    db.close()


def _state(db):
    return dict(vars(db)), db.connection.sql(_STATE).fetchall()


@pytest.fixture(params=["stepwise", "inline"])
def runner(request):
    with empty_session(request) as db:
        yield Runner(request.param, db)


@pytest.fixture
def db(request):
    with empty_session(request) as db:
        db.sql("""
            CREATE TABLE sales AS
            SELECT basket, unnest(items) AS item
            FROM (VALUES (1, ['fig', 'rye']), (2, ['fig', 'rye', 'oat']), (3, ['fig']), (4, ['tea'])) v(basket, items)
        """)
        yield db


@pytest.fixture(scope="session")
def data():
    folder = ROOT / os.environ.get("DBMINE_DATA", "../shared/data")
    needed(folder.is_dir(), f"the public data sets in {folder}")
    return folder


@pytest.fixture(scope="session", autouse=True)
def _compiled():
    """Compile first, so that no test's output has the line about it. Two workers begin at opposite ends."""
    statements = [
        f"FIND ASSOCIATION RULES RELATED TO i % 4999 PER {baskets} r(i) WITH count 1"
        for baskets in ("i // 2 FROM range(4)", "i % 20000 FROM range(40000)")
    ]
    statements.append("FIND CLASSIFICATION ACCORDING TO i > 50 RELATED TO i FROM range(100) r(i)")
    with dbmine.connect() as db:
        for statement in statements[:: -1 if os.environ.get("PYTEST_XDIST_WORKER") == "gw1" else 1]:
            db.sql(statement)
