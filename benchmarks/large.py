"""Large inputs. Run `python benchmarks/large.py parquet|passes|csv` on an idle machine.

parquet  4 GB of Parquet through the command: peak memory, time, and the planted clusters found
passes   a pass on two Dask workers against one in memory, a default fit's passes, and dask-ml
csv      a CSV of a million x 16 from file to results, and a tenth of it

Files go in a temporary folder under --folder, and are deleted. `parquet` needs 14 GB there.
Peak memory is the command's largest resident set, as Linux reports it.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

# A small parent, since a child's peak starts at the size of the process that forked it.
MEASURE = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def planted_centers(count, columns):
    return np.random.default_rng(0).uniform(-10, 10, (count, columns))


def planted_rows(centers, rows, seed, shares=None):
    rng = np.random.default_rng(seed)
    labels = rng.choice(len(centers), rows, p=shares)
    return centers[labels] + rng.standard_normal((rows, centers.shape[1])), labels


def planted_frame(*arguments):
    X, labels = planted_rows(*arguments)
    return pl.from_numpy(X, [f"x{j}" for j in range(X.shape[1])]).with_columns(label=labels)


def command(source, out, *flags):
    """Cluster a file, and return the seconds, the peak MB and the summary."""
    words = [sys.executable, "-m", "fuzzyswarm", "cluster", source, "-q", "-o", out, *flags]
    start = time.perf_counter()
    peak = subprocess.check_output([sys.executable, "-c", MEASURE, *words])
    seconds = time.perf_counter() - start
    return seconds, int(peak) * 1024 / 1e6, json.loads((out / "summary.json").read_text())


def parquet(folder, size):
    centers, shares = planted_centers(20, 16), [0.001, *[0.999 / 19] * 19]
    (source := folder / "parts").mkdir()
    for part in range(32):
        frame = planted_frame(centers, int(1_000_000 * size), part + 1, shares)
        frame.write_parquet(source / f"{part}.parquet", compression="uncompressed")
    gigabytes = sum(file.stat().st_size for file in source.iterdir()) / 1e9
    command(source / "0.parquet", folder / "warm", "--stream", "--format", "parquet")  # compiles
    seconds, peak, summary = command(source, folder / "out", "--format", "parquet")
    fitted = pl.read_csv(folder / "out" / "centers.csv").drop("cluster").to_numpy()
    # Found means a centre within one deviation; the planted ones are 20 or so apart.
    found = np.linalg.norm(centers[:, None] - fitted, axis=2).min(axis=1) < 1
    print(f"{gigabytes:.2f} GB of Parquet, {summary['rows']:,} rows x 16, default settings")
    print(f"  {seconds:.1f} s, peak {peak:.0f} MB (target: under 1,000)")
    print(f"  chose {len(fitted)} clusters and found {found.sum()} of 20; the rare one: {found[0]}")
    print(f"  ARI {summary['scores']['ari']:.5f}, smallest cluster {min(summary['sizes']):,} rows")


def csv(folder, size):
    for rows in (int(100_000 * size), int(1_000_000 * size)):
        file = folder / "table.csv"
        frame = planted_frame(planted_centers(10, 16), rows, 1).drop("label")
        frame.write_csv(file, float_precision=6)
        print(f"{rows:,} x 16, {file.stat().st_size / 1e6:.0f} MB of CSV, c = 10 (target: 15 s)")
        for flags in ([], ["--stream"], ["--no-stream"]):
            runs = [command(file, folder / "out", "-c", "10", *flags)[:2] for _ in range(2)]
            seconds, peak = min(runs)
            print(f"  {''.join(flags) or 'default':<12}{seconds:.1f} s, peak {peak:.0f} MB")


def passes(folder, size):
    import dask
    import dask.array as da
    from distributed import Client, LocalCluster, wait
    from timing import seconds_per_update, start_for

    from fuzzyswarm import FuzzyCMeans
    from fuzzyswarm.engine.dask_backend import DaskBackend

    centers, rows = planted_centers(10, 8), int(20_000_000 * size)
    X = planted_rows(centers, rows, 1)[0]
    textbook = {"m": 2, "init": start_for(X, 10), "tol": 0, "accelerate": False, "n_jobs": 2}

    def one_pass(data):
        return seconds_per_update(
            lambda n: FuzzyCMeans(10, max_iter=n, **textbook).fit(data).n_iter_, 2, 12
        )

    def timed_fit(model, data):
        start = time.perf_counter()
        fitted = model.fit(data).cluster_centers_
        found = np.linalg.norm(centers[:, None] - fitted, axis=2).min(axis=1) < 1
        return f"{time.perf_counter() - start:.1f} s, found {found.sum()} of 10"

    in_memory = one_pass(X)
    print(f"{rows:,} x 8, c = 10\n  a pass in memory, two threads: {in_memory:.3f} s")
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with (
        dask.config.set(temporary_directory=str(folder)),
        LocalCluster(n_workers=2, scheduler_kwargs={"dashboard": False}, **settings) as cluster,
        Client(cluster) as client,
    ):
        for count in (160, 20, 10):
            parts, workers = np.array_split(X, count), list(client.nthreads())
            sent = [client.scatter(part, workers[i % 2]) for i, part in enumerate(parts)]
            pairs = zip(sent, parts, strict=True)
            data = da.concatenate([da.from_delayed(f, p.shape, p.dtype) for f, p in pairs])
            wait(data := data.persist())
            on_workers = one_pass(data)
            print(
                f"  on two workers, chunks of {parts[0].nbytes / 1e6:.0f} MB: {on_workers:.3f} s,"
                f" {on_workers / in_memory:.2f} times that (target: 1.5)"
            )

        FuzzyCMeans(random_state=0).fit(data[:50_000])  # compiles
        made = []
        for name in ("reduce", "take"):
            plain = getattr(DaskBackend, name)
            setattr(DaskBackend, name, lambda *given, f=plain: made.append(1) or f(*given))
        for count in ("auto", 10):
            made.clear()
            outcome = timed_fit(FuzzyCMeans(count, random_state=0), data)
            print(f"  default fit, count {count}: {len(made)} passes (target: 15), {outcome}")

        try:
            from dask_ml.cluster import KMeans
        except ImportError as error:
            print(f"  dask-ml is left out: {error}")
            return
        poor = 0.01 * start_for(X, 10) + X.mean(axis=0)
        update = seconds_per_update(
            lambda n: KMeans(10, init=poor, max_iter=n, tol=0).fit(data).n_iter_, 1, 4
        )
        print(f"  dask-ml's KMeans: {update:.3f} s a pass")
        print(f"  its default fit: {timed_fit(KMeans(10, random_state=0), data)}")


if __name__ == "__main__":
    sections = {section.__name__: section for section in (parquet, passes, csv)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("section", choices=sections)
    parser.add_argument("--folder", default=".", help="where the files go")
    parser.add_argument("--size", type=float, default=1, help="a factor on the number of rows")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="large-", dir=given.folder) as scratch:
        sections[given.section](Path(scratch).absolute(), given.size)
