"""SemiSupervisedFCM beside LabelSpreading, with a tenth of each class's labels.

Accuracy is on the unlabelled rows, with standardised columns.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
from datasets import DEFAULT_FOLDER
from sklearn.preprocessing import scale
from sklearn.semi_supervised import LabelSpreading

from fuzzyswarm import SemiSupervisedFCM


def with_a_tenth(y, rng):
    given = np.full(len(y), -1)
    for name in np.unique(y):
        rows = np.flatnonzero(y == name)
        given[rng.choice(rows, max(round(len(rows) / 10), 1), replace=False)] = name
    return given


def accuracies(X, y, seed, most_rows):
    """Return ours, and LabelSpreading's with its knn and rbf kernels."""
    rng = np.random.default_rng(seed)
    kept = rng.permutation(len(y))[:most_rows]
    X, y = scale(X[kept].astype(float)), np.unique(y[kept], return_inverse=True)[1]
    given = with_a_tenth(y, rng)
    found = [SemiSupervisedFCM().fit(X, given).labels_]
    found += [LabelSpreading(kernel).fit(X, given).transduction_ for kernel in ("knn", "rbf")]
    return [np.mean((labels == y)[given < 0]) for labels in found]


def show(name, scores):
    print(f"{name[:44]:<46}" + "".join(f"{score:8.3f}" for score in scores), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("section", choices=["clubench", "italy"])
    parser.add_argument("--data", type=Path, default=DEFAULT_FOLDER)
    parser.add_argument("--rows", type=int, default=2000, help="the most rows of a table")
    parser.add_argument("--seeds", type=int, default=1, help="draws of the labelled rows")
    parser.add_argument("--tables", default="*", help="a pattern for clubench's tables' names")
    options = parser.parse_args()
    if options.section == "italy":
        file = options.data / "curves" / "ItalyPowerDemand_TEST.ts"
        lines = file.read_text().partition("@data")[2].replace(":", ",").split()
        cells = np.loadtxt(lines, delimiter=",")
        tables = [("ItalyPowerDemand", {"X": cells[:, :-1], "y": cells[:, -1]})]
    else:
        files = sorted((options.data / "clubench").glob(f"{options.tables}.npz"))
        tables = ((file.stem, np.load(file)) for file in files)
    print(f"{'':<46}{'semi':>8}{'knn':>8}{'rbf':>8}")
    warnings.simplefilter("ignore")
    means = []
    for name, table in tables:
        runs = [accuracies(table["X"], table["y"], k, options.rows) for k in range(options.seeds)]
        means.append(np.mean(runs, axis=0))
        show(name, means[-1])
    show("mean", np.mean(means, axis=0))
    show("mean of each table's better kernel", [np.array(means)[:, 1:].max(axis=1).mean()])


if __name__ == "__main__":
    main()
