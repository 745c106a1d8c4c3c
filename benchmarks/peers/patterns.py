"""Peers for itemsets, rules, sequences and descriptions."""

from dataclasses import replace

import fim
import numpy as np

from benchmarks import contestants, sequences
from benchmarks.peers.reading import by_query, codes, for_each_branch, least_count
from benchmarks.workloads import Workload


def of_baskets(knowledge):
    name, miner = ("PyFIM", contestants.pyfim) if knowledge[:3] in ("clo", "max") else ("rusket", contestants.rusket)
    workload = Workload(knowledge, 0, 0, knowledge)
    return name, lambda db, rows: miner(db, replace(workload, count=least_count(rows)))


def baskets(frame):
    """A row's items are its columns' codes. Those of the last column are the lowest."""
    coded = codes(frame, 4)
    return (coded * len(coded) + np.arange(len(coded))[::-1, None]).T.tolist()


def _best_rules(frame):
    rules = fim.fpgrowth(baskets(frame), "r", -10, zmin=2, zmax=3, conf=50, report="lsc", mode="o")
    return sorted(rules, key=lambda rule: -rule[2])[:3]


RULES_OF_BRANCHES = for_each_branch("PyFIM", _best_rules)


def _patterns(db, rows):
    return sequences.rusket(db, sequences.Log("", least_count(rows)))


def _of_patterns(function):
    def peer(db, rows):
        patterns, counts = _patterns(db, rows).to_pydict().values()
        return function(dict(zip(map(tuple, patterns), counts, strict=True)))

    return "rusket", peer


def _unabsorbed(counts, is_closed):
    absorbed = {
        shorter
        for pattern, count in counts.items()
        for shorter in (pattern[:at] + pattern[at + 1 :] for at in range(len(pattern)))
        if not is_closed or counts.get(shorter) == count
    }
    return [each for each in counts.items() if each[0] not in absorbed]


def _rules(counts):
    """With no gaps in time, so it does less."""
    cuts = ((pattern, at, count) for pattern, count in counts.items() for at in range(1, len(pattern)))
    return [((pattern[:at], pattern[at:]), count / counts[pattern[:at]]) for pattern, at, count in cuts]


PREFIXSPAN = "rusket", _patterns
CLOSED_SEQUENCES = _of_patterns(lambda counts: _unabsorbed(counts, is_closed=True))
MAXIMAL_SEQUENCES = _of_patterns(lambda counts: _unabsorbed(counts, is_closed=False))
SEQUENTIAL_RULES = _of_patterns(_rules)
MARKOV = by_query("""
    SELECT item, next, count(*), count(*) / sum(count(*)) OVER (PARTITION BY item)
    FROM (SELECT item, lead(item) OVER (PARTITION BY sequence ORDER BY time) AS next FROM log)
    WHERE next NOT NULL GROUP BY item, next ORDER BY item, next
""")

CUBE = by_query("SELECT *, count(*) FROM t GROUP BY CUBE (x0, x1, x2, x3, x4) HAVING count(*) >= {count}")
# These are told which attributes to keep, and how wide their ranges are, so they do less.
_GENERAL = "floor(x1 / 5) AS a, floor(x2 / 2) AS b, floor(score / 2) AS c, plan, channel"
CHARACTERISTICS = by_query(f"""
    SELECT {_GENERAL}, floor(spend / 20), visits // 100, count(*) AS n, n / sum(n) OVER ()
    FROM t GROUP BY 1, 2, 3, 4, 5, 6, 7 ORDER BY n DESC
""")
COMPARISON = by_query(f"""
    SELECT *, n / sum(n) OVER (PARTITION BY label), n / sum(n) OVER (PARTITION BY a, b, c, plan, channel)
    FROM (SELECT label, {_GENERAL}, count(*) AS n FROM t GROUP BY ALL) ORDER BY label, n DESC
""")
