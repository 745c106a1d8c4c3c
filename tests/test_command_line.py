import csv
import io
import json
import os

import duckdb
import pytest
from click.testing import CliRunner
from conftest import ROOT

from dbmine.cli.main import main

RULE = "FIND ASSOCIATION RULES FROM (VALUES (['a', 'b, c']), (['a']), ([])) WITH count 1 TOP 1"


def run(*arguments, stdin=None):
    result = CliRunner().invoke(main, list(map(str, arguments)), input=stdin, catch_exceptions=False)
    return result.exit_code, result.stdout, result.stderr


def test_table():
    assert run("-c", RULE) == (
        0,
        "antecedent  consequent  support  confidence    lift  count\n"
        "----------  ----------  -------  ----------  ------  -----\n"
        '["b, c"]    [a]          0.3333      1.0000  1.5000      1\n'
        "(1 row)\n",
        "",
    )


def test_formats_keep_the_values():
    row = {"antecedent": ["b, c"], "consequent": ["a"], "support": 1 / 3, "confidence": 1.0, "lift": 1.5, "count": 1}
    assert json.loads(run("--format", "json", "-c", RULE)[1]) == [row]
    [line] = csv.DictReader(io.StringIO(run("--format", "csv", "-c", RULE)[1]))
    assert duckdb.sql("SELECT ?::VARCHAR[]", params=[line["antecedent"]]).fetchall() == [(["b, c"],)]
    assert float(line["support"]) == 1 / 3
    odd = "SELECT 'inf'::DOUBLE AS a, 'nan'::DOUBLE AS b, NULL AS c"
    assert run("--format", "json", "-c", odd)[1] == '[\n{"a": 1e999, "b": null, "c": null}\n]\n'


def test_text_stays_text():
    statement = "SELECT '=1+1' AS a, '<b>|*x*' || chr(27) AS b, -1 AS c, '-2.5' AS d"
    assert run("--format", "csv", "-c", statement)[1].splitlines()[1] == "'=1+1,<b>|*x*\x1b,-1,-2.5"
    assert r"| \<b\>\|\*x\*\\x1b |" in run("--format", "markdown", "-c", statement)[1]
    assert "\x1b" not in run("-c", statement)[1]


def test_csv_quotes_what_needs_it():
    values = ['a"b', "two\nlines", "x,y", "", " é "]
    columns = ", ".join(f"'{value}' AS \"c,{number}\"" for number, value in enumerate(values))
    statement = f"SELECT {columns}, NULL AS z"
    rows = list(csv.reader(io.StringIO(run("--format", "csv", "-c", statement)[1])))
    assert rows == [[*(f"c,{number}" for number in range(5)), "z"], [*values, ""]]


def test_scripts_from_a_file_and_from_standard_input(tmp_path):
    script = "CREATE TABLE t AS SELECT 'é' AS a;\r\nFROM t;\r\nSELECT 2 AS b -- done"
    (tmp_path / "s.dmql").write_bytes(script.encode("utf-8-sig"))
    assert (
        run("--format", "csv", "-f", tmp_path / "s.dmql")
        == run("--format", "csv", stdin=script)
        == (0, "a\né\n\nb\n2\n", "")
    )


def test_notices_and_errors_go_to_standard_error(tmp_path):
    code, out, err = run("--format", "csv", "-c", "FIND ITEMSETS FROM (SELECT [1] FROM range(2))")
    assert (code, out) == (0, "itemset,support,count\n[1],1.0,2\n")
    assert err.startswith("Notice: With no support")
    (tmp_path / "latin.dmql").write_bytes(b"SELECT '\xe9'")
    for arguments, message in [
        (["-c", "FIND ITEMSETS FROM nowhere"], "line 1: FIND ITEMSETS FROM nowhere"),
        (["-c", "SELECT error('late') FROM range(1)"], "late"),
        (["-f", tmp_path / "latin.dmql"], "not in UTF-8"),
        ([tmp_path / "none.duckdb", "--readonly", "-c", "SELECT 1"], "does not exist"),
        (["-o", tmp_path / "no/folder.csv", "-c", "SELECT 1"], "Cannot write"),
    ]:
        code, out, err = run(*arguments)
        assert (code, out) == (1, "")
        assert message in err


def test_an_output_file_is_replaced_only_on_success(tmp_path):
    path = tmp_path / "rules.csv"
    assert run("-o", path, "-c", "SET threads = 1; BEGIN; PRAGMA disable_progress_bar", "-c", "SELECT 1 AS a")[:2] == (
        0,
        "",
    )
    for failing in ("SELECT 2 AS a; SELECT nope", "SELECT 2; SELECT 3", "CREATE TABLE t (a INT)"):
        assert run("-o", path, "-c", failing)[0] == 1
    assert (path.read_text(), os.listdir(tmp_path)) == ("a\n1\n", ["rules.csv"])
    assert run(path, "-o", path, "-c", "SELECT 1")[0] == run("-o", path, "-c", f"FROM '{path}'")[0] == 2
    assert "no format for .xlsx" in run("-o", tmp_path / "r.xlsx", "-c", "SELECT 1")[2]
    run("-o", tmp_path / "r.parquet", "-c", RULE)
    assert duckdb.read_parquet(str(tmp_path / "r.parquet")).select("antecedent").fetchall() == [(["b, c"],)]


@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.dmql")), ids=lambda path: path.stem)
def test_examples_find_something(script, monkeypatch):
    monkeypatch.chdir(ROOT)
    code, out, _ = run("-f", script)
    assert code == 0
    assert " rows)" in out
    assert "(0 rows)" not in out
