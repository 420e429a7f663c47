"""Send Ctrl-C or SIGTERM to the command at random moments of a run with an empty compile cache.

Each run must exit with status 130 and leave the earlier results, or finish with new ones.
"""

import argparse
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

from fuzzyswarm.tables.folder import ResultFolder

GOOD = {"exited 130", "finished first", "ended by the signal while Python started"}


def start(folder, n_clusters):
    shutil.rmtree(folder / "cache", ignore_errors=True)
    arguments = "cluster", "table.csv", "-c", str(n_clusters), "-o", "out", "--quiet"
    return subprocess.Popen(
        [sys.executable, "-m", "fuzzyswarm", *arguments],
        cwd=folder,
        env=os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")},
        stderr=subprocess.PIPE,
        text=True,
        # A shell starts a background job with Ctrl-C ignored, and its children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


def interrupt(folder, moment, number):
    """Return what became of one run, and the seconds from the signal to its end."""
    out = folder / "out"
    shutil.rmtree(out)
    earlier = contents(shutil.copytree(folder / "earlier", out))
    run = start(folder, 3)
    time.sleep(moment)
    run.send_signal(number)
    sent = time.perf_counter()
    try:
        errors = run.communicate(timeout=60)[1]
    except subprocess.TimeoutExpired:
        run.kill()
        return "hung", 60
    taken, status, found = time.perf_counter() - sent, run.returncode, contents(out)
    if found != earlier:
        is_whole = sorted(ResultFolder(out).earlier_files()) == sorted(found) == sorted(earlier)
        # A run that has lost the signal also ends with new results, but writes them later.
        age = time.time() - (out / "summary.json").stat().st_mtime if is_whole else 0
        was_first = is_whole and age > taken - 0.1
        return "finished first" if was_first else f"changed the results, status {status}", taken
    if status == 130 and errors in ("", "Error: interrupted\n"):
        return "exited 130", taken
    if status == -number and not (folder / "cache").exists():
        return "ended by the signal while Python started", taken
    return f"status {status}: {errors[-300:]!r}", taken


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--early", type=float, default=0, help="the share of runs to stop in their first fifth"
    )
    options = parser.parse_args()
    rng, outcomes, delays = np.random.default_rng(options.seed), Counter(), []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        X = rng.normal(size=(150, 4)) + 8 * rng.integers(3, size=(150, 1))
        np.savetxt(folder / "table.csv", X, delimiter=",", header="a,b,c,d", comments="")
        begun = time.perf_counter()
        start(folder, 2).communicate()
        length = time.perf_counter() - begun
        shutil.copytree(folder / "out", folder / "earlier")
        print(f"A cold run takes {length:.1f} s", flush=True)
        for run in range(options.runs):
            moment = rng.uniform(0, length / 5 if rng.random() < options.early else length)
            number = (signal.SIGINT, signal.SIGTERM)[run % 2]
            outcome, delay = interrupt(folder, moment, number)
            print(f"{number.name:8}at {moment:5.2f} s: {outcome} after {delay:.2f} s", flush=True)
            outcomes[outcome] += 1
            delays.append(delay)
    for outcome, count in outcomes.most_common():
        print(f"{count:4} {outcome}")
    print(f"From signal to exit: median {np.median(delays):.2f} s, at most {max(delays):.2f} s")
    return not outcomes.keys() <= GOOD


if __name__ == "__main__":
    sys.exit(main())
