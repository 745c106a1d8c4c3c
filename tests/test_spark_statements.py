"""Runs statements/*.test with the mining done on Spark, in two parts.

The files are in DuckDB's SQL, so DuckDB runs their setups, each input query and any SQL around a FIND. What Spark refuses
is counted, and DuckDB then mines it.
"""

import re
from collections import Counter
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import pytest
from conftest import Runner
from on_spark import hand_over, in_parts_on_spark, local_spark
from test_statements import FILES, records, run_file

import dbmine
from dbmine.language.syntax import Clause
from dbmine.quoting import name
from dbmine.running import Running

pytestmark = [pytest.mark.spark, pytest.mark.timeout(1200)]

REFUSED = {
    "classification": {"FIND CLASSIFICATION USING associative": 1, "FIND CLASSIFICATION USING svm": 1},
    "clusters": {
        "EVALUATE FIND CLUSTERS USING kmeans": 1,
        **{f"FIND CLUSTERS USING {method} DISPLAY AS dendrogram": 1 for method in ("agnes", "diana")},
        **{f"FIND CLUSTERS USING {method}": 1 for method in ("dbscan", "pam")},
        **{f"FIND OUTLIERS USING {method}": 1 for method in ("distance", "iqr", "lof")},
    },
    "conditions": {
        "FIND ASSOCIATION RULES USING apriori": 1,
        "FIND ASSOCIATION RULES USING fpgrowth total(median(…)) lowest(median(…))": 1,
    },
    "models": {"EVALUATE MODEL m": 2, "EVALUATE MODEL coarse": 2, "EVALUATE MODEL next": 1},
    "regression": {"EVALUATE MODEL twice": 1},
    "shapes": {"item has a collation, which is lost on Spark": 1, "FIND FREQUENT ITEMSETS USING fpgrowth": 1},
    "wide_baskets": {"FIND FREQUENT ITEMSETS USING apriori": 1},
}
# These rest on an order that no ORDER BY gives.
IN_ANY_ORDER = "APPLY MODEL next TO carts TOP 2"
LEFT_OUT = "FIND CLUSTERS RELATED TO x * 2 FOR EACH y, y > 0 AS high FROM (FROM few ORDER BY x DESC) LIMIT 2 OFFSET 2"


def records_for_spark(path):
    for header, statement, expected in records(path):
        if statement != LEFT_OUT:
            yield "query unordered" if statement == IN_ANY_ORDER else header, statement, expected


class Mining(Running):
    def __init__(self, outcomes, client, listener):
        super().__init__(client, listener)
        self.outcomes = outcomes

    def applied(self, find, client):
        return self.mine(find, client)

    def mine(self, find, client):
        if Clause.FROM not in find.clauses:
            return super().mine(find, client)
        self.mine_nested(find.nested)
        try:
            return self.kept(find, lambda: self.on_spark(find, client))
        except dbmine.StatementError as failure:
            if "Spark" not in failure.message:
                raise
            self.outcomes[re.split(r" WITH | is not distributed|\. ", failure.message)[0]] += 1
        return super().mine(find, client)

    def on_spark(self, find, client):
        from dbmine.spark import statements
        from dbmine.spark.source import Source

        def source(cluster, query):
            schema = self.schema(query, client)
            client.read(f"FROM (\n{query}\n)", lambda rows: hand_over(rows, "given"))
            columns = (f"#{at}::{each.type} AS {name(each.name)}" for at, each in enumerate(schema, 1))
            given = Source(cluster, f"SELECT {', '.join(columns)} FROM given")
            given.columns = schema
            return given

        words = {clause: word for clause, word in find.words.items() if clause is not Clause.AS}
        with patch.object(statements, "Source", source):
            running = statements.SparkRunning(local_spark(), replace(client, scopes=()), self.listener)
            frame = running.shown(replace(find, nested=[], words=words))
        self.outcomes["mined"] += 1
        return client.connection.from_arrow(frame.toArrow())


@pytest.mark.parametrize("path", FILES, ids=[path.stem for path in FILES])
def test_file(path):
    local_spark()
    runner, outcomes = Runner("stepwise"), Counter()
    count = 1 if path.stem == "wide_baskets" else 2  # in two, all their subsets are candidates
    runner.db.running = partial(Mining, outcomes)
    with runner.db, in_parts_on_spark(count), patch("test_statements.records", records_for_spark):
        run_file(runner, path)
    assert outcomes.pop("mined")
    assert outcomes == REFUSED.get(path.stem, {})
