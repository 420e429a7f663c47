"""Every column is read as what it is, in any language."""

import datetime
import io
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.io
import xlsxwriter
from numpy.testing import assert_array_equal

from fuzzyswarm import cluster_file, predict_file, read_table
from fuzzyswarm.tables import TableError, clean

RNG = np.random.default_rng(0)
N = 60
GROUP = np.arange(N) // 20
X = (RNG.normal(size=(N, 3)) + 6 * np.eye(3)[GROUP]).round(2)


def csv(header=True, **columns):
    return pl.DataFrame(columns).write_csv(include_header=header)


def beside(column, first=False, header=True):
    own, others = {"k": column}, {"a": X[:, 0], "b": X[:, 1], "c": X[:, 2]}
    return csv(header, **(own | others if first else others | own))


def role_of(table, first=False):
    return table.columns[0 if first else -1].role


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize(
    ("column", "first", "role"),
    [
        (GROUP + 1, True, "label"),
        (GROUP + 1, False, "label"),
        (RNG.integers(10**15, 9 * 10**15, N), False, "id"),
        (RNG.integers(600_000_000, 699_999_999, N), False, "id"),
        (RNG.integers(100_000, 9_999_999, N), True, "id"),
        (RNG.choice(RNG.integers(10_000, 99_999, 12), N), False, "describes"),
        (RNG.choice(["01067", "04109", "80331"], N), False, "id"),
        (2020 + np.arange(N) % 3, False, "describes"),
        # Measurements that are only whole, sorted or unique
        (np.sort(RNG.integers(18, 80, N)), True, "feature"),
        (RNG.integers(1940, 2000, N), False, "feature"),
        (RNG.lognormal(15, 2, N).astype(int), False, "feature"),
        ((1e6 + 1e5 * X[:, 0]).astype(int), True, "feature"),
        (RNG.integers(20_000, 99_999, N), False, "feature"),
        (RNG.choice([19_999, 24_999, 31_499, 45_999, 89_999], N), False, "feature"),
    ],
)
def test_the_values_give_the_role(read, column, first, role, header):
    assert role_of(read(beside(column, first, header)), first) == role


def test_eight_digits_can_be_a_date(read):
    assert read(beside(20240101 + np.arange(N) % 28)).columns[-1].kind == "date"


def test_a_guess_is_named_with_the_flag_that_overrules_it(read):
    text = beside(2020 + np.arange(N) % 3)
    assert read(text).notes == [
        "Took 'k' as a panel's years; if it is a measurement, name it in --columns."
    ]
    assert read(text, columns=["*"]).features == list("abck")


@pytest.mark.parametrize("place", [0, 17, N])
def test_a_total_is_skipped_wherever_it_stands(read, place):
    values = np.insert(X + 20, place, (X + 20).sum(axis=0).round(1), axis=0)
    names = [f"r{i}" for i in range(N + 1)]
    table = read(csv(name=names, a=values[:, 0], b=values[:, 1], c=values[:, 2]))
    assert_array_equal(table.values, X + 20)
    assert table.notes == [f"Skipped line {place + 2}, which is the total of the other rows."]


def test_a_sparse_table_has_no_total(read):
    values = np.zeros((30, 3), int)
    values[[0, 1, 2], :] = [[2], [1], [1]]
    assert len(read(csv(a=values[:, 0], b=values[:, 1], c=values[:, 2] * 1.0)).values) == 30


def test_each_column_keeps_its_kind_and_its_cells(read):
    days = [f"{day}.01.2024" for day in np.arange(N) % 28 + 1]
    notes = [f"note {i}" for i in range(N)]
    text = csv(
        id=notes, a=X[:, 0], b=X[:, 1], shop=np.array(["x", "y", "NA"])[GROUP], day=days, z=notes
    )
    table = read(text, describe=["b"])
    assert [(column.kind, column.role) for column in table.columns] == [
        ("text", "id"),
        ("number", "feature"),
        ("number", "describes"),
        ("category", "feature"),
        ("date", "feature"),
        ("text", "unused"),
    ]
    assert_array_equal(table.column("b"), X[:, 1])
    assert table.column("shop").to_list() == ["x"] * 20 + ["y"] * 20 + [None] * 20
    assert table.column("day")[27] == datetime.date(2024, 1, 28)


