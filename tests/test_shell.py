"""The shell, in a pseudo-terminal, and what it completes."""

import os
import re
import sys

import pexpect
import pytest
from conftest import ROOT

from dbmine.cli.completion import completions, names_in

ENDLESS = (
    "FIND CLOSED SEQUENTIAL PATTERNS RELATED TO hash(i) % 9 PER i % 3000 OVER i FROM range(900000) r(i) WITH count 99"
)


@pytest.fixture
def start(tmp_path):
    started = []

    def start(columns=100, term="xterm", redirection=""):
        environment = os.environ | {"TERM": term, "XDG_CONFIG_HOME": str(tmp_path), "PROMPT_TOOLKIT_NO_CPR": "1"}
        environment.pop("COLUMNS", None)
        shell = pexpect.spawn(
            "sh",
            ["-c", f'exec "$0" -m dbmine {redirection}', sys.executable],
            cwd=ROOT,
            env=environment,
            dimensions=(40, columns),
            encoding="utf-8",
            timeout=120,
        )
        started.append(shell)
        shell.expect_exact("dbmine>")
        return shell

    yield start
    for shell in started:
        shell.close(force=True)


def answer(shell, keys):
    """What is printed up to the time taken, without colours."""
    shell.send(keys)
    shell.expect(r"\d\.\d{3} s\r\n")
    printed = shell.before.rpartition("\x1b[?2004l")[2]
    shell.expect_exact("dbmine>")
    return re.sub(r"\x1b\[[\d;?]*\w", "", printed)


def test_several_lines_colours_and_errors(start):
    shell = start()
    shell.send("SELECT ';")
    shell.expect(r"\x1b\[0;34;1mSELECT")
    assert re.search(r";\\n +42", answer(shell, "\r',\r6 * 7;\r"))
    shell.send("FIND NOTHING;\r")
    shell.expect("Error: NOTHING is no kind of knowledge")
    shell.expect_exact("dbmine>")
    assert "max_consequent" in answer(shell, "help association rules\r")
    shell.sendeof()
    assert shell.wait() == 0


def test_history_outlasts_the_shell_and_keeps_no_secret(start, tmp_path):
    shell = start()
    answer(shell, "SELECT 1000\r+ 234;\r")
    answer(shell, "SELECT 'password=hunter2';\r")
    shell.send("exit\r")
    assert shell.wait() == 0
    assert (tmp_path / "dbmine/history").stat().st_mode & 0o077 == 0
    assert "hunter2" not in (tmp_path / "dbmine/history").read_text()
    shell = start()
    shell.send("\x1b[A")
    shell.expect("exit")
    shell.send("\x1b[A")
    shell.expect("234")
    assert "1234" in answer(shell, "\r")


def test_tab_completes(start):
    shell = start()
    answer(shell, "CREATE TABLE purchases AS FROM 'examples/sales.csv';\r")
    for keys, shown in [
        ("FIND ASS", "RULES"),
        (" FROM pur", "hases"),
        (" RELATED TO pro", "uct"),
        (" PER order_id WITH supp", "ort"),
    ]:
        shell.send(keys + "\t")
        shell.expect(shown)
    assert "(3 rows)" in answer(shell, " 5% TOP 3;\r")


def test_results_fit(start):
    printed = answer(start(columns=60), "FIND CLUSTERS FROM 'examples/loans.csv' WITH k 2;\r")
    heading, _, *rows = [
        line
        for line in printed.splitlines()
        if line.strip() and not re.match(r"Notice|dbmine|\(|\S* *(reading|mining|finishing)", line.strip())
    ][-52:]
    assert (heading.split()[0], heading.split()[-1]) == ("loan_id", "cluster")
    assert [int(row.split()[0]) for row in rows] == list(range(1, 51))
    assert max(map(len, rows)) <= 60
    assert re.search(r"3,000 rows; the first 50 are shown, \d of 10 columns do not fit", printed)


def test_a_narrow_terminal_loses_no_digit(start):
    number = str(3**60)
    assert number in re.sub(r"\s", "", answer(start(columns=20), f"SELECT {number} AS n;\r").partition("─")[2])


@pytest.mark.parametrize("term", ["xterm", "dumb"])
def test_a_redirection_gets_only_results(start, tmp_path, term):
    shell = start(term=term, redirection=f"--format csv > '{tmp_path}/out'")
    answer(shell, "SELECT 42 AS a;\r")
    assert (tmp_path / "out").read_text() == "a\n42\n"


def test_a_dumb_terminal_keeps_pasted_tabs(start):
    assert "42" in answer(start(term="dumb"), "SELECT\t6 * 7\r\tAS\ta;\r")


def test_progress_and_ctrl_c(start):
    shell = start()
    shell.send(f"CREATE TABLE t AS SELECT 6 * 7 AS a; {ENDLESS};\r")
    shell.expect("mining")
    shell.sendintr()
    shell.expect("Interrupted")
    shell.expect_exact("dbmine>")
    assert "42" in answer(shell, "FROM t;\r")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("find closed seq|", ["CLOSED SEQUENTIAL PATTERNS"]),
        ("SELECT 1; HELP clu|", ["CLUSTERS"]),
        ("FIND ITEMSETS rel|", ["RELATED TO"]),
        ("FIND ITEMSETS FROM sales such t|", ["SUCH THAT"]),
        ("FIND ITEMSETS RELATED TO i| FROM sales", ["item"]),
        ("FIND ITEMSETS RELATED TO i|", ["item", '"it\'s ""x"""']),
        ('FIND ITEMSETS FROM "a b" RELATED TO "it|', ['"it\'s ""x"""']),
        ('FROM "a|"', ['"a b']),
        ('FROM "sa|', ['"sales"']),
        ('FROM "a b"|', []),
        ("SELECT '\"', ba| FROM sales", ["basket"]),
        ("SELECT /* it's */ -- \"\n ba| FROM sales", ["basket"]),
        ("SELECT 'ba|' FROM sales", []),
        ("FROM sales -- ba|", []),
        ("FIND ITEMSETS FROM a|", ['"a b"']),
        ("FIND ITEMSETS FROM sales WITH count 2, max_|", ["max_length", "max_results"]),
        ("FIND CLUSTERS FROM sales USING kme|", ["kmeans"]),
        ("FIND CLUSTERS FROM sales DISPLAY AS su|", ["summary"]),
        ("FIND ASSOCIATIONS FROM sales SUCH THAT conv|", ["conviction"]),
        ("APPLY MODEL |", ["pairs"]),
        ("APPLY MODEL pairs TO s|", ["sales"]),
        ("SELECT ba| FROM sales", ["basket"]),
    ],
)
def test_completions(db, text, expected):
    db.sql(
        """CREATE TABLE "a b" ("it's ""x""\" INTEGER); CREATE MODEL pairs AS FIND ASSOCIATION RULES RELATED TO item PER basket FROM sales"""
    )
    assert sorted(each[1] for each in completions(*text.split("|"), names_in(db.connection))) == sorted(expected)
