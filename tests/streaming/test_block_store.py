import gzip
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from fuzzyswarm.tables import TableError, read_table, store
from fuzzyswarm.tables.store import BlockStore

N = 600
X = np.random.default_rng(0).normal(5, 2, (N, 2)).round(3)


def text(line, head="id,x,y\n", foot=""):
    return head + "".join(line(i, x, y) + "\n" for i, (x, y) in enumerate(X)) + foot


def late(cell, usual=lambda i, x, y: f"r{i},{x},{y}"):
    return text(lambda i, x, y: cell if i == 500 else usual(i, x, y))


def stored(source, **reading):
    Path("scratch").mkdir(exist_ok=True)
    return list(BlockStore(source, Path("scratch"), **reading))


def commas(number):
    return str(number).replace(".", ",")


FILES = {
    "title and total": text(lambda i, x, y: f"r{i},{x},{y}", "A title\n\nid,x,y\n", "Total,1,2\n"),
    "rows named total": text(lambda i, x, y: f"{'Total' if 9 < i < 590 else i},{x},{y}"),
    "late comment": late("# a remark"),
    "blank stretch": late("\n" * 5000 + "r,1,2"),
    "late missing marks": late("r,N/A,#DIV/0!"),
    "leading zeros": text(lambda i, x, y: f"{7 * i:05},{x},{y}", "k,x,y\n"),
    "running number": text(lambda i, x, y: f"{x},{i},{y}", "x,n,y\n"),
    "run that breaks": text(lambda i, x, y: f"{x},{i % 590},{y}", "x,n,y\n"),
    "one repeated id": text(lambda i, x, y: f"{7 * (i % 599)},{x},{y}", "sample,x,y\n"),
    "sorted classes": text(lambda i, x, y: f"{x},{y},{i // 200}", ""),
    "late values": text(lambda i, x, y: f"r{i},{x},{y if i > 400 else ''}"),
    "late fractions": text(lambda i, x, y: f"{x},{y if i > 400 else i}", "x,ID\n"),
    "codes, then words": text(lambda i, x, y: f"{x},{i + 0.5 if i < 200 else f'a{i}'}", "x,k\n"),
    "quoted breaks": text(lambda i, x, y: f'"r\n{i},\n""a""",{x},{y}'),
    "inches": late('5",1,2'),
    "decimal commas": text(lambda i, x, y: f"r{i};{commas(x)};{commas(y)}", "id;x;y\n"),
    "late thousands": text(
        lambda i, x, y: f"{commas(x) if i < 99 else 3};{'1.234' if i > 400 else 70000}", "x;y\n"
    ),
    "per cent": text(lambda i, x, y: f"r{i},{x}{'%' * (i < 580)},{y}"),
    "short tab rows": text(lambda i, x, y: f"r{i}\t{x}" + f"\t{y}" * (i < 300), "id\tx\ty\n"),
    "spaces": text(lambda i, x, y: f"  {x}   {y}", "# x y\n"),
    "row names of R": text(lambda i, x, y: f'"g{i}",{x},{y}', '"x","y"\n'),
    "late accent": late("Zoë à Genève,1,2").encode("cp1252"),
    "late UTF-8": late("東京,1,2"),
    "UTF-16": late("東京,1,2").replace("\n", "\r\n").encode("utf-16"),
    "total in the middle": late(
        f"All,{np.delete(X, 500, 0).sum(0)[0]},{np.delete(X, 500, 0).sum(0)[1]}"
    ),
    "units": text(lambda i, x, y: f"r{i},{x} kg,{y if i < 590 else 'NA'}"),
    "late unclosed quote": late('"r,1,2'),
    "years in blocks": text(lambda i, x, y: f"{x},{2020 + i // 200},{y}", "x,when,y\n"),
    "classes first": text(lambda i, x, y: f"{i // 200},{x},{y}", ""),
    "late day over 12": text(lambda i, x, y: f"{x},{y},{i // 30 + 1}/2/2024", "x,y,d\n"),
    "old Mac": late("r,1,2").replace("\n", "\r"),
    "gzip": gzip.compress(late("r,1,2").encode()),
}


