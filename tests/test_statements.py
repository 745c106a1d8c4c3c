"""Runs statements/*.test through every runner.

A file is records with blank lines between them. Each is a header line and a statement, and perhaps `----` and what is
expected. The headers: `setup`; `query`, with rows in order; `query unordered`; `types`; `notice`, with a part of one on
each line, or nothing if there must be none; and `error`, with parts of the message.
"""

from pathlib import Path

import pytest
from conftest import Runner

FILES = sorted((Path(__file__).parent / "statements").glob("*.test"))


def records(path):
    for block in path.read_text(encoding="utf-8").split("\n\n"):
        lines = [line for line in block.splitlines() if not line.startswith("#")]
        if lines:
            statement, _, expected = "\n".join(lines[1:]).partition("\n----")
            yield lines[0], statement, expected.strip("\n").splitlines()


def shown(relation):
    cells = [
        f"round(#{number}, 3)::VARCHAR" if str(kind) == "DOUBLE" else f"#{number}::VARCHAR"
        for number, kind in enumerate(relation.types, 1)
    ]
    return ["  ".join(cell or "NULL" for cell in row) for row in relation.select(", ".join(cells)).fetchall()]


RUNS = [(way, path) for way in ("stepwise", "inline", "parted") for path in FILES]
RUNS.remove(("parted", FILES[0].with_stem("wide_baskets")))  # in parts, all their subsets are candidates


@pytest.mark.parametrize(("way", "path"), RUNS, ids=[f"{way}-{path.stem}" for way, path in RUNS])
def test_file(way, path):
    runner = Runner(way)
    with runner.db:
        run_file(runner, path)


def run_file(runner, path):
    for header, statement, expected in records(path):
        if header == "setup":
            runner.setup(statement)
        elif header == "error":
            with pytest.raises(runner.error) as caught:
                runner.relation(statement)
            assert expected
            assert [part for part in expected if part not in str(caught.value)] == [], caught.value
        elif header == "notice":
            runner.relation(statement)
            assert [part for part in expected if part not in "\n".join(runner.notices)] == [], runner.notices
            assert expected or not runner.notices, statement
        elif header == "types":
            result = runner.relation(statement)
            assert [f"{name} {kind}" for name, kind in zip(result.columns, result.types, strict=True)] == expected
        else:
            order = {"query": list, "query unordered": sorted}[header]
            assert order(shown(runner.relation(statement))) == order(expected), statement
