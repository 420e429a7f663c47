"""Profiles beside R's e1071, which Mfuzz runs on: python benchmarks/profiles.py"""

import shutil
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from datasets import parse_arguments
from timing import seconds

from fuzzyswarm import FuzzyCMeans, cluster, cluster_file
from fuzzyswarm.metrics import ari

warnings.simplefilter("ignore")

# It prints the seconds of the quickest of three fits, and their least objective.
CMEANS = """a <- commandArgs(TRUE); X <- as.matrix(read.csv(a[1], header = FALSE)); set.seed(0)
runs <- replicate(3, {
t <- system.time(fit <- e1071::cmeans(X, as.integer(a[2]), m = as.numeric(a[3])))
c(t[3], fit$withinerror * nrow(X))}); cat(apply(runs, 1, min))"""


def planted(folder):
    scores = []
    for file in sorted((folder / "omics" / "planted").iterdir()):
        truth, found = pl.read_csv(file)["label"].to_numpy(), cluster_file(file, profiles=True)
        scores.append(ari(truth[truth >= 0], found.labels[truth >= 0]))
    print(
        f"ARI on planted profiles, count chosen: {np.round(scores, 2)}, mean {np.mean(scores):.3f}"
    )


def cores(folder):
    for file in sorted((folder / "papers").glob("yeast*")):
        real = cluster_file(file, profiles=True)
        shuffled = np.random.default_rng(0).permuted(real.table.values, axis=1)
        runs = real.summary, cluster(shuffled, profiles=True).summary
        shares = (f"{sum(run['core_sizes']) / run['rows_clustered']:.1%}" for run in runs)
        print(file.name, real.model.n_clusters_, "clusters; in cores, real and shuffled:", *shares)


def speed(folder):
    if not shutil.which("Rscript"):
        raise SystemExit("This needs Rscript, with the package e1071.")
    counts = folder / "omics" / "GSE96870_counts_cerebellum.csv.gz"
    sheet = {"samples": folder / "omics" / "GSE96870_coldata_cerebellum.csv", "time": "time"}
    for options in (sheet, {}):
        result = cluster_file(counts, **options)
        X, count, m = result.rows, result.model.n_clusters_, result.model.m_
        model = FuzzyCMeans(count, m=m, random_state=0)
        ours = seconds(lambda: model.fit(X))
        with tempfile.TemporaryDirectory() as scratch:
            np.savetxt(file := Path(scratch, "rows.csv"), X, delimiter=",")
            command = ["Rscript", "-e", CMEANS, str(file), str(count), str(m)]
            theirs, objective = map(float, subprocess.check_output(command).split())
        print(f"{X.shape}, c = {count}: {ours:.3f} s, e1071 {theirs:.2f} s;", end=" ")
        print(f"J is {model.objective_ / objective:.4f} of its best")


if __name__ == "__main__":
    folder, sections = parse_arguments(__doc__, {f.__name__: f for f in (planted, cores, speed)})
    for section in sections:
        section(folder)
