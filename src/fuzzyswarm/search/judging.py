"""Choosing a count and a partition with no labels, by neighbour graphs and by agreement.

The weights below are round numbers near the best in cross-validation over public tables.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from fuzzyswarm.engine.layout import Array
from fuzzyswarm.metrics.contingency import ari_of_counts
from fuzzyswarm.search.counts import Selection, scaled
from fuzzyswarm.search.graph import Graph, is_flat
from fuzzyswarm.search.sample import Sample

#: With more clusters, a graph's eigenvectors are dear, and so many are hardly ever curved.
MOST_CLUSTERS = 100
_LEAST_COUNTS = 10  # that are all tried. Larger ones must stand out by themselves
_GAP_COUNTS, _BEST_GAPS = 20, 3  # how far gaps in the spectrum are sought, and how many are tried
_CLEAN = 0.002  # a conductance below which one cut is as clean as another
_FEW_VALUES = 5
_TIE = 1e-6


def agreements(partitions: Sequence[Array]) -> Array:
    """Return the adjusted Rand index of each pair."""
    found = np.eye(len(partitions))
    for (i, first), (j, second) in combinations(enumerate(partitions), 2):
        shape = first.max() + 1, second.max() + 1
        table = np.bincount(first * shape[1] + second, minlength=np.prod(shape)).reshape(shape)
        found[i, j] = found[j, i] = ari_of_counts(table)
    return found


def cut_of(labels: Array, graphs: Sequence[Graph]) -> tuple[float, float]:
    """Return the logarithm of a partition's conductance, and its modularity, over the graphs."""
    conductances, modularities = np.transpose([graph.cut(labels) for graph in graphs])
    return float(np.log(conductances + _CLEAN).mean()), float(modularities.mean())


def graph_scores(agreement: Array, cuts: Array) -> Array:
    """Score graphs' partitions. Modularity keeps one that only snips off strays from winning."""
    return np.asarray(agreement - 0.5 * cuts[:, 0] + cuts[:, 1])


def has_levels(sample: Sample) -> bool:
    """Say whether a column has only a few values, whose rows always lie apart in a graph."""
    ordered = np.sort(sample.X[:: sample.shape[0] // 512 + 1], axis=0)
    n_values = 1 + (np.diff(ordered, axis=0) > 0).sum(axis=0)
    return bool(((n_values > 1) & (n_values <= min(_FEW_VALUES, len(ordered) / 5))).any())


def most_counts(selection: Selection) -> int:
    """Return the largest count that `reconsider_by_graphs` looks at."""
    low, high = min(selection.found), max(selection.found)
    return min(max(_GAP_COUNTS, low + _LEAST_COUNTS, len(selection.centers)), high)


def reconsider_by_graphs(selection: Selection, graphs: Sequence[Graph], rows: Sample) -> Selection:
    """Choose among FCM's counts again, with what the graphs of these rows show of each.

    FCM's indices favour 2 on real tables, and know no curved cluster.
    """
    counts = selection.scores["n_clusters"]
    counts = counts[counts <= most_counts(selection)]
    gaps = np.array([np.mean([graph.gap(count) for graph in graphs]) for count in counts])
    is_tried = (counts < counts[0] + _LEAST_COUNTS) | (counts == len(selection.centers))
    is_tried[np.argsort(-gaps, kind="stable")[:_BEST_GAPS]] = True
    scores = {name: column[: len(counts)][is_tried] for name, column in selection.scores.items()}
    cuts = [cut_of(graphs[0].partition(count), graphs) for count in counts[is_tried].tolist()]
    (conductances, modularities), gaps = np.transpose(cuts), gaps[is_tried]
    if is_flat(rows) and not has_levels(rows):
        score = scores["score"] + 0.8 * gaps - 0.45 * conductances
        # Two unrelated signs of one count outweigh the cuts, which small clusters make look worse.
        if scores["n_clusters"][widest := np.argmax(gaps)] == len(selection.centers):
            score[widest] = score.max() + _TIE
    else:
        score = scores["silhouette"] + modularities + 0.2 * gaps * (not has_levels(rows))
    # One cluster cuts no link, so it is judged by FCM's score alone.
    score = np.where(scores["n_clusters"] == 1, score.min(), score)
    found = {"modularity": modularities, "eigengap": gaps, "score": scaled(score)}
    return Selection(selection.found, scores | found)
