"""Reading a clean CSV beside polars' own read: python benchmarks/reading.py"""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from timing import seconds

from fuzzyswarm import read_table


def tables(rng):
    yield "1,000,000 x 16", pl.DataFrame(rng.normal(size=(1_000_000, 16)))
    yield "the same, 4 places", pl.DataFrame(rng.normal(size=(1_000_000, 16)).round(4))
    yield "10,000 x 1,000", pl.DataFrame(rng.normal(size=(10_000, 1000)))
    yield "the same, 4 places", pl.DataFrame(rng.normal(size=(10_000, 1000)).round(4))
    counts = pl.DataFrame(rng.poisson(300, (60_000, 40)))
    yield (
        "60,000 x 40 counts",
        counts.select(pl.format("g{}", pl.int_range(pl.len())).alias("gene"), pl.all()),
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "table.csv")
        for name, frame in tables(np.random.default_rng(0)):
            frame.write_csv(file)
            ours, peer = seconds(lambda: read_table(file)), seconds(lambda: pl.read_csv(file))
            print(f"{name:20} {ours:.3f} s, polars {peer:.3f} s: {ours / peer:.1f} times")
