"""dbmine alone: small statements, start-up, and inputs of other shapes."""

import os
import subprocess
import sys
import tempfile
import time
import warnings

import dbmine
from benchmarks.timing import best_time

TABLES = """
    CREATE TABLE telco AS FROM read_csv($folder || '/tables/telco_churn.csv.gz');
    CREATE TABLE invoices AS FROM read_parquet($folder || '/baskets/online_retail.parquet');
    CREATE TABLE adult AS FROM read_csv($folder || '/tables/adult.csv.gz');
    CREATE TABLE small_baskets AS FROM read_csv($folder || '/baskets/groceries.csv.gz') LIMIT 1000;
    CREATE TABLE small_telco AS FROM telco LIMIT 1000;
    CREATE MODEL churn AS FIND CLASSIFICATION ACCORDING TO Churn FROM telco;
    CREATE MODEL income AS FIND CLASSIFICATION ACCORDING TO income FROM adult;
    CREATE TABLE large_adult AS SELECT adult.* FROM range(20), adult;
"""
_RULES = {
    "1,000 rows of baskets": "RELATED TO item PER basket FROM small_baskets WITH support 0.01",
    "1,000 rows, 3 attributes": "RELATED TO tenure, Contract, MonthlyCharges FROM small_telco WITH support 0.05",
    "1,000 rows, 21 attributes": "FROM small_telco",
    "Telco, no settings": "FROM telco",
    "Online Retail FOR EACH Country": "RELATED TO StockCode PER InvoiceNo FOR EACH Country FROM invoices",
    "Online Retail FOR EACH CustomerID": "RELATED TO StockCode PER InvoiceNo FOR EACH CustomerID FROM invoices",
    "977k rows, 16 attributes": "FROM large_adult",
}
_ORDERS = "RELATED TO StockCode PER CustomerID OVER InvoiceDate FROM invoices"
_DAILY = "RELATED TO count(*) AS lines PER Country OVER InvoiceDate::DATE AS day FROM invoices GROUP BY Country, day"
STATEMENTS = {f"rules: {name}": f"FIND ASSOCIATION RULES {clauses}" for name, clauses in _RULES.items()} | {
    "tree: 1,000 rows, 21 attributes": "FIND CLASSIFICATION ACCORDING TO Churn FROM small_telco",
    "tree: 977k rows, 16 attributes": "FIND CLASSIFICATION ACCORDING TO income FROM large_adult WITH max_depth 8",
    "logistic: Adult": "FIND CLASSIFICATION ACCORDING TO income FROM adult USING logistic",
    "10 folds of a tree: Telco": "EVALUATE FIND CLASSIFICATION ACCORDING TO Churn FROM telco",
    "clusters: 1,000 rows, 21 attributes": "FIND CLUSTERS FROM small_telco",
    "clusters: summary of 977k rows": "FIND CLUSTERS FROM large_adult DISPLAY AS summary",
    "outliers: 1,000 rows, 21 attributes": "FIND OUTLIERS FROM small_telco",
    "outliers: top 100 of 977k rows": "FIND OUTLIERS FROM large_adult TOP 100",
    "outliers: Online Retail by country": "FIND OUTLIERS RELATED TO Quantity FOR EACH Country FROM invoices TOP 3",
    "profile: Telco": "FIND PROFILE FROM telco",
    "correlations: 977k rows": "FIND CORRELATIONS FROM large_adult",
    "imputation: Telco": "FIND IMPUTATION FROM telco",
    "comparison: 1,000 rows, 21 attributes": "FIND COMPARISON ACCORDING TO Churn FROM small_telco",
    "comparison: 977k rows": "FIND COMPARISON ACCORDING TO income FROM large_adult",
    "sequences: Online Retail": f"FIND SEQUENTIAL RULES {_ORDERS}",
    "trends: Online Retail by country": f"FIND TRENDS {_DAILY}",
    "deviations: Online Retail by country": f"FIND DEVIATIONS {_DAILY}",
    "APPLY: 1,000 rows": "APPLY MODEL churn TO small_telco",
    "APPLY: top 100 of 977k rows": "APPLY MODEL income TO large_adult TOP 100",
}


def rows(data):
    """Each statement's name, result rows, and seconds through db.sql, dmql() and the command line."""
    warnings.simplefilter("ignore", dbmine.Notice)
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "interfaces.duckdb")
        with dbmine.connect(path) as db:
            db.sql(TABLES, {"folder": str(data)})
        with dbmine.connect(path, read_only=True) as db:
            for name, statement in STATEMENTS.items():
                yield name, *_three_ways(db, path, statement)


def _three_ways(db, path, statement):
    stepwise, result = best_time(lambda: db.sql(statement).to_arrow_table())
    inline, _ = best_time(lambda: db.connection.sql("FROM dmql(?)", params=[statement]).to_arrow_table())
    command, _ = best_time(lambda: _command(path, "--readonly", "--format", "csv", "-c", statement), runs=3)
    return len(result), stepwise, inline, command


def compile_kernels(**environment):
    _command("-c", "FIND ASSOCIATION RULES RELATED TO i % 2 PER i // 2 FROM range(4) r(i) WITH count 1", **environment)


def first_run_seconds():
    with tempfile.TemporaryDirectory() as cache:
        start = time.perf_counter()
        compile_kernels(NUMBA_CACHE_DIR=cache)
        return time.perf_counter() - start


def _command(*arguments, **environment):
    subprocess.run(
        [sys.executable, "-m", "dbmine", *arguments], env=os.environ | environment, capture_output=True, check=True
    )
