import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from typer.testing import CliRunner

from fuzzyswarm import load_model
from fuzzyswarm.cli import app

TRUTH = np.tile(np.repeat([0, 1, 2], [30, 20, 10]), (40, 1))
GREY = (50 + 70 * TRUTH + np.random.default_rng(0).integers(-9, 10, TRUTH.shape)).astype(np.uint8)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(GREY).save("cells.png")


def run(arguments, status=0):
    result = CliRunner().invoke(app, ["segment", *arguments.split()], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def pixels(path):
    with Image.open(path) as image:
        return np.asarray(image)


def contents(folder):
    return {file.name: file.read_bytes() for file in Path(folder).iterdir()}


def test_the_files_agree_and_a_second_run_repeats_them():
    assert "60 x 40 pixels; grey" in run("cells.png")
    assert_array_equal(pixels("cells_segments/labels.png"), TRUTH)
    files = contents("cells_segments")
    summary = json.loads(files["summary.json"])
    assert summary["sizes"] == [1200, 800, 400]
    assert_allclose(summary["centers"], [[50], [120], [190]], atol=1)
    closeness = (GREY[..., None] - np.ravel(summary["centers"])) ** -2
    for cluster in range(3):
        expected = 255 * closeness[..., cluster] / closeness.sum(axis=-1)
        assert_allclose(pixels(f"cells_segments/membership_{cluster}.png"), expected, atol=0.501)
    assert load_model("cells_segments/model.json").predict([[185], [55]]).tolist() == [2, 0]
    run("cells.png")
    assert contents("cells_segments") == files


def test_masked_transparent_and_noise_pixels_are_255():
    image, alpha, mask = GREY.copy(), np.full_like(GREY, 255), np.ones_like(GREY)
    alpha[0], mask[1], image[2, 0] = 0, 0, 255
    Image.fromarray(np.dstack([image, alpha])).save("cells.png")
    Image.fromarray(mask).save("mask.png")
    run("cells.png --mask mask.png --method noise -c 3 -o out")
    expected = TRUTH.copy()
    expected[:2] = expected[2, 0] = 255
    assert_array_equal(pixels("out/labels.png"), expected)
    summary = json.loads(Path("out/summary.json").read_text("utf-8"))
    assert (summary["masked_pixels"], summary["noise_pixels"]) == (120, 1)


def test_many_clusters_take_sixteen_bits():
    levels = np.arange(257, dtype=np.uint16)[None]
    Image.fromarray(200 * levels).save("ramp.png")
    run("ramp.png --mask ramp.png -c 256 --m 2 --set init=k-means++ -o out")
    assert sorted(pixels("out/labels.png")[0]) == [*range(256), 65535]


def test_a_volume_gives_tiffs():
    tifffile.imwrite("stack.tif", np.stack([GREY] * 3), photometric="minisblack")
    run("stack.tif --smooth -o out")
    assert_array_equal(tifffile.imread("out/labels.tif"), [TRUTH] * 3)
    assert "the middle plane across each axis" in Path("out/report.html").read_text("utf-8")


def test_nothing_of_the_users_is_lost():
    run("cells.png -o out")
    Path("out/notes.txt").write_text("mine")
    run("cells.png -c 2 -o out")
    assert {"notes.txt", "membership_2.png"} & set(contents("out")) == {"notes.txt"}
    Path("out/membership_2.png").write_text("mine")
    before = contents("out")
    assert "membership_2.png was not written" in run("cells.png -c 3 -o out", 1)
    assert "is an input" in run("cells.png --mask out/labels.png -o out", 1)
    assert contents("out") == before


def test_a_mask_of_another_size_is_named():
    Image.new("L", (5, 4)).save("mask.png")
    assert "the mask is 5 x 4 pixels, but the image is 60" in run("cells.png --mask mask.png", 1)


def test_a_name_stays_text_in_the_page():
    Path("cells.png").rename("a&b.png")
    run("a&b.png -o out")
    assert "3 clusters in a&amp;b.png" in Path("out/report.html").read_text("utf-8")