def save(content, name="table"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def assert_blocks_make_the_table(source, **reading):
    blocks, whole = stored(source, **reading), read_table(source, **reading)
    assert len(blocks) > 2
    assert blocks[0].columns == whole.columns
    assert_array_equal(np.vstack([block.values for block in blocks]), whole.values)
    assert_array_equal(np.concatenate([block.lines for block in blocks]), whole.lines)
    assert [name for block in blocks for name in block.ids] == whole.ids.to_list()
    if whole.labels is not None:
        assert [name for block in blocks for name in block.labels] == whole.labels.to_list()
    last = blocks[-1]
    assert (last.template, last.set_aside) == (whole.template, whole.set_aside)
    assert last.notes == whole.notes


@pytest.mark.parametrize("name", FILES)
def test_blocks_make_the_table_that_is_read_whole(name, monkeypatch):
    monkeypatch.setattr(store, "_HASHES_AT_ONCE", 250)
    assert_blocks_make_the_table(save(FILES[name]))


def test_a_late_trailing_minus_is_a_negative():
    values = np.vstack([block.values for block in stored(save(late("r,1.5-,2")))])
    assert values[500].tolist() == [-1.5, 2]


def test_an_id_of_fractions_stays_as_typed():
    save(text(lambda i, x, y: f"{x},{i}.50,{y}", "x,k,y\n"))
    assert_blocks_make_the_table("table", id_column="k")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_parquet_in_one_row_group(pack):
    frame = pl.DataFrame({"x": X[:, 0], "y": X[:, 1].astype("f"), "list": [[1]] * N})
    frame = frame.with_row_index("id").with_columns(
        z=pl.when(pl.col("x") > 5).then(pl.col("x").cast(pl.String)),
        label=(pl.col("id") // 200).cast(pl.String).cast(pl.Categorical),
    )
    frame.write_parquet("table")
    assert_blocks_make_the_table(save(pack(Path("table").read_bytes())))


@pytest.mark.parametrize(
    "cell", ["r,oops,2", "r,inf,2", "r,5%,2", 'r,"1,5",2', "r,1", "r,1,2,3", '"r,s,1,2']
)
def test_a_late_fault_is_named_as_in_memory(cell):
    save(late(cell))
    with pytest.raises(TableError, match=r"^table: line 502") as whole:
        read_table("table")
    with pytest.raises(TableError) as streamed:
        stored("table")
    assert str(streamed.value) == str(whole.value)


def test_points_are_not_taken_for_decimals_if_commas_follow():
    save(text(lambda i, x, y: f"1.{100 + i % 50};{commas(round(y, 2)) if i > 400 else 3}", "x;y\n"))
    with pytest.raises(TableError, match="--decimal"):
        stored("table")
    assert stored("table", decimal=",")[0].values[0, 0] == 1100


def test_a_folder_is_matched_by_name_in_natural_order():
    save("id,x,y\na,1.5,2.5\n", "parts/part2.csv")
    save(gzip.compress(b"y;id;x\n4,5;b;3,5\n"), "parts/part10.csv.gz")
    pl.DataFrame({"x": [5.5], "id": ["c"], "y": [6.5]}).write_parquet("parts/part11.parquet")
    for name in ("_SUCCESS", "README.txt", "part3.csv"):
        save("", f"parts/{name}")
    blocks = stored("parts")
    assert [block.ids.item() for block in blocks] == ["a", "b", "c"]
    assert_array_equal(np.vstack([b.values for b in blocks]), [[1.5, 2.5], [3.5, 4.5], [5.5, 6.5]])
    assert "Left out README.txt." in blocks[0].notes


def test_each_file_may_number_its_own_rows():
    for name in "ab":
        save(text(lambda i, x, y: f"{i},{x},{y}", ",x,y\n"), f"parts/{name}.csv")
    assert stored("parts")[0].features == ["x", "y"]


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("x\n1\n", r"b\.csv: it lacks the column 'y', which .*a\.csv has"),
        ("x,y,z\n1,2,3\n", r"b\.csv: it has the column 'z'"),
        ("y,x\n1,2\n3,4\noops,5\n", r"^parts.b\.csv: line 4, column 'y': 'oops'"),
    ],
)
def test_a_file_that_differs_is_named(second, message):
    save("x,y\n1.5,2.5\n", "parts/a.csv")
    save(second, "parts/b.csv")
    with pytest.raises(TableError, match=message):
        stored("parts")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (FILES["gzip"][:-30], "cut short"),
        (b"PAR1\0\0\0", "cut short"),
        (b"", "no rows"),
        (b"x,y\n", "header but no rows"),
        (b"@relation r\n@data\n1,2\n", "not ARFF files"),
    ],
)
def test_a_file_that_cannot_be_streamed(content, message):
    with pytest.raises(TableError, match=message):
        stored(save(content))
