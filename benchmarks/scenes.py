"""A large satellite scene and a 1 mm brain through the command. It needs 4 GB of temporary disk."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import nibabel
import numpy as np
import rasterio
from scipy.ndimage import zoom

SIDE, STRIP, BANDS, CLASSES = 10_000, 200, 6, 4
GRID = {"crs": "EPSG:32631", "transform": rasterio.Affine(10, 0, 6e5, 0, -10, 5e6)}
WINDOWS = [((top, top + STRIP), (0, SIDE)) for top in range(0, SIDE, STRIP)]
BRAIN = Path(__file__).parents[2] / "shared/data/images/MNI152_T1_2mm_Brain.nii.gz"


def create(path, bands, dtype):
    return rasterio.open(path, "w", "GTiff", SIDE, SIDE, bands, dtype=dtype, **GRID)


def command(*arguments):
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "fuzzyswarm", "segment", *arguments, "--quiet"]
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return f"{time.perf_counter() - start:.1f} s, {usage.ru_maxrss / 1024:.0f} MB"


def scene():
    rng = np.random.default_rng(0)
    levels = rng.integers(1000, 9000, (BANDS, CLASSES), np.uint16)
    noise = rng.integers(0, 900, (BANDS, STRIP, SIDE), np.uint16)
    with rasterio.Env(GDAL_CACHEMAX=128):
        with create("scene.tif", BANDS, "uint16") as file:
            for window in WINDOWS:
                classes = rng.integers(CLASSES, size=SIDE // 100).repeat(100)
                file.write(noise + levels[:, None, classes], window=window)
        start, floats = time.perf_counter(), noise[:CLASSES].astype(np.float32)
        with (
            rasterio.open("scene.tif") as file,
            create("labels.tif", 1, "uint8") as labels,
            create("maps.tif", CLASSES, "float32") as maps,
        ):
            for window in WINDOWS:
                labels.write(file.read(window=window)[:1].astype(np.uint8), window=window)
                maps.write(floats, window=window)
    print(f"reading the scene and writing results: {time.perf_counter() - start:.1f} s")
    Path("maps.tif").unlink()
    print("the scene:", command("scene.tif", "--clusters", str(CLASSES)))


def brain():
    values = zoom(nibabel.load(BRAIN).get_fdata(), 2, order=1).astype(np.int16)
    nibabel.Nifti1Image(values, np.eye(4)).to_filename("brain.nii.gz")
    print("a 1 mm brain with --bias:", command("brain.nii.gz", "--clusters", "3", "--bias"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in sys.argv[1:] or ["brain", "scene"]:
            {"brain": brain, "scene": scene}[name]()