def test_flags_name_categories_missing_values_and_patterns(read):
    text = "LFQ 1,LFQ 2,code,other\n1,-999,3,4\nk.A.,2.5,4,5\n3,-999.0,3,7\n"
    table = read(text, columns=["lfq*"], categories=["code"], missing=[-999, "k.A."])
    assert_array_equal(table.values, [[1, np.nan], [np.nan, 2.5], [3, np.nan]])
    assert table.column("code").to_list() == ["3", "4", "3"]
    assert (table.columns[2].kind, table.columns[2].role) == ("category", "feature")


def test_a_model_remembers_its_missing_values(tmp_path):
    file = tmp_path / "rows.csv"
    file.write_text(csv(a=X[:, 0], b=np.where(np.arange(N) % 9, X[:, 1], -999)))
    fitted = cluster_file(file, tmp_path / "out", n_clusters=3, missing=["-999"])
    assert "--missing -999" in fitted.command
    assert predict_file(tmp_path / "out" / "model.json", file).summary["missing_cells"] == 7


@pytest.mark.parametrize("written", ["£{}", "Ł{}", "R$ {}", "{} kg", "{}°C", "{} zł", "{}㎡"])
def test_numbers_that_share_a_sign_are_numbers(read, written):
    cells = [written.format(value) for value in X[:, 0] + 20]
    assert_array_equal(read(csv(b=X[:, 1], a=cells)).values[:, 1], X[:, 0] + 20)


@pytest.mark.parametrize("written", ["S{}", "#{}", "样本{}", "{}h"])
def test_numbered_names_stay_text(read, written):
    assert read(beside([written.format(i) for i in range(N)], first=True)).id_column == "k"


def test_digits_of_any_script_are_read(read):
    assert read("a,b\n３．０５,1\n٤٫٥,2\n2,7\n").values[:, 0].tolist() == [3.05, 4.5, 2]


def test_a_slip_in_a_first_row_of_data_is_no_header(read):
    with pytest.raises(TableError, match=r"line 1.*about 3"):
        read("1,about 3,3.5,9.5\n" + beside(GROUP, first=True, header=False))


def test_points_among_whole_numbers_are_asked_about(read):
    with pytest.raises(TableError, match="--decimal"):
        read("a;b\n32;5\n24;7\n1.270;9\n")
    text = "place,people\nA,795\nB,11.107\nC,640\nD,95.010\n"
    with pytest.raises(TableError, match="--decimal"):
        read(text)
    assert read(text, decimal=",").values[:, 0].tolist() == [795, 11107, 640, 95010]
    assert read(text.replace("95.010", "95.01")).values[1, 0] == 11.107


@pytest.mark.parametrize(
    ("encoding", "header"),
    [
        ("cp1252", "Größe,Temp °C"),
        ("cp1252", "año,población"),
        ("cp1250", "długość,szerokość"),
        ("cp1251", "рост,вес"),
        ("gbk", "身高,体重"),
        ("cp932", "身長,データ"),
        ("cp949", "키,몸무게"),
    ],
)
def test_a_windows_file_of_mostly_digits_keeps_its_names(read, encoding, header):
    text = header + "\r\n" + "".join(f"{a},{b}\r\n" for a, b, _ in np.tile(X, (50, 1)))
    assert read(text.encode(encoding)).features == header.split(",")


def test_lists_within_cells_do_not_choose_the_separator(read):
    lines = (f"p{i}\t{';'.join('7' * (i % 9 + 1))}\t{a}\t{b}\n" for i, (a, b, _) in enumerate(X))
    assert read("id\tcounts\ta\tb\n" + "".join(lines)).features == ["a", "b"]


def test_spaces_for_tabs_and_stray_quotes_lose_nothing(read):
    table = read('gene t0\tt1\n"a"b\t1.5  2\nc"\t3\t4\n"d"\t5\t6.5\n')
    assert table.features == ["t0", "t1"]
    assert table.ids.to_list() == ['"a"b', 'c"', "d"]
    assert table.values.tolist() == [[1.5, 2], [3, 4], [5, 6.5]]


def workbook(fill):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        for row, cells in enumerate([("a", "b"), (1.125, "5,1"), (2.375, "5,6"), (2, "7,25")]):
            sheet.write_row(row, 0, cells)
        fill(book, sheet)
    return file.getvalue()


