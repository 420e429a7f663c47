import numpy as np
import pytest
import skfuzzy
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from fuzzyswarm import FuzzyCMeans, segment
from fuzzyswarm.images.smoothing import noise_level, smoothed
from fuzzyswarm.methods import METHODS
from fuzzyswarm.metrics import accuracy

Y, X = np.mgrid[:120, :150]
TRUTH = (np.hypot(Y - 60, X - 70) < 50).astype(int) + (abs(Y - 55) + abs(X - 75) < 30)
COLORS = np.array([[40, 90, 170], [200, 160, 60], [70, 150, 80]])


def noisy(clean, deviation, seed=0):
    return clean + np.random.default_rng(seed).normal(0, deviation, clean.shape)


def right(truth, labels):
    return accuracy(truth.ravel(), labels.ravel())


@pytest.mark.parametrize("levels", [np.array([[60], [120], [180]]), COLORS])
def test_distinct_values_give_scikit_fuzzys_result_on_all_pixels(levels):
    image = noisy(levels[TRUTH], 9).astype(np.uint8).repeat(8, axis=0).repeat(2, axis=1)
    found = segment(image, 3, m=2, tol=1e-9, random_state=0)
    assert len(found.model.labels_) <= TRUTH.size
    rows = image.reshape(-1, levels.shape[1]).astype(float)
    centers, shares, *_ = skfuzzy.cmeans(rows.T, 3, 2, error=1e-7, maxiter=200, seed=0)
    order = np.argsort(-np.bincount(shares.argmax(axis=0)))
    assert_allclose(found.centers, centers[order], atol=1e-3)
    assert_allclose(found.memberships().reshape(-1, 3), shares[order].T, atol=1e-4)
    assert_array_equal(found.labels.ravel(), shares[order].argmax(axis=0))
    assert_array_equal(found.sizes, np.bincount(found.labels.ravel()))


@pytest.mark.parametrize(
    ("dtype", "low", "gap"),
    [
        ("i1", -120, 120),
        (">u2", 300, 1),
        ("i2", -30000, 30000),
        ("u4", 4 * 10**9, 1),
        ("i8", 0, 10**12),
        ("u8", 5, 1),
        ("f2", 0, 0.25),
        ("f4", -1, 0.5),
    ],
)
def test_every_type_keeps_its_levels(dtype, low, gap):
    found = segment((low + gap * TRUTH).astype(dtype), random_state=0)
    assert_array_equal(found.labels, TRUTH)
    assert_allclose(found.centers[:, 0], low + gap * np.arange(3), rtol=0, atol=1e-3 * gap)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_finds_three_levels(method):
    image = noisy(60.0 + 60 * TRUTH, 6).astype(np.uint8)
    found = segment(image, 3, method=method, random_state=0)
    assert right(TRUTH, found.labels) > (0.9 if method == "noise" else 0.99)
    assert found.membership(2)[TRUTH == 2].mean() > 0.7


@pytest.mark.parametrize("seed", range(3))
def test_smoothing_beats_noise_of_half_the_gap(seed):
    image = noisy(TRUTH, 0.5, seed)
    assert right(TRUTH, segment(image, 3, random_state=0).labels) < 0.8
    assert right(TRUTH, segment(image, smooth=True, random_state=0).labels) > 0.98


def test_smoothing_colour_volumes_and_specks():
    volume = np.stack([np.roll(TRUTH, page, axis=1) for page in range(6)])
    specks = np.random.default_rng(0).choice(3, TRUTH.shape, p=[0.96, 0.02, 0.02])
    for truth, image in [
        (TRUTH, noisy(COLORS[TRUTH], 55)),
        (volume, noisy(volume, 0.5)),
        (TRUTH, np.choose(specks, [TRUTH, 0, 2])),
    ]:
        assert right(truth, segment(image, 3, smooth=True, random_state=0).labels) > 0.985


@pytest.mark.parametrize("deviation", [0, 0.1])
def test_smoothing_keeps_lines_one_pixel_wide(deviation):
    lines = ((Y % 20 == 5) | (X == Y) | (X == 140)).astype(int)
    found = segment(noisy(lines, deviation), 2, smooth=True, random_state=0)
    assert_array_equal(found.labels, lines)


def test_a_blank_background_does_not_hide_the_noise():
    image = np.zeros((200, 400))
    image[:, :128] = noisy(image[:, :128], 7)
    assert noise_level(image) == pytest.approx(7, rel=0.05)


def test_smoothing_moves_a_plateau_as_theory_says():
    # Total variation lowers a stripe by its weight times its edges, over its width.
    stripe = np.tile(20.0 * (abs(np.arange(60) - 30) < 2), (400, 1))
    values, (noise,) = smoothed(noisy(stripe, 1)[..., None], None, None)
    assert values[:, 29:32].mean() == pytest.approx(20 - 0.75 * noise * 2 / 3, abs=0.1)


@pytest.mark.parametrize("smooth", [False, True])
def test_masked_pixels_have_no_effect(smooth):
    image, kept = noisy(TRUTH, 0.2), (X + Y) % 50 > 4
    found = segment(image, 3, mask=kept, smooth=smooth, random_state=0)
    assert_array_equal(found.labels == -1, ~kept)
    assert_allclose(found.memberships().sum(axis=-1), kept, atol=1e-6)
    wild = np.where(kept, image, 1e9)
    for other, mask in [
        (wild, kept),
        (np.where(kept, image, np.nan), None),
        (np.ma.array(wild, mask=~kept), None),
    ]:
        again = segment(other, 3, mask=mask, smooth=smooth, random_state=0)
        assert_array_equal(again.centers, found.centers)
        assert_array_equal(again.labels, found.labels)


def test_channel_axis():
    image = COLORS[TRUTH]
    assert_array_equal(segment(image, 3).labels, TRUTH)
    assert_array_equal(segment(image.transpose(2, 0, 1), 3, channel_axis=0).labels, TRUTH)
    assert segment(image, 3, channel_axis=None).labels.shape == image.shape
    assert_array_equal(segment([image, image], 3, mask=X > 0).labels[1, :, 1:], TRUTH[:, 1:])


def test_a_palette_image_gives_its_colours_and_an_estimator_is_cloned():
    image, model = Image.fromarray(TRUTH.astype(np.uint8)), FuzzyCMeans(3)
    image.putpalette(COLORS.astype(np.uint8).tobytes())
    assert_allclose(segment(image, method=model).centers, COLORS, atol=1e-3)
    assert not hasattr(model, "labels_")


@pytest.mark.filterwarnings("ignore:No cluster structure")
@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (9, 9)])
def test_a_blank_image_is_one_cluster(shape):
    assert segment(np.full(shape, 7.0), smooth=True).centers.tolist() == [[7]]


@pytest.mark.parametrize(
    ("image", "arguments", "message"),
    [
        ([1, 2, 3], {}, "2 or 3 axes"),
        ("cells.png", {}, "segment_file"),
        (TRUTH, {"mask": TRUTH.T}, r"mask has the shape \(150, 120\)"),
        (TRUTH, {"mask": TRUTH < 0}, "no pixel is left"),
        (TRUTH, {"n_clusters": 4}, "too few distinct values"),
        (TRUTH, {"method": "jdfcm"}, "a pixel has the value 0"),
        (TRUTH, {"method": "kmeans"}, "no method"),
        (TRUTH, {"channel_axis": 2}, "channel_axis"),
    ],
)
def test_refusals(image, arguments, message):
    with pytest.raises(ValueError, match=message):
        segment(image, **arguments)
