import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from polars.testing import assert_frame_equal
from references import blobs, with_holes
from test_cluster_command import contents, in_empty_folder, run, summary  # noqa: F401
from typer.testing import CliRunner

from fuzzyswarm import FuzzyCMeans, cluster_file, load_model, predict_file, save_model
from fuzzyswarm.cli import app
from fuzzyswarm.methods import METHODS

FIXTURES = Path(__file__).parents[1] / "models"
X = with_holes(blobs(120, 4, 3)[0] + 30, 0.03)


def predict(arguments, status=0):
    result = CliRunner().invoke(app, ["predict", *arguments.split()], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


@pytest.fixture
def frame():
    frame = pl.DataFrame(X, ["10", "b,c", "2", "d:e"], orient="row").fill_nan(None)
    frame.insert_column(0, pl.Series("gene", [f"g{i}" for i in range(len(X))]))
    frame.write_csv("train.csv")
    return frame


@pytest.mark.parametrize(
    "flags",
    [
        *(f"--method {name}" for name in METHODS if name != "semi"),
        "--profiles --log2",
        "--scale minmax",
    ],
)
def test_predict_repeats_the_memberships_with_columns_shuffled(frame, flags):
    run(f"train.csv -c 3 -o fit {flags}")
    frame.select("2", "d:e", "gene", "10", "b,c", other=7).write_csv("shuffled.csv")
    for name in ("train", "shuffled"):
        predict(f"fit/model.json {name}.csv")
        found, expected = (
            pl.read_csv(f"{f}/memberships.csv") for f in (f"{name}_predicted", "fit")
        )
        assert_frame_equal(found.drop("outlier"), expected)


def test_one_new_row_with_an_empty_cell(frame):
    run("train.csv -c 3 -o fit")
    Path("new.csv").write_text('10,"b,c",2,d:e\n30,31,,29\n')
    found = predict_file("fit/model.json", "new.csv").memberships.select("^u\\d$")
    expected = load_model("fit/model.json").predict_proba([[30, 31, np.nan, 29]])
    assert_allclose(found, expected)


def test_a_missing_column_is_named_and_never_taken_by_number(frame):
    run("train.csv -c 3 -o fit")
    frame.rename({"2": "two"}).write_csv("new.csv")
    assert "new.csv: the model needs the column '2'" in predict("fit/model.json new.csv", 1)


def test_a_transposed_model_matches_rows_by_id(frame):
    run("train.csv -c 2 -o fit --transpose")
    frame.reverse().write_csv("new.csv")
    assert_frame_equal(
        predict_file("fit/model.json", "new.csv").memberships.drop("outlier"),
        pl.read_csv("fit/memberships.csv", schema_overrides={"id": pl.String}),
        check_dtypes=False,
    )


def test_predict_does_not_replace_its_own_model(frame):
    run("train.csv -c 3 -o fit")
    before = contents("fit")
    assert "is an input" in predict("fit/model.json train.csv -o fit", 1)
    assert contents("fit") == before


def test_a_commands_model_takes_rows_in_the_files_units(frame):
    result = cluster_file("train.csv", "fit", n_clusters=3)
    model = load_model("fit/model.json")
    assert_array_equal(model.predict(frame[:, ::-1]), result.labels)
    assert model.predict([[np.nan] * 4, X[0]]).tolist() == [-1, result.labels[0]]


@pytest.mark.parametrize("method", METHODS)
def test_an_estimator_comes_back(method):
    rows = pd.DataFrame(X, columns=list("abcd"))
    model = METHODS[method].build(n_clusters=(2, 4), random_state=0).fit(rows)
    save_model(model, "saved.json")
    loaded = load_model("saved.json")
    assert loaded.get_params() == model.get_params()
    assert_array_equal(loaded.predict_proba(rows), model.predict_proba(rows))
    rows[list("dcba")].to_csv("rows.csv", index=False)
    assert_array_equal(predict_file("saved.json", "rows.csv").labels, model.labels_)


@pytest.mark.parametrize(
    "file", sorted(FIXTURES.glob("*/*.json")), ids=lambda file: f"{file.parent.name}-{file.stem}"
)
def test_a_stored_model_predicts_as_it_did(file):
    rows = FIXTURES / ("rows.csv" if file.parent.name == "version-1" else "mixed_rows.csv")
    found = predict_file(file, rows).memberships
    expected = pl.read_csv(file.with_suffix(".csv"), schema=found.schema)
    assert_frame_equal(found, expected)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda model: model.update(format_version=3), "newer.*upgrade"),
        (lambda model: model.update(format="other"), "not a fuzzyswarm model"),
        (lambda model: model.update(estimator="os.system"), "damaged.*no estimator"),
        (lambda model: model.pop("fitted"), "damaged: it lacks 'fitted'"),
        (lambda model: model["fitted"].update(m=1), "damaged.*m must be"),
        (lambda model: model["fitted"].update(q=None), "damaged"),
        (lambda model: model["fitted"].update(center_weights=[1]), "damaged"),
        (lambda model: model["fitted"].update(cluster_centers=[]), "damaged"),
        (lambda model: model["fitted"]["cluster_centers"][0].pop(), "damaged"),
        (lambda model: model["fitted"].update(center_weights=[10**400, 1]), "damaged"),
        (lambda model: model["fitted"].update(q=10**400), "damaged"),
        (lambda model: model["fitted"].update(cluster_sizes=[np.inf, 1]), "damaged.*not finite"),
        (lambda model: model["table"]["scaling"].update(offset=[10**400, 0, 0]), "damaged"),
        (lambda model: model["table"]["features"].pop(), "damaged"),
        (lambda model: model["table"]["scaling"].update(spread=[1, 0, 1]), "damaged"),
        (lambda model: model["table"]["scaling"].update(offset=None), "damaged"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(spoil, message):
    model = json.loads((FIXTURES / "version-1" / "cwafcm.json").read_text())
    spoil(model)
    Path("model.json").write_text(json.dumps(model))
    with pytest.raises(ValueError, match=rf"model\.json: .*{message}"):
        load_model("model.json")


def test_a_whole_number_beyond_64_bits_counts_as_a_float():
    model, found = json.loads((FIXTURES / "version-1" / "fcm.json").read_text()), []
    for spread in (2**70, 2.0**70):
        model["table"]["scaling"]["spread"][0] = spread
        Path("model.json").write_text(json.dumps(model))
        found.append(load_model("model.json").predict_proba([[170, 60, 30]]))
    assert_array_equal(*found)


def test_a_cut_or_foreign_file_is_refused():
    save_model(FuzzyCMeans(2).fit(X), "cut.json")
    Path("cut.json").write_text(Path("cut.json").read_text()[:-40])
    assert "damaged" in predict("cut.json six.csv", 1)
    assert "not a fuzzyswarm model" in predict("six.csv cut.json", 1)
    assert "cannot read" in predict("absent.json six.csv", 1)


def test_the_reports_command_repeats_the_run(frame):
    frame.write_csv("my table; v2.csv")
    settings = {"n_clusters": (2, 4), "exclude": ["d:e"], "header": True, "random_state": 3}
    parameters = {"q_range": (3, 9), "balance": True}
    result = cluster_file(
        "my table; v2.csv", "a", method="cwafcm", parameters=parameters, **settings
    )
    CliRunner().invoke(app, [*shlex.split(result.command)[1:], "--out", "b"])
    assert contents("a") == contents("b")
