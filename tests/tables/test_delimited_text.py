import gzip
import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fuzzyswarm.tables import TableError, delimited

CLEAN = "name,size,mass\nMüller,-1.5,1200\nb 2,2.25,3400\nc,0.5,12500\nd,4,800\n"
VALUES = [[-1.5, 1200], [2.25, 3400], [0.5, 12500], [4, 800]]
HEADER, BODY = CLEAN.split("\n", 1)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
QUOTED = re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN)

RESAVED = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "cp1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace("b 2", '"b 2"').replace(",", "   "),
    "space after commas": CLEAN.replace(",", ", "),
    "quoted": QUOTED,
    "quoted with spaces": QUOTED.replace(",", ", "),
    "decimal commas": EUROPEAN,
    "quoted decimal commas": QUOTED.replace(".", ","),
    "thousands commas": re.sub(r"(\d+)(\d00)", r'"\1,\2"', CLEAN),
    "thousands points": re.sub(r"(\d+)(\d00)", r"\1.\2", EUROPEAN),
    "thousands spaces": re.sub(r"(\d+)(\d00)", "\\1\u00a0\\2", EUROPEAN),
    "currency": re.sub(r"\d+00", r"$\g<0>", CLEAN),
    "minus sign": CLEAN.replace("-", "−"),
    "accountant's minus": CLEAN.replace("-1.5", "(1.5)"),
    "title": "Survey of 2024\n\n" + CLEAN,
    "padded title": "Survey,,\nRows,4,\n,,\n" + CLEAN,
    "sep line": "sep=;\n" + EUROPEAN,
    "comments": "# made by a script\n# " + CLEAN.replace("\nc,", "\n# second day\nc,"),
    "group names": ",Measures,\n" + CLEAN,
    "units": f"{HEADER}\n,cm,kg\n{BODY}",
    "dashes for units": f"{HEADER}\n,-,-\n{BODY}",
    "empty rows": CLEAN.replace("\nc,", "\n\n,,\n  \nc,") + ",,\n\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "leading empty column": re.sub(r"(?m)^(?=.)", ",", CLEAN),
    "total and source": CLEAN + "Total,5.25,17900\nSource: our survey,,\n",
    "short header": CLEAN.removeprefix("name,"),
}


@pytest.mark.parametrize("content", RESAVED.values(), ids=RESAVED)
def test_a_resaved_file_gives_the_clean_result(read, content):
    table = read(content)
    assert_array_equal(table.values, VALUES)
    assert table.features == ["size", "mass"]
    assert table.ids.to_list() == ["Müller", "b 2", "c", "d"]


@pytest.mark.parametrize("mark", ["", " ", "NA", "NaN", "n/a", "null", "?", "#N/A", "#DIV/0!", "-"])
@pytest.mark.parametrize("text", [CLEAN, EUROPEAN])
def test_missing_marks(read, text, mark):
    table = read(re.sub("2.25", mark, text))
    assert_array_equal(table.values[:, 0], [-1.5, np.nan, 0.5, 4])


@pytest.mark.parametrize(
    ("text", "features"),
    [
        (BODY, ["column 2", "column 3"]),
        ("1,2,3\n4,5,6\n7,8,9\n", ["column 1", "column 2", "column 3"]),
        ("gene,10,0,5\na,1,2,3\nb,4,2,1\n", ["10", "0", "5"]),
        ("0,1\n1.5,2.5\n3.5,1.5\n", ["0", "1"]),
        (",0,1\n0,1.5,2.5\n1,3.5,1.5\n", ["0", "1"]),
        ("land,2019,2020,2021\na,5,7,1\nb,8,2,3\n", ["2019", "2020", "2021"]),
        ("nm,400.5,401.5,403\na,.1,.2,.1\nb,.2,.1,.4\n", ["400.5", "401.5", "403"]),
        ("body mass\n1.5\n2\n3\n", ["body mass"]),
        ("Na,K,K\n1,2,3\n4,2,1\n", ["Na", "K", "K (2)"]),
    ],
)
def test_header_or_data(read, text, features):
    assert read(text).features == features


