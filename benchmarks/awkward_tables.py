"""Generated inputs of any size, with what real ones have: skew, long text keys, NULLs, many categories and groups."""

from dataclasses import dataclass, replace

_DRAWS = """
    CREATE TEMP MACRO uniform(i, k) AS (hash(i::BIGINT * 1009 + k) % 1000000 + 0.5) / 1e6;
    CREATE TEMP MACRO normal(i, k) AS sqrt(-2 * ln(uniform(i, k))) * cos(2 * pi() * uniform(i, k + 500));
    CREATE TEMP MACRO zipf(i, k, most) AS floor(most ** uniform(i, k))::INTEGER;
    CREATE TEMP MACRO long_key(i) AS 'urn:example:account:' || md5(i::VARCHAR);
    CREATE TEMP MACRO blob(i, k) AS 12 * uniform(hash(i) % 8, k) + normal(i, k)
"""


@dataclass(frozen=True)
class Shape:
    name: str
    table: str
    query: str  # over `r(i)`, which has `{rows}` rows

    def create(self, connection, rows):
        query = self.query.replace("{rows}", str(rows))
        connection.execute(f"{_DRAWS}; CREATE TABLE {self.table} AS WITH r(i) AS (FROM range({rows})) {query}")


_PEOPLE = """
    SELECT *, amount > 1 AS label
    FROM (
        SELECT blob(i, 1) AS x1, blob(i, 2) AS x2, exp(normal(i, 3)) AS spend, zipf(i, 4, 500) AS visits,
               CASE WHEN uniform(i, 5) > 0.4 THEN normal(i, 6) END AS score,
               long_key(zipf(i, 7, 1000)) AS town, 'plan ' || zipf(i, 8, 6) AS plan,
               CASE WHEN uniform(i, 9) > 0.6 THEN 'channel ' || hash(i) % 4 END AS channel,
               x1 / 6 + sin(x2) + ln(spend) / 2 + coalesce(score, 0) / 2 - (plan = 'plan 2')::INTEGER
                   + normal(i, 10) / 2 AS amount{}
        FROM r
    )
"""
_MIXED = "skew, NULLs, 1,000 categories"
PEOPLE = Shape(_MIXED, "t", f"SELECT * EXCLUDE (amount, label) FROM ({_PEOPLE.format('')})")
LABELLED = Shape(_MIXED, "t", f"SELECT * EXCLUDE (amount) FROM ({_PEOPLE.format('')})")
AMOUNTS = Shape(_MIXED, "t", f"SELECT * EXCLUDE (label) FROM ({_PEOPLE.format('')})")
BRANCHES = Shape(
    "groups of 200",
    "t",
    f"SELECT * EXCLUDE (amount, town) FROM ({_PEOPLE.format(', long_key(i % ({rows} // 200)) AS branch')})",
)
POINTS = Shape("4 numbers", "t", f"SELECT {', '.join(f'blob(i, {k}) AS x{k}' for k in range(4))} FROM r")
WIDE = Shape("64 numbers", "t", f"SELECT {', '.join(f'blob(i, {k}) AS x{k}' for k in range(64))} FROM r")
CELLS = Shape("5 dense dimensions", "t", f"SELECT {', '.join(f'zipf(i, {k}, 9) AS x{k}' for k in range(5))} FROM r")
# Of ten items in a basket or a sequence, six come from a long tail and four from one of 200 themes.
_ITEM = "CASE WHEN i % 10 < 6 THEN zipf(i, 1, 20000) ELSE 20000 + 8 * zipf(i // 10, 2, 200) + hash(i) % 8 END::INTEGER"
SALES = Shape("skew, long keys", "sales", f"SELECT long_key(i // 10) AS basket, long_key({_ITEM}) AS item FROM r")
LOG = Shape("skew", "log", f"SELECT i // 10 AS sequence, i % 10 AS time, {_ITEM} AS item FROM r")
SERIES = Shape(
    "series of 100, long keys",
    "s",
    """
    SELECT long_key(i // 100) AS series, i % 100 AS t,
           50 + i % 100 * uniform(i // 100, 1) / 5 + 5 * sin(2 * pi() * (i % 100) / 7) + normal(i, 2) AS value
    FROM r
    """,
)
SIGNAL = Shape(
    "one series", "s", "SELECT 0 AS series, i AS t, sum(normal(i, 1)) OVER (ORDER BY i) AS value FROM r ORDER BY i"
)
LONG_SERIES = replace(SERIES, name="series of 2,000", query=SERIES.query.replace("100", "2000"))
CHAIN = Shape(
    "sequences of 500", "t", "SELECT i // 500 AS k, i, 2 * (hash(i // 20) % 3) + normal(i, 1) AS reading FROM r"
)
RATINGS = Shape(
    "skew, long keys",
    "train",
    """
    SELECT long_key(person) AS who, item, 'genre ' || item % 20 AS genre,
           round(3 + normal(item, 2) / 2 + normal(person, 3) * normal(item, 4) / 2) AS rating
    FROM (SELECT DISTINCT i // 25 AS person, (2000 * uniform(i, 1) ** 3)::INTEGER AS item FROM r)
    ORDER BY person, item;
    CREATE TABLE trusts AS SELECT long_key(i // 5) AS who, long_key(zipf(i, 1, {rows} // 25)) AS whom
    FROM range({rows} // 5) r(i)
    """,
)
REVIEWS = Shape(
    "a long tail of words",
    "t",
    """
    SELECT 'kind ' || i % 8 AS label,
           format('The {} is {}. ', ['battery', 'screen', 'lens', 'strap'][zipf(i, 1, 5)],
                  ['great', 'poor', 'excellent', 'not good', 'terrible'][zipf(i, 2, 6)])
           || [translate('w' || zipf(i, 10 + k, 20000) * CASE WHEN k % 2 = 0 THEN 1 ELSE 11 + i % 8 END,
                         '0123456789', 'aeioubdklm') FOR k IN range(20)].array_to_string(' ') AS body
    FROM r
    """,
)
