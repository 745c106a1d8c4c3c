"""The same table, as people save it: the same result, or an error whose way out gives that result."""

import gzip
import os
from datetime import date

import pytest

import dbmine

ROWS = [
    (date(2021 + at // 12, at % 12 + 1, 1), "crème" if at % 3 else "tea", 900 + at * 37 % 100 * 10) for at in range(24)
]
# Its result shows every value.
ALL = "SELECT month, item, sales FROM (FIND CLUSTERS RELATED TO month, item, sales FROM {} WITH k 1)"


def saved(mark=",", day="%Y-%m-%d", number=str):
    lines = [("month", "item", "sales"), *((f"{month:{day}}", item, number(sales)) for month, item, sales in ROWS)]
    return "".join(mark.join(line) + "\n" for line in lines)


def pointed(number):
    return f"{number:,}".replace(",", ".")


@pytest.fixture(scope="module")
def session():
    with dbmine.connect() as db:
        yield db


@pytest.fixture
def path(tmp_path):
    return tmp_path / "it's.csv"


def quoted(path):
    return "'" + str(path).replace("'", "''") + "'"


def write(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())


@pytest.mark.parametrize(
    "content",
    [
        saved(";"),
        saved("\t").encode("utf-8-sig"),
        saved().replace("\n", "\r\n\r\n"),
        "Sales by month\n" + saved(),
        "# Exported: 2024-01-01\n# Source: till\n" + saved(day="%Y/%m/%d"),
    ],
    ids=["semicolons", "byte-order mark", "blank lines", "title", "remarks"],
)
def test_the_same_result(session, path, content):
    write(path, content)
    assert session.sql(ALL.format(quoted(path))).fetchall() == ROWS


FAULTS = {
    "decimal commas": (saved(";", number="{},00".format), "decimal_separator = ','", ""),
    "thousands points": (saved(";", number=pointed), "decimal_separator = ',', thousands = '.'", ""),
    "thousands points among commas": (
        saved(number=pointed),
        "decimal_separator = ',', thousands = '.'",
        ", delim = ','",
    ),
    "thousands commas": (saved(number='"{:,}"'.format), "thousands = ','", ""),
    "month first": (saved(day="%m/%d/%Y"), "dateformat = '%m/%d/%Y'", ""),
    "short years": (saved(day="%d/%m/%y"), "dateformat = '%d/%m/%y'", ""),
    "names of months": (saved(day="%d %b %Y"), "dateformat = '%d %b %Y'", ""),
    "title": ("Sales,,\n\n,,\n" + saved(), "skip = 3", ""),
    "two headings": ("when,what,euros\n" + saved(), "skip = 1", ""),
    "line of spaces": (saved() + "  \n", "delim = ',', ignore_errors = true", ""),
    "two line ends": (saved().replace("\n", "\r\n", 5), "strict_mode = false", ""),
    "latin-1": (saved().encode("latin-1"), "encoding = 'latin-1'", ""),
}


@pytest.mark.parametrize(("content", "option", "more"), FAULTS.values(), ids=FAULTS)
def test_the_error_names_the_option(session, path, content, option, more):
    write(path, content)
    with pytest.raises(dbmine.Error) as caught:
        session.sql(ALL.format(quoted(path)))
    assert option in caught.value.message
    assert session.sql(ALL.format(f"read_csv({quoted(path)}, {option}{more})")).fetchall() == ROWS


@pytest.mark.parametrize(
    ("line", "way"),
    [
        ("Total,,33000", "read_csv(…, nullstr = ['Total', '']) WHERE \"month\" IS NOT NULL"),
        (",,", 'WHERE "month" IS NOT NULL'),
    ],
)
def test_rows_below_the_table(runner, path, line, way):
    write(path, f"{saved()}{line}\n")
    with pytest.raises(runner.error) as caught:
        runner.rows(ALL.format(quoted(path)))
    assert way in str(caught.value)
    source = way.replace("…", quoted(path)) if "…" in way else f"{quoted(path)} {way}"
    assert runner.rows(ALL.format(source)) == ROWS


@pytest.mark.parametrize(
    ("content", "statement", "message"),
    [
        ("id,n\n#1,2\n3,4\n5,6\n", "FIND CLUSTERS FROM {}", "comment = ''"),
        ("a,b\n1,2\n3,4\n5,6,7\n8,9,1\n", "FIND CLUSTERS FROM {}", "from line 4 on"),
        ("a;b\n1,5;2,5\n2,5;1,5\n", "FIND CLUSTERS FROM {}", "delim = ';', decimal_separator = ','"),
        ("x,tea\nx,jam\ny,tea\n", "FIND PROFILE FROM {}", "header = false"),
        ("b,item\n1,tea\n1,jam\n2,tea \n", "FIND ITEMSETS RELATED TO item PER b FROM {}", "trim"),
        (saved() + "2023-01-01,tea,n/a\n", "FIND TRENDS RELATED TO sales OVER month FROM {}", "nullstr = \\['n/a', ''"),
        (saved(day="%d/%m/%Y %H:%M:%S"), "WITH t AS (FROM {}) FROM (FIND PROFILE FROM t)", "timestampformat"),
        (saved(day="%d/%m/%Y"), "CREATE MODEL m AS FIND CLUSTERS FROM range(2), {}", "dateformat"),
    ],
    ids=["hashes", "longer rows", "commas as marks", "no heading", "spaces", "n/a", "in a CTE", "in a model"],
)
def test_other_misreadings(session, path, content, statement, message):
    write(path, content)
    with pytest.raises(dbmine.DataError, match=message):
        session.sql(statement.format(quoted(path)))


# DuckDB guesses from 20,480 lines, and a column's kind is told from 2,000.
LONG = [
    "order,item,day,count",
    *(f"o{at // 3},item {at % 7},2024-01-{at % 28 + 1:02},{at % 23}" for at in range(20_600)),
]
DEEP = {
    "heading": (20_550, "order,item,day,count", "heading among its rows"),
    "subtotal": (20_550, "o7 Total,,,120", "row of totals, 'o7 Total,,,120'"),
    "separators": (20_550, ",,,", "no value at all"),
    "fraction": (20_550, "o1,item 1,2024-01-01,2.5", "'2.5' in count.*sample_size = -1"),
    "exponent": (20_550, "o1,item 1,2024-01-01,1e-05", "'1e-05' in count.*sample_size = -1"),
    "time": (20_550, "o1,item 1,2024-01-01 10:30:00,2", "'2024-01-01 10:30:00' in day.*sample_size = -1"),
    "quotes": (20_550, 'o1,"item 1",2024-01-01,2', "in item.*quote = "),
    "word": (3000, "o1,item 1,2024-01-01,n/a", "numbers in count but for 'n/a'"),
    "decimal comma": (3000, 'o1,item 1,2024-01-01,"2,5"', "decimal_separator = ','"),
    "date": (3000, "o1,item 1,1 May,2", "dates in day .* '1 May'"),
}


@pytest.mark.parametrize(("at", "line", "message"), DEEP.values(), ids=DEEP)
def test_one_line_deep_in_a_file(session, tmp_path, at, line, message):
    write(tmp_path / "a.csv.gz", gzip.compress("\n".join([*LONG[:at], line, *LONG[at:]]).encode(), 1))
    with pytest.raises(dbmine.DataError, match=message):
        session.sql(f"FIND CORRELATIONS FROM '{tmp_path}/a.csv.gz'")


@pytest.mark.parametrize(
    ("later", "options", "message"),
    [
        (saved() + "Total,,33000\n", "", "b.csv has a row of totals"),
        (saved().replace("tea", '"tea"'), "", "b.csv has '\"tea\"' in item"),
        (saved(";", number="{},50".format), "", "or a file after it has numbers such as"),
        ("Sales,,\n" + saved(), ", union_by_name = true", "b.csv has a heading among its rows"),
        (saved(day="%m/%d/%Y"), ", union_by_name = true", "b.csv has '01/01/2021' in month"),
    ],
    ids=["total", "quotes", "decimal commas", "title", "month first"],
)
@pytest.mark.parametrize("files", ["'{0}/*.csv'", "['{0}/a.csv', '{0}/b.csv']"], ids=["pattern", "list"])
def test_a_later_file(session, tmp_path, files, later, options, message):
    statement = ALL.format(f"read_csv({files.format(tmp_path)}{options})")
    write(tmp_path / "a.csv", saved())
    write(tmp_path / "b.csv", saved(";"))
    assert session.sql(statement).fetchall() == ROWS * 2
    write(tmp_path / "b.csv", later)
    with pytest.raises(dbmine.DataError, match=message):
        session.sql(statement)


def test_the_way_out_reaches_the_last_of_many_files(session, tmp_path):
    for at in range(12):
        write(tmp_path / f"{at:02}.csv", f"a,b\n{2.5 if at == 11 else 1},2\n")
    statement = f"SELECT max(a) FROM (FIND SAMPLE FROM read_csv('{tmp_path}/*.csv'{{}}) WITH fraction 1)"
    with pytest.raises(dbmine.DataError, match="sample_size = -1, files_to_sniff = -1"):
        session.sql(statement.format(""))
    assert session.sql(statement.format(", sample_size = -1, files_to_sniff = -1")).fetchall() == [(2.5,)]


def test_a_file_is_judged_again_once_it_has_changed(session, path):
    """Even where its size and its time are as they were, as after `cp -p`."""
    write(path, saved() + "\n\n\n")
    os.utime(path, (0, 0))
    assert session.sql(ALL.format(quoted(path))).fetchall() == ROWS
    write(path, saved() + ",,\n")
    os.utime(path, (0, 0))
    with pytest.raises(dbmine.DataError, match="no value at all"):
        session.sql(ALL.format(quoted(path)))


def test_a_file_is_judged_again_once_an_option_has_changed(session, path):
    write(path, saved() + "2023-01-01,tea,n/a\n")
    os.utime(path, (0, 0))
    statement = ALL.format(f"read_csv({quoted(path)}, nullstr = getvariable('missing'))")
    assert session.sql(f"SET VARIABLE missing = 'n/a'; {statement}").fetchall()[:24] == ROWS
    with pytest.raises(dbmine.DataError, match="but for 'n/a'"):
        session.sql(f"SET VARIABLE missing = '-'; {statement}")


LOOKALIKES = {
    "labels": "item,brand,litres\nTotal,Esso,\nitem,Shell,2\nColgate Total,3,4\nsummer,,1\n",
    "words": "word,count\nthe,90\ntotal,17\nsum,4\ntea,3\n",
    "brand": "item,price,discount\ntea,3,\nColgate Total,4,\njam,2,1\n",
    "names as values": "x,y,weight\nx,x,1\nx,y,2\nx,,\n",
    "padded zero": "a,b\n0   ,1\n12  ,2\n",
    "hexadecimal": "a,b\n0x1f,1\n0x20,2\n",
    "quotations": 'id\ttext\n1\t"Good\n2\t"Fine" and "dandy"\n',
    "own name": "_file,n\na,1\n",
}


@pytest.mark.parametrize("content", LOOKALIKES.values(), ids=LOOKALIKES)
def test_rows_that_only_resemble_strays(session, path, content):
    write(path, content)
    rows = f"FROM read_csv({quoted(path)}, header = true)"
    assert session.sql(f"FIND SAMPLE {rows} WITH fraction 1").fetchall() == session.sql(rows).fetchall()


@pytest.mark.parametrize(
    ("line", "options", "count"),
    [("1.5e+06,2024-01-01T00:00:00Z", "", 5001), ("n,day", ", ignore_errors = true", 5000)],
    ids=["the same values", "a heading that is skipped"],
)
def test_late_lines_that_do_no_harm(session, path, line, options, count):
    write(path, "n,day\n" + "1,2024-01-01\n" * 5000 + line)
    rows = f"read_csv({quoted(path)}, sample_size = 2048{options})"
    assert len(session.sql(f"FIND SAMPLE FROM {rows} WITH fraction 1").fetchall()) == count


@pytest.mark.parametrize(
    "rows",
    ["tea;1,5\njam;4\nTotal;5,5", "tea;1\njam;4\nFood Total;5\nink;2\nOffice Total;2\nGrand Total;7"],
    ids=["one", "two levels"],
)
def test_totals_with_no_empty_cell_are_known_by_their_sum(session, path, rows):
    write(path, f"item;sales\n{rows}\n")
    with pytest.raises(dbmine.DataError, match="row of totals"):
        session.sql(f"FIND PROFILE FROM read_csv({quoted(path)}, decimal_separator = ',')")


def test_a_path_that_is_a_parameter(session, path):
    write(path, saved(day="%m/%d/%Y"))
    with pytest.raises(dbmine.DataError, match="dateformat"):
        session.sql(ALL.format("read_csv(?)"), [str(path)])


def test_a_function_of_a_task(session, tmp_path):
    write(tmp_path / "a.csv", saved(day="%m/%d/%Y"))
    with pytest.raises(dbmine.Error, match="dateformat"):
        session.sql(f"FROM clusters('{tmp_path}/a.csv')")


def test_only_real_doubts_about_columns_in_use_count(session, path):
    write(path, saved(day="%m/%d/%Y"))
    assert len(session.sql(f"FIND CLUSTERS RELATED TO * EXCLUDE (month) FROM {quoted(path)} WITH k 1")) == 24
    write(path, saved(day="%m/%d/%Y") + "12/31/2022,tea,1\n")
    assert session.sql(ALL.format(quoted(path))).fetchall()[:24] == ROWS


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes")
def test_a_pipe_is_refused_before_it_is_read(runner, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(runner.error, match="CREATE TEMP TABLE"):
        runner.rows(f"FIND PROFILE FROM read_csv('{tmp_path}/pipe')")


def test_titles_and_totals_are_no_baskets(session, path):
    baskets = "tea,jam\ntea\nTotal,jam\n" * 7
    write(path, f"Sales in May,,\n\nitem 1,item 2\n{baskets}Total,,21\n")
    with pytest.raises(dbmine.Error, match="skip := 3"):
        session.sql(f"FIND ITEMSETS FROM read_baskets({quoted(path)})")
    found = session.sql(f"FROM read_baskets({quoted(path)}, skip := 3)").fetchall()
    assert found == [(line.split(","),) for line in baskets.split()]
    assert len(session.sql(f"FROM read_baskets({quoted(path)}, skip := 0)").fetchall()) == 23