@pytest.mark.parametrize(
    ("text", "flag", "setting", "values"),
    [
        ("0,1,2\n5,2,9\n3,1,1\n", "--header", {"header": True}, [[5, 2, 9], [3, 1, 1]]),
        ("0,1,2\n5,2,9\n", "--no-header", {"header": False}, [[0, 1, 2], [5, 2, 9]]),
        ("id;a\nx;1,234\ny;2,500\n", "--decimal", {"decimal": ","}, [[1.234], [2.5]]),
        ("id;a\nx;1,234\ny;2,500\n", "--decimal", {"decimal": "."}, [[1234], [2500]]),
        ("a\n1,5\n2,5\n1,7\n", "--separator", {"separator": ";"}, [[1.5], [2.5], [1.7]]),
    ],
)
def test_an_ambiguous_file_names_the_flag_that_settles_it(read, text, flag, setting, values):
    with pytest.raises(TableError, match=flag):
        read(text)
    assert_array_equal(read(text, **setting).values, values)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it is empty"),
        (HEADER, "a header but no rows"),
        ("a,b\nx,y\nu,v\n", "no column of numbers"),
        (CLEAN.replace("0.5", "oops"), "line 4, column 'size': 'oops' is not a number"),
        (CLEAN.replace("-1.5", "oops"), "line 2, column 'size': 'oops'"),
        ("Title\n\n" + CLEAN.replace("b 2", '"b\n2"').replace("0.5", "<1"), "line 7, column"),
        (CLEAN.replace("0.5", "inf"), "line 4, column 'size': 'inf' is not finite"),
        (CLEAN.replace("0.5", "50%"), "line 4, column 'size': '50%'"),
        (CLEAN.replace("0.5", '"0,5"'), "line 4, column 'size': '0,5'"),
        (CLEAN.replace("0.5,", ""), "line 4 does not have the table's 3 cells but 2"),
        (CLEAN.replace("0.5", "0,5"), "line 4 does not have the table's 3 cells but 4"),
        (CLEAN + "e", "line 6 does not have"),
        (CLEAN.replace("\nc", '\n"c,'), "line 4 has a quote"),
    ],
)
def test_bad_text_is_refused_with_its_file_and_place(read, text, message):
    with pytest.raises(TableError, match=f"table.csv: .*{message}"):
        read(text)


def test_quotes_and_separators_inside_ids(read):
    assert read('id,a\n"x, ""y""\nz",5\nb,2\n').ids.to_list() == ['x, "y"\nz', "b"]
    assert read('id\ta\n5" nail\t5\nb\t2\n').ids.to_list() == ['5" nail', "b"]


def test_trimmed_tabs_are_missing_cells_and_are_reported(read):
    table = read("id\ta\tb\nx\t1\t2\ny\t3\nz\t5\t6\n")
    assert_array_equal(table.values, [[1, 2], [3, np.nan], [5, 6]])
    assert "line 3" in table.notes[0]


def test_a_skipped_line_is_reported(read):
    assert "line 6" in read(RESAVED["total and source"]).notes[0]


def test_a_late_accent_decides_the_encoding(read):
    assert read("id,a\n" + "x,5\n" * 60_000 + "Zoë,2\n").ids[-1] == "Zoë"


def test_a_given_encoding_is_used(read):
    content = "id,a\nЖук,5\nЁж,2\n".encode("cp866")
    assert read(content, encoding="cp866").ids.to_list() == ["Жук", "Ёж"]
    with pytest.raises(TableError, match="not utf-8 text"):
        read(content, encoding="utf-8")


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize("block", [1, 5, 6, 7, 1000])
def test_lines_do_not_depend_on_the_blocks_they_are_split_in(end, block, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK", block)
    text = end.join(["a,b", "1.5,2", "", "3,4.25", ""])
    assert delimited.split_lines(text).to_list() == [*text.splitlines(), ""]
