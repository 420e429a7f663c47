"""Choosing the number of clusters."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fuzzyswarm.engine.layout import Array
from fuzzyswarm.metrics.crisp import calinski_harabasz_of, davies_bouldin_of, group
from fuzzyswarm.progress import Progress
from fuzzyswarm.search.sample import Sample, fcm
from fuzzyswarm.search.sketch import sketch_of
from fuzzyswarm.search.swaps import Census, swap_search

_MOST_AUTOMATIC = 60
_RIVAL_MARGIN = 0.1
_MOST_RIVALS = 3
_LOOK_AROUND = 2
_NOISE_MARGIN = 0.04
_NOISE_ROWS = 4096
_LEAST_NOISE_ROWS = 50


class Indices(NamedTuple):
    """How good one count's partition is."""

    silhouette: float
    calinski_harabasz: float
    davies_bouldin: float


class Choice(NamedTuple):
    """Each count's centres and scores."""

    found: dict[int, Array]
    selection: dict[str, Array]

    @property
    def centers(self) -> Array:
        """The best count's."""
        return self.found[self.selection["n_clusters"][np.argmax(self.selection["score"])]]


def automatic_range(rows: int) -> tuple[int, int]:
    return 2, max(min(math.isqrt(rows), _MOST_AUTOMATIC), 2)


def without_least_missed(centers: Array, census: Census) -> Array:
    return np.delete(centers, np.argmin(census.missed), axis=0)


def mean_silhouette(sample: Sample, centers: Array) -> float:
    return sample.score(fcm(sample.shape[1]), centers).silhouette


def _for_search(m: float) -> float:
    """Return a crisper m. Surplus centres pile up at m itself, hiding the larger counts."""
    return 1 + (m - 1) / 2


def scaled(values: Array) -> Array:
    """Scale to 0..1. An infinite index, of clusters with no spread, leaves the others at 0."""
    if np.isinf(values).any():
        return np.isinf(values).astype(float)
    values = np.nan_to_num(values)
    return (values - values.min()) / (np.ptp(values) or 1)


def scaled_falling(index: Array) -> Array:
    """Score an index that is better when lower. A count for which it has no value scores 0."""
    known = np.isfinite(index)
    score = np.zeros(len(index))
    if known.any():
        score[known] = 1 - scaled(index[known])
    return score


def indices_of(sample: Sample, centers: Array, labels: Array) -> Indices:
    groups = group(sample.X, labels, len(centers), sample.weights)
    if len(groups.sizes) < len(centers):  # with an empty cluster, this is not that count
        return Indices(0.0, math.nan, math.nan)
    crisp = calinski_harabasz_of(groups), davies_bouldin_of(groups)
    return Indices(mean_silhouette(sample, centers), *crisp)


def tabulate(indices: dict[int, Indices]) -> dict[str, Array]:
    counts = sorted(indices)
    columns = np.array([indices[count] for count in counts]).T
    return {"n_clusters": np.array(counts), **dict(zip(Indices._fields, columns, strict=True))}


def choose_count(
    sample: Sample, m: float, low: int, high: int, rng: np.random.Generator, progress: Progress
) -> Choice:
    """Walk down from `high` clusters, dropping the centre that is missed least, and score each."""
    progress.stage("Choosing the count", high - low + 1)
    sketch = sketch_of(sample, high, rng)
    centers, found, indices = sketch.points.seed(high, rng), {}, {}
    for count in range(high, low - 1, -1):
        fit, census = swap_search(sketch.points, centers, _for_search(m), patience=1)
        found[count] = sketch.restored(fit.state)
        indices[count] = indices_of(sketch.judged, sketch.for_judging(fit.state), census.labels)
        centers = without_least_missed(fit.state, census)
        progress.reach(len(found))
    selection = tabulate(indices)
    score = (scaled(selection["silhouette"]) + scaled(selection["calinski_harabasz"])) / 2
    return Choice(found, selection | {"score": score})


def reconsider(choice: Choice, criterion: Callable[[Array], float]) -> Choice:
    """Choose by a criterion that costs a fit for each count, and so is not taken of all.

    It is taken of the least count and of the choice so far, and then around the best until the
    counts on both sides are worse.
    """
    low, high = min(choice.found), max(choice.found)
    values: dict[int, float] = {}
    wanted = {low, len(choice.centers)}
    while wanted:
        values |= {count: criterion(choice.found[count]) for count in sorted(wanted)}
        best = min(sorted(values), key=values.__getitem__)
        around = range(max(best - _LOOK_AROUND, low), min(best + _LOOK_AROUND, high) + 1)
        wanted = set(around) - set(values)
    tried = np.isin(choice.selection["n_clusters"], list(values))
    selection = {name: column[tried] for name, column in choice.selection.items()}
    icl = np.array([values[count] for count in sorted(values)])
    return Choice(choice.found, selection | {"icl": icl, "score": scaled_falling(icl)})


def rivals_of(selection: dict[str, Array]) -> list[int]:
    """Return the counts that score nearly as well as the best, in falling order of score."""
    score = selection["score"]
    others = np.argsort(-score, kind="stable")[1 : 1 + _MOST_RIVALS]
    return [
        int(selection["n_clusters"][i]) for i in others if score[i] >= score.max() - _RIVAL_MARGIN
    ]


def is_like_noise(sample: Sample, centers: Array, m: float, rng: np.random.Generator) -> bool:
    """Say whether uniform rows in the same box split into as many clusters about as cleanly."""
    low, high = sample.bounds
    # A weight stands for repeated rows, and a handful of noise rows can look like clusters.
    rows = max(sample.shape[0], int(sample.total_weight), _LEAST_NOISE_ROWS)
    shape = min(rows, max(_NOISE_ROWS, 50 * len(centers))), sample.shape[1]
    noise = Sample((rng.random(shape) * (high - low)).astype(sample.dtype), None, sample.threads)
    chance = swap_search(noise, noise.seed(len(centers), rng), _for_search(m), patience=1)[0].state
    found = sample.fit_roughly(centers, _for_search(m)).state
    # A few rows of noise are lumpy, and the best of many counts profits from the lumps.
    margin = max(_NOISE_MARGIN, 1 / math.sqrt(shape[0]))
    return mean_silhouette(sample, found) < mean_silhouette(noise, chance) + min(margin, 0.1)
