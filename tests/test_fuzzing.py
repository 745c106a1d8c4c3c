"""Any text gives a result or an error of ours that has a position. FUZZ=100 runs a hundred times as many."""

import os
import random
import re

import pytest
from test_statements import FILES, records

import dbmine
from dbmine.language.parser import parse
from dbmine.language.syntax import Clause, Find, Verb
from dbmine.tasks.registry import TASKS
from dbmine.tasks.request import checked

TIMES = int(os.environ.get("FUZZ", "1"))
EXAMPLES = [task.example for task in TASKS]
SEEDS = [
    *EXAMPLES,
    *(statement for path in FILES for header, statement, _ in records(path) if header != "setup"),
    *[
        "DEFINE OR REPLACE HIERARCHY h AS {0..29, 1e3} < 'young', {'a', true} < old",
        "DEFINE HIERARCHY h AS [major, birth_place] FROM students",
        "CREATE MODEL IF NOT EXISTS m AS FIND REGRESSION ACCORDING TO gpa FROM students WITH max_depth $x",
        "EVALUATE MODEL m ON students; ROLL UP ON gpa, major; DROP HIERARCHY IF EXISTS h; HELP clusters k",
    ]
    * 10,
]
ODD = [
    *"()[]{},;'\"*%=-.?$<>\\",
    *["\0", "\ud800", "\udfff", "\u00a0", "\u2028", "\u0085", "\ufeff", "\u202e", "\r", "\n", "\x1c", "\x7f"],
    *[
        "é",
        "ß",
        "İ",
        "\U0001f600",
        "e\u0301",
        "²",
        "٣",
        "--",
        "/*",
        "*/",
        "$$",
        "$x",
        "?1",
        "=>",
        ":=",
        "::",
        "..",
        '""',
        "''",
    ],
    *["e'\\''", "x'ff'", "U&'a'", "$a$b$a$", "NULL", "true", "INTERVAL", "INTERVAL 1 YEAR", "INTERVAL '9e99 days'"],
    *[
        "0",
        "-1",
        "1",
        "2",
        "0.5",
        "1e-18",
        "100%",
        "1_0",
        "0x1F",
        "1e",
        "2147483648",
        "9" * 18,
        "9" * 5000,
        "1e" + "9" * 30,
    ],
]
WORDS = [*(each.value for each in (*Clause, *Verb)), *(setting.name for task in TASKS for setting in task.settings)]


def pieces(text):
    return re.findall(r"'[^']*'|\w+|\S", text)


def mutated(rng, seeds):
    tokens = pieces(rng.choice(seeds))
    for _ in range(rng.choice([1, 1, 2, 3, 12])):
        at, other = rng.randint(0, len(tokens)), pieces(rng.choice(seeds))
        start = rng.randrange(len(other))
        added = rng.choice([[], [rng.choice(ODD)], [rng.choice(WORDS)], other[start : start + rng.randint(1, 6)]])
        tokens[at : at + rng.choice([0, 0, 1, 1, 2, 99])] = added
    return "".join(token + " " * (token not in "$:=<>|" and rng.random() < 0.98) for token in tokens)


def test_the_parser_and_the_checks_place_every_error():
    rng, refused = random.Random(TIMES), []
    for _ in range(1500 * TIMES):
        text = mutated(rng, SEEDS)
        try:
            for statement in parse(text, {"x": 1}):
                if isinstance(statement, Find):
                    checked(statement)
        except dbmine.Error as error:
            refused.append((text, error.position))
        except Exception as failure:
            failure.add_note(ascii(text))
            raise
    assert [text for text, position in refused if position not in range(len(text) + 1)] == []
    assert 0.5 < len(refused) / (1500 * TIMES) < 0.95


@pytest.mark.filterwarnings("ignore::dbmine.Notice")
def test_running_raises_only_errors_of_ours():
    rng, outcomes = random.Random(TIMES), set()
    with dbmine.connect(config={"memory_limit": "500MB"}) as db:
        for table in ("sales", "students", "clicks", "takings", "ratings", "reviews"):
            db.sql(f"CREATE TABLE {table} AS FROM example('{table}') LIMIT 40")
        db.sql("SET enable_external_access = false; SET lock_configuration = true")
        for _ in range(200 * TIMES):
            text = mutated(rng, [*EXAMPLES, *SEEDS[-4:]])
            try:
                outcomes.add(db.sql(text) is not None)
            except dbmine.Error as error:
                outcomes.add(type(error))
            except Exception as failure:
                failure.add_note(ascii(text))
                raise
    assert outcomes >= {True, dbmine.StatementError, dbmine.SqlError}
