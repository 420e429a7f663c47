import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from fuzzyswarm.tables import TableError

N = 40
SHUFFLED = np.random.default_rng(0).permutation(N)
X, Y = np.random.default_rng(1).normal(size=(2, N))
CLASSES = SHUFFLED % 3
SMALL = "name,a,b,c,note\nr1,1,2,3,x\nr2,6,5,4,x\n"


def csv(columns, **arguments):
    return pl.DataFrame(columns).write_csv(**arguments)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("n", np.arange(1, N + 1)),
        ("n", SHUFFLED),
        ("n", np.arange(1001, 1001 + N)),
        ("n", np.delete(np.arange(1, N + 3), [5, 9])),
        ("", SHUFFLED * 17),
        ("PatientID", SHUFFLED * 17),
        ("subject_id", SHUFFLED // 2),
        ("Sample No.", SHUFFLED * 17),
        ("plot", [f"{7 * i:04}" for i in SHUFFLED]),
        ("plot", [f"p{i}" for i in SHUFFLED]),
    ],
)
def test_ids_are_never_features(read, name, values):
    table = read(csv({name: values, "x": X, "y": Y}))
    assert table.features == ["x", "y"]
    assert table.ids.to_list() == [str(value) for value in values]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("age", np.arange(20, 20 + N)),
        ("income", np.sort(SHUFFLED**2 * 13 + 900)),
        ("dose", np.arange(N) * 5),
        ("depth", np.arange(N) + 0.5),
        ("rank", np.arange(1, N + 1)),
        ("lipid", SHUFFLED * 17),
        ("NO", SHUFFLED * 17),
        ("index", X + 5),
    ],
)
def test_sorted_or_unique_measurements_stay(read, name, values):
    assert read(csv({name: values, "x": X})).features == [name, "x"]


def test_ids_come_out_as_typed(read):
    ids = ["007", "1E5", "MARCH1", "NA", "1.50", " x "]
    assert read(csv({"id": ids, "x": X[:6]})).ids.to_list() == ids


def test_a_name_is_preferred_to_a_running_number_or_a_date(read):
    dates = [f"{1980 + i}-01-01" for i in range(N)]
    table = read(csv({"date": dates, "n": range(N), "plot": [f"p{i}" for i in range(N)], "x": X}))
    assert table.id_column == "plot"
    assert table.set_aside == {"date": "text", "n": "a running number"}


@pytest.mark.parametrize("name", ["label", "Class", "species", "target", "class_id", "Group"])
def test_a_column_named_like_a_label_is_the_label(read, name):
    table = read(csv({name: CLASSES, "x": X, "y": Y}))
    assert (table.features, table.label_column) == (["x", "y"], name)


def test_other_label_like_columns_are_reported_and_can_be_asked_for(read):
    text = csv({"x": X, "target": Y, "class": CLASSES, "kind": CLASSES})
    table = read(text, label_column="kind")
    assert table.set_aside == {"target": "named like a label", "class": "named like a label"}
    assert read(text, columns=["x", "target"]).features == ["x", "target"]


def test_without_a_header_last_codes_are_a_label_but_counts_are_not(read):
    table = read(csv({"x": X, "y": Y, "z": CLASSES}, include_header=False))
    assert table.label_column == "column 3"
    counts = {"x": SHUFFLED % 5, "y": SHUFFLED % 4, "z": CLASSES}
    assert read(csv(counts, include_header=False)).values.shape == (N, 3)


def test_constant_and_empty_columns_are_named(read):
    table = read("a,b,c\n1,7,\n3,7,NA\n")
    assert (table.constant_features, table.set_aside) == (["b"], {"c": "empty"})


@pytest.mark.parametrize(
    ("arguments", "features"),
    [
        ({"columns": ["c,A"]}, ["c", "a"]),
        ({"columns": ["a:b"]}, ["a", "b"]),
        ({"columns": ["3:4"]}, ["b", "c"]),
        ({"exclude": ["a", "c"]}, ["b"]),
        ({"id_column": "a", "label_column": "c"}, ["b"]),
    ],
)
def test_choosing_columns(read, arguments, features):
    assert read(SMALL, **arguments).features == features


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"id_column": "nmae"}, "--id: there is no column 'nmae'; did you mean 'name'"),
        ({"label_column": "a,b"}, "--label takes one column"),
        ({"columns": ["note"]}, "no column of measurements is left"),
        ({"exclude": ["a:c"]}, "no column of measurements is left"),
        ({"label_column": "note", "transpose": True}, "cannot go with --transpose"),
    ],
)
def test_a_wrong_choice_is_named(read, arguments, message):
    with pytest.raises(TableError, match=message):
        read(SMALL, **arguments)


def test_excluding_a_column_settles_its_stray_word(read):
    assert read("a,b\n1,5\n3,oops\n2,6\n", exclude=["b"]).features == ["a"]


def test_transpose(read):
    table = read(SMALL, transpose=True)
    assert (table.features, table.ids.to_list()) == (["r1", "r2"], ["a", "b", "c"])
    assert_array_equal(table.values, [[1, 6], [2, 5], [3, 4]])


def test_fractions_under_id_are_ids_only_in_the_first_column(read):
    assert read(csv({"ID": X, "OD": Y})).features == ["OD"]
    assert read(csv({"OD": Y, "ID": X})).features == ["OD", "ID"]
