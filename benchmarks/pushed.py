"""dbmine against itself: what a pushed condition saves, what TOP with no threshold costs, and Apriori in SQL."""

import dbmine
from benchmarks.timing import best_time
from benchmarks.workloads import FREQUENT

WORKLOADS = {workload.name.removesuffix(" rules"): workload for workload in FREQUENT}
BASKETS = "RELATED TO item PER basket FROM sales"
TOP = 1000


def rows(data):
    """A statement's name, rows and seconds, and the name and seconds of another that must give the same rows."""
    for name in ("Online Retail", "Groceries", "retail", "T10I4D100K", "chess"):
        with dbmine.connect() as db:
            WORKLOADS[name].load(db.connection, data)
            for title, statement, other_title, other in _pairs(db, name):
                seconds, result = best_time(lambda statement=statement: db.sql(statement).to_arrow_table())
                other_seconds, expected = best_time(lambda other=other: db.sql(other).to_arrow_table())
                if not result.equals(expected):
                    raise SystemExit(f"These differ:\n{statement}\n{other}")
                yield f"{name}: {title}", len(result), seconds, other_title, other_seconds


def _pairs(db, name):
    if name == "Online Retail":
        rules = f"FIND ASSOCIATION RULES {BASKETS} WITH support 0.003"
        for title, item in (
            ("the commonest item", "85123A"),
            ("the most implied item", "DOT"),
        ):
            condition = f"consequent = ['{item}']"
            pushed = f"{rules} SUCH THAT {condition}"
            yield f"rules for {title}", pushed, "all rules, then WHERE", f"FROM ({rules}) WHERE {condition}"
            yield f"rules for {title}", pushed, "SUCH THAT, not pushed", f"{rules} SUCH THAT ({condition}) IS TRUE"
    if name == "Groceries":
        rules = f"FIND ASSOCIATION RULES {BASKETS} WITH support 0.001"
        yield "rules by apriori", f"{rules} USING apriori", "fpgrowth", rules
    for knowledge, items in (("ITEMSETS", "itemset"), ("ASSOCIATION RULES", "antecedent || consequent")):
        top = f"FIND {knowledge} {BASKETS} TOP {TOP} BY support"
        [(count,)] = db.sql(top).aggregate("min(count)").fetchall()
        told = f"FIND {knowledge} {BASKETS} WITH count {count} ORDER BY support DESC, len({items}) LIMIT {TOP}"
        yield f"TOP {TOP} {knowledge.split()[-1].lower()}", top, "the right count", told
