"""The public tables that the benchmarks read. docs/benchmarks.md says where each comes from."""

import argparse
from pathlib import Path

import numpy as np
import polars as pl

DEFAULT_FOLDER = Path(__file__).resolve().parents[2] / "shared" / "data"

OPTIMUM_SETS = [
    *("s1", "s2", "s3", "s4", "a1", "a2", "a3"),
    *("unbalance", "d31", "r15", "dim032", "dim128"),
]
SYNTHETIC_SETS = [
    *OPTIMUM_SETS,
    *("aggregation", "hepta", "tetra", "engytime", "twodiamonds", "wingnut"),
]
REAL_TABLES = [
    *("iris", "sonar", "glass", "vertebral_2c", "vertebral_3c", "wine", "breast_tissue"),
    *("dermatology", "seeds", "wdbc", "segment", "banknote", "pendigits", "digits"),
    *("mice_protein", "dry_bean"),
]


def parse_arguments(description, sections):
    """Return the data folder and the chosen sections, which are all of them by default."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("sections", nargs="*", help=f"any of: {', '.join(sections)}")
    parser.add_argument("--data", type=Path, default=DEFAULT_FOLDER, help="the public tables")
    arguments = parser.parse_args()
    for unknown in set(arguments.sections) - set(sections):
        parser.error(f"there is no section {unknown}")
    return arguments.data, [sections[name] for name in arguments.sections or sections]


def load(folder, name, standardise=False):
    """Return a table's rows, and its labels as numbers or None."""
    # The tables under mixed/ hold categories, and some share a name with a numeric one.
    path = next((p for p in folder.rglob(f"{name}.csv*") if p.parent.name != "mixed"), None)
    if path is None:
        raise SystemExit(f"{name}.csv is not under {folder}. Name the folder with --data.")
    table = pl.read_csv(path, infer_schema_length=None)
    X = table.drop("label", "gene", strict=False).cast(pl.Float64).to_numpy(order="c")
    if standardise:
        X = (X - np.nanmean(X, axis=0)) / np.where(
            np.nanstd(X, axis=0) > 0, np.nanstd(X, axis=0), 1
        )
    if "label" not in table.columns:
        return X, None
    return X, np.unique(table["label"].to_numpy(), return_inverse=True)[1]


def blobs(rows, columns, clusters, seed=0, spread=4.0):
    """Return round clusters of unit deviation, and their labels."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(clusters, size=rows)
    X = rng.standard_normal((rows, columns))
    X += (spread * rng.standard_normal((clusters, columns)))[labels]
    return X, labels


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(values))))
