"""Choosing the number of clusters."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fuzzyswarm.engine.layout import Array
from fuzzyswarm.engine.seeding import seed
from fuzzyswarm.metrics.crisp import calinski_harabasz_of, davies_bouldin_of, group
from fuzzyswarm.progress import Progress
from fuzzyswarm.search.sample import Sample, draw, fcm, fixed_generator
from fuzzyswarm.search.sketch import sketch_of
from fuzzyswarm.search.swaps import ClusterStatistics, cluster_statistics, swap_search

_MOST_AUTOMATIC = 60  # the search's cost grows with its square, and few tables have more
# The first look for more clusters reaches 8 times the usual limit, at a tenth of the search's cost.
_PROBE_ROWS, _PROBE_FACTOR = 2048, 8
# One cloud bends less than the first, or than the second over the count if that is small.
_LEAST_BEND, _BEND_BY_CHANCE = 0.25, 16
_RIVAL_MARGIN = 0.1  # of the scores' range: a gap that another sample could close
_MOST_RIVALS = 3  # as many as a reader will try
_LOOK_AROUND = 2  # counts on each side, so that one poor fit does not end the search


class Indices(NamedTuple):
    """How good one count's partition is."""

    silhouette: float
    calinski_harabasz: float
    davies_bouldin: float


class Selection(NamedTuple):
    """Each count's centres and scores."""

    found: dict[int, Array]
    scores: dict[str, Array]
    #: Whether the centres need no further search for a start.
    is_final: bool = False

    @property
    def centers(self) -> Array:
        """The best count's."""
        return self.found[self.scores["n_clusters"][np.argmax(self.scores["score"])]]


def automatic_range(rows: int) -> tuple[int, int]:
    return 2, max(min(math.isqrt(rows), _MOST_AUTOMATIC), 2)


def _elbow(sample: Sample, least: int, most: int, trials: int) -> tuple[Array, float]:
    """Return the k-means++ seeds up to the sharpest bend in their inertia, and that bend.

    Inertia falls steeply until every cluster has a seed, and slowly after that. In one cloud it
    falls by the same factor whenever the seeds double, so the bend, a logarithm, is near 0.
    """
    seeds, inertias = seed(sample.filled, sample.weights, 2 * most, fixed_generator(), trials)
    tried = np.arange(least, most + 1)
    before, at, after = inertias[tried // 2 - 1], inertias[tried - 1], inertias[2 * tried - 1]
    with np.errstate(invalid="ignore", divide="ignore"):
        bends = np.nan_to_num(np.log(before / at * (after / at)), nan=-1, posinf=-1)
    return seeds[: tried[bends.argmax()]], float(bends.max())


def extended_limit(sample: Sample, high: int) -> int:
    """Return `high`, or a larger count if the rows show more clusters than that."""
    few = sample.subset(*draw(sample, _PROBE_ROWS, fixed_generator()))
    most = min(few.shape[0] * 3 // 8, _PROBE_FACTOR * high)
    if most <= high:
        return high
    seeds, bend = _elbow(few, high, most, trials=2)
    if bend < _LEAST_BEND / 2:
        return high
    # Few tables come this far, so a second look can afford every row and better seeds.
    most = min(sample.shape[0] * 3 // 8, len(seeds) * 3 // 2)
    seeds, bend = _elbow(sample, max(high // 2, 2), most, trials=12)
    if bend < max(_LEAST_BEND, _BEND_BY_CHANCE / len(seeds)):
        return high
    # Outliers take a seed each and bend the curve too, but leave most rows to a few seeds.
    (labels,) = sample.evaluate(fcm(sample.shape[1]), seeds, "labels")
    shares = np.bincount(labels) / len(labels)
    return max(high, len(seeds) * 9 // 8 + 1) if shares @ shares < 4 / len(seeds) else high


def without_cheapest(centers: Array, clusters: ClusterStatistics) -> Array:
    return np.delete(centers, np.argmin(clusters.removal_costs), axis=0)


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
    columns = np.array([indices[n_clusters] for n_clusters in counts]).T
    return {"n_clusters": np.array(counts), **dict(zip(Indices._fields, columns, strict=True))}


def select_n_clusters(
    sample: Sample, m: float, low: int, high: int, rng: np.random.Generator, progress: Progress
) -> Selection:
    """Score each count from `high` down, dropping the centre with the least removal cost."""
    progress.stage("Choosing the count", high - low + 1)
    sketch = sketch_of(sample, high, rng)
    centers, found, indices = sketch.points.seed(high, rng), {}, {}
    while True:
        n_clusters = len(centers)
        fit, clusters = swap_search(sketch.points, centers, _for_search(m), patience=1)
        found[n_clusters] = sketch.restored(fit.state)
        indices[n_clusters] = indices_of(
            sketch.judged, sketch.for_judging(fit.state), clusters.labels
        )
        progress.reach(high - n_clusters + 1)
        if n_clusters == low:
            break
        centers = without_cheapest(fit.state, clusters)
        # Large counts are dear, so well below the best of them a tenth is dropped at a time.
        best = max(indices, key=lambda tried: indices[tried].silhouette)
        while n_clusters < 0.8 * best and len(centers) > max(
            0.9 * n_clusters, _MOST_AUTOMATIC, low
        ):
            centers = without_cheapest(centers, cluster_statistics(sketch.points, centers))
    scores = tabulate(indices)
    score = (scaled(scores["silhouette"]) + scaled(scores["calinski_harabasz"])) / 2
    return Selection(found, scores | {"score": score})


def reconsider(selection: Selection, criterion: Callable[[Array], float]) -> Selection:
    """Choose by a criterion that costs a fit for each count, and so is not taken of all.

    It is taken of the least count and of the choice so far, and then around the best until the
    counts on both sides are worse.
    """
    low, high = min(selection.found), max(selection.found)
    values: dict[int, float] = {}
    wanted = {low, len(selection.centers)}
    while wanted:
        values |= {
            n_clusters: criterion(selection.found[n_clusters]) for n_clusters in sorted(wanted)
        }
        best = min(sorted(values), key=values.__getitem__)
        around = range(max(best - _LOOK_AROUND, low), min(best + _LOOK_AROUND, high) + 1)
        wanted = set(around) & set(selection.found) - set(values)
    tried = np.isin(selection.scores["n_clusters"], list(values))
    scores = {name: column[tried] for name, column in selection.scores.items()}
    icl = np.array([values[n_clusters] for n_clusters in sorted(values)])
    return Selection(selection.found, scores | {"icl": icl, "score": scaled_falling(icl)})


def attributes_of(selection: Selection | None) -> dict[str, Any]:
    """Return the scores, and the counts that score nearly as well as the best, highest first."""
    if selection is None:
        return {"selection": None, "rival_counts": []}
    score, tried = selection.scores["score"], selection.scores["n_clusters"]
    others = np.argsort(-score, kind="stable")[1 : 1 + _MOST_RIVALS]
    rivals = tried[others[score[others] >= score.max() - _RIVAL_MARGIN]]
    return {"selection": selection.scores, "rival_counts": rivals.tolist()}
