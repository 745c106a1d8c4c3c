import gzip

import duckdb
import pytest

BASKETS = [["whole milk", "crème"], ["tea"], ["tea", "jam", "whole milk"]]
CLEAN = "whole milk,crème\ntea\ntea,jam,whole milk\n"


def read(runner, path, arguments=""):
    return [items for (items,) in runner.rows(f"FROM read_baskets('{path}'{arguments})")]


@pytest.mark.parametrize(
    ("content", "arguments"),
    [
        (CLEAN.encode(), ""),
        (CLEAN.rstrip().encode(), ""),
        (CLEAN.encode("utf-8-sig"), ""),
        (CLEAN.replace("\n", "\r\n").encode(), ""),
        (CLEAN.replace("\n", "\r").encode(), ""),
        (CLEAN.replace("\n", ",,\n,,\n\n").encode(), ""),
        (CLEAN.replace(",", " , ").encode(), ""),
        ('"whole milk","crème"\n"tea",""\ntea, "jam" ,whole milk\n'.encode(), ""),
        (CLEAN.replace(",", ";").encode(), ", separator := ';'"),
        (CLEAN.replace(",", "\t").encode(), ", separator := chr(9)"),
        (CLEAN.replace(",", "\t").encode(), r", separator := '\t'"),
        ('"whole milk" crème \ntea\ntea  jam "whole milk"\n'.encode(), ", separator := ' '"),
        (f"Sales\n{CLEAN}".encode(), ", skip := 1"),
        (CLEAN.encode("latin-1"), ", encoding := 'latin-1'"),
    ],
)
def test_files_as_people_save_them(runner, tmp_path, content, arguments):
    (tmp_path / "b.csv").write_bytes(content)
    assert read(runner, tmp_path / "b.csv", arguments) == BASKETS


def test_quoted_separators_and_compression(runner, tmp_path):
    (tmp_path / "b.csv.gz").write_bytes(gzip.compress(b'"salt, coarse","12"" pan",5" nail\n'))
    assert read(runner, tmp_path / "b.csv.gz") == [["salt, coarse", '12" pan', '5" nail']]


def test_mostly_single_items_with_spaces_are_fine(runner, tmp_path):
    (tmp_path / "b.csv").write_text("whole milk\nbrown bread\nwhole milk\ngreen tea,jam\n")
    assert read(runner, tmp_path / "b.csv")[1:] == [["brown bread"], ["whole milk"], ["green tea", "jam"]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace(",", ";").encode(), "separator := ';'"),
        (b"a\nb\nc\na;b\n", "separator := ';'"),
        (b"1 2 3\n2 3\n", "separator := ' '"),
        (b'tea,"jam\nbread",milk\n', "never closed"),
        (CLEAN.encode("latin-1"), "encoding"),
    ],
)
def test_a_misread_file_is_refused(runner, tmp_path, content, message):
    (tmp_path / "b.csv").write_bytes(content)
    with pytest.raises(duckdb.Error, match=message):
        read(runner, tmp_path / "b.csv")


def test_a_given_separator_is_trusted(runner, tmp_path):
    (tmp_path / "b.csv").write_text("sep=,\nwhole milk\nBen | Jerry\n")
    assert read(runner, tmp_path / "b.csv", ", separator := ','") == [["whole milk"], ["Ben | Jerry"]]


@pytest.mark.parametrize(
    "content",
    [
        "a,b,c\na\nb,c\na,b,c,d\nd,e\nc\n" * 20,
        "milk,bread\nmilk,jam\ntea,jam,milk\nbread,jam,milk\nmilk,tea,jam\nmilk,bread,tea\n",
        "jam,tea,eggs,\neggs,milk,,\ntea,jam,,\nmilk,eggs,jam,tea\n" * 5,
        "jam eggs\nbread rice\neggs jam tea\nrice\n",
    ],
    ids=["ragged", "even", "padded", "spaces"],
)
def test_a_basket_file_read_as_a_table_is_refused(runner, tmp_path, content):
    (tmp_path / "b.csv").write_text(content)
    with pytest.raises(runner.error, match="read_baskets"):
        runner.rows(f"FIND ASSOCIATION RULES FROM '{tmp_path / 'b.csv'}'")