def test_a_workbooks_numbers_have_no_locale_and_its_formats_no_size(read):
    data = workbook(lambda book, sheet: sheet.write_blank(1_048_575, 999, "", book.add_format()))
    assert read(data).values.tolist() == [[1.125, 5.1], [2.375, 5.6], [2, 7.25]]


def test_a_workbooks_newer_errors_are_missing_cells(read):
    data, copy = (
        workbook(lambda _, sheet: sheet.write_formula(2, 0, "=1/0", None, "#N/A")),
        io.BytesIO(),
    )
    with zipfile.ZipFile(io.BytesIO(data)) as source, zipfile.ZipFile(copy, "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b"#N/A", b"#SPILL!"))
    assert_array_equal(read(copy.getvalue()).values[:, 0], [1.125, np.nan, 2])


def test_parquets_types_and_index_hold(read):
    frame = pd.DataFrame({"a": X[:, 0], "code": GROUP.astype(str)}, index=X[:, 1])
    frame["size"] = pd.Categorical.from_codes(GROUP, ["S", "M", "L"], ordered=True)
    frame["when"] = pd.date_range("2024-01-01", periods=N, tz="+05:30")
    frame["month"] = pd.period_range("2020-01", periods=N, freq="M")
    table = read(frame.to_parquet())
    assert (table.features, table.id_column) == (["a"], "__index_level_0__")
    assert [column.kind for column in table.columns[:4]] == [
        "number",
        "category",
        "ordered",
        "date",
    ]
    assert table.column("size").dtype == pl.Enum(["S", "M", "L"])


def test_arff_as_weka_writes_it(read):
    table = read(
        "@relation r\n@attribute 'a b' numeric\n@attribute site {101,205}\n"
        "@attribute when date yyyyMMdd\n@attribute t string\n@attribute kind {x,y}\n@data\n"
        "1.5,101,20240101,'5% \\\"up\\\"',x % checked\n% a comment\n?,205,20240101,b,y,{2}\n"
        "2,205,20240102,c,y\n3,205,20240102,d,y\n"
    )
    assert_array_equal(table.values[:, 0], [1.5, np.nan, 2, 3])
    assert (table.features, table.label_column, table.ids[0]) == (["a b"], "kind", '5% "up"')
    assert {"category", "date"} <= {each.kind for each in table.columns if each.role == "feature"}
    assert table.lines.tolist() == [8, 10, 11, 12]


@pytest.mark.parametrize("save", [scipy.io.savemat, lambda file, arrays: np.savez(file, **arrays)])
def test_a_matrix_is_read_with_its_classes(read, save):
    save(file := io.BytesIO(), {"X": X, "y": GROUP * 1.0, "k": 3})
    table = read(file.getvalue())
    assert_array_equal(table.values, X)
    assert table.labels.to_list() == list(map(str, GROUP))
    save(file := io.BytesIO(), {"train": X, "test": X[:9]})
    with pytest.raises(TableError, match=r"train, test.*--sheet"):
        read(file.getvalue())
    assert_array_equal(read(file.getvalue(), sheet="test").values, X[:9])


@pytest.mark.parametrize(
    "text",
    [
        "#1.2\n2\t2\nName\tDescription\ts1\ts2\np\t7\t1\t2\nq\t8\t3\t4.5\n",
        "#1.3\n2\t2\t1\t1\nid\tmass\ts1\ts2\ndose\tna\t10\t20\np\t7.5\t1\t2\nq\t8\t3\t4.5\n",
        "# note\n% 2\n% 4\n% 9\t0\t1\t1\n% Key\tz\ts1\ts2\n5\t7.5\t1\t2\n9\t8\t3\t4.5\n",
    ],
)
def test_gct_and_lrn_declare_their_columns(read, text):
    table = read(text)
    assert (table.features, table.values.tolist()) == (["s1", "s2"], [[1, 2], [3, 4.5]])


@pytest.mark.parametrize(
    ("start", "name"),
    [
        (b"FCS3.1    256", "FCS"),
        (b"\x89HDF\r\n\x1a\n", "HDF5"),
        (b"MATLAB 7.3 MAT-file", "MATLAB 7.3"),
        (b"X\n\0\0\0\3", "RDS"),
        (
            b"%%MatrixMarket matrix coordinate real general\n3 3 2\n1 1 2.5\n2 3 1\n",
            "Matrix Market",
        ),
    ],
)
def test_a_known_format_is_refused_by_name(read, start, name):
    with pytest.raises(TableError, match=name) as refusal:
        read(start)
    assert "--encoding" not in str(refusal.value)


def long_text(last="r,1,2,3", head="id,x,n,y", cell=lambda i: f"r{i},{i / 7},{i % 5},{i / 3}"):
    return "\n".join([head, *map(cell, range(70)), last, *map(cell, range(70, 90))]) + "\n"


LONG_TEXTS = {
    "plain": long_text(),
    "a title": long_text(head="A title\n\nid,x,n,y"),
    "no header": long_text(head="r,2.5,1,1.5"),
    "Windows": "\ufeff" + long_text().replace("\n", "\r\n"),
    "tabs": long_text("r\t1\t2").replace(",", "\t"),
    "spaces": long_text("r  1 2 3").replace(",", " "),
    "whole ids": long_text("5,1,2,3", "k,x,n,y", lambda i: f"{7 * i:05},{i / 7},{i % 5},{i / 3}"),
    "long ids": long_text("1,1,2,3", cell=lambda i: f"{10**17 + i},{i / 7},{i % 5},{i / 3}"),
    "missing marks": long_text(cell=lambda i: f"NA,{i / 7},{i % 5 or 'NA'},{i % 3 or ''}"),
    "mean": long_text() + "Mean,1,2,3\n",
    "late accent": long_text("Zoë à Genève,1,2,3").encode("cp1252"),
    **{
        late: long_text(late)
        for late in ["", "# remark", "r,1,2", "r,1,2,", "r,1,2,3,4", "r,?,2,3", "r,oops,2,3"]
    },
    **{late: long_text(late) for late in ['"a,b",1,2,3', '"a\nb",1,2,3', '5",1,2,3', "r,inf,2,3"]},
}


@pytest.mark.parametrize("name", LONG_TEXTS)
def test_the_quick_way_reads_as_the_careful_one_does(read, monkeypatch, name):
    def outcome():
        try:
            table = read(LONG_TEXTS[name])
        except TableError as error:
            return str(error)
        cells = table.values.tobytes(), table.ids.to_list(), table.lines.tolist()
        return *cells, table.columns, table.notes, table.set_aside

    careful = outcome()
    monkeypatch.setattr(clean, "LEAST_BYTES", 0)
    assert outcome() == careful
    if name in ("plain", "a title", "no header", "Windows", "whole ids", "missing marks"):
        assert clean.read_clean(LONG_TEXTS[name].encode(), None, None, [])


SHAPES = {
    **dict.fromkeys(["class_first.txt", "class_second.txt", "id_then_letter_class.txt"], (24, 3)),
    **dict.fromkeys(["class_codes_2_4.txt", "class_named_de.csv", "long_id_named.csv"], (24, 2)),
    **dict.fromkeys(["total_row.csv", "total_row_first.csv", "fullwidth_digits.csv"], (24, 3)),
    **dict.fromkeys(["one_space_for_tab.txt", "header_spaces.txt", "word_vectors.txt"], (24, 3)),
    **dict.fromkeys(["matrix.mat", "fcps.lrn", "v13.gct"], (24, 3)),
    **dict.fromkeys(["idx_float.parquet", "idx_multi.parquet", "period.parquet"], (30, 2)),
    **dict.fromkeys(["nominal.arff", "comment.arff", "weights.arff", "escq.arff"], (30, 2)),
    **dict.fromkeys(["tzoff.parquet", "mixed.xlsx", "formatted.xlsx", "gds.soft"], (30, 2)),
    **{"year_column.csv": (60, 3), "featurecounts.txt": (24, 4), "err_SPILL.xlsx": (30, 3)},
    **{"pound3000.csv": (3000, 2), "gbk3000.csv": (3000, 2), "units30.csv": (30, 2)},
}


@pytest.mark.parametrize("name", SHAPES)
def test_the_files_that_were_misread(shared_data, name):
    assert read_table(shared_data.parent / "faults" / name).values.shape == SHAPES[name]


@pytest.mark.parametrize("header", [True, False])
def test_no_real_measurement_is_given_a_role(shared_data, read, header):
    for file in sorted((shared_data / "clubench").glob("*.npz")):
        with np.load(file) as archive:
            values = archive["X"][:, :100]
        columns = (c.astype(int) if (c == c.round()).all() else c for c in np.float64(values.T))
        text = csv(header, **{f"f{j}x": column for j, column in enumerate(columns)})
        assert read(text).values.shape == values.shape, file.name
