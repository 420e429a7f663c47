"""Whether a fit has gone wrong, and the warnings that say so."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fuzzyswarm.engine.distances import Angular, embed
from fuzzyswarm.engine.layout import Array
from fuzzyswarm.estimators.problem import Problem, Solution
from fuzzyswarm.exceptions import (
    CollapseWarning,
    FitWarning,
    NoStructureWarning,
    NotConvergedWarning,
)
from fuzzyswarm.search import fuzzifier
from fuzzyswarm.search.sample import Sample
from fuzzyswarm.search.structure import directions_have_valley, is_one_cloud


def has_collapsed(problem: Problem, solution: Solution) -> bool:
    fit, seen = solution.fit, solution.backend
    # A mixture's clusters may share a centre, and differ in their shapes.
    if "log_peaks" not in fit.parameters and fuzzifier.centers_coincide(
        problem.points, embed(problem.distance, fit.centers)
    ):
        return True
    return fuzzifier.is_flat(seen if isinstance(seen, Sample) else problem.sample, fit)


def is_blurred(problem: Problem, solution: Solution) -> bool:
    """Say whether m is too large for these clusters."""
    if has_collapsed(problem, solution):
        return True
    are_round, centers = not problem.distance.space().parameters, solution.fit.centers
    return are_round and fuzzifier.lacks_a_core(
        problem.points, embed(problem.distance, centers), solution.chosen["m"]
    )


def diagnose(estimator: Any, problem: Problem, solution: Solution) -> list[FitWarning]:
    """Return the warnings that a fitted estimator deserves."""
    if not estimator.max_iter:  # nothing was fitted
        return []
    return [*fit_warnings(estimator, problem, solution), *count_warnings(estimator, problem)]


def fit_warnings(estimator: Any, problem: Problem, solution: Solution) -> Iterator[FitWarning]:
    if has_collapsed(problem, solution):
        lower = min(fuzzifier.automatic_m(problem.points), fuzzifier.lowered(estimator.m_))
        cure = f'Use a lower m, such as {1 + float(f"{lower - 1:.2g}"):g}, or m="auto".'
        yield CollapseWarning(
            f"The fit collapsed at m={estimator.m_:.4g}: clusters coincide, so their memberships "
            f"are equal. {'Use fewer clusters.' if estimator.m == 'auto' else cure}"
        )
    elif empty := int((estimator.cluster_sizes_ == 0).sum()):
        yield CollapseWarning(
            f"The fit collapsed: {empty} of its {estimator.n_clusters_} clusters won no row. "
            "Use fewer clusters, or the method's default parameters."
        )
    elif estimator.tol and not solution.fit.converged:
        yield NotConvergedWarning(
            f"The fit did not converge in max_iter={estimator.max_iter} updates. "
            "Raise max_iter or tol."
        )


def count_warnings(
    estimator: Any, problem: Problem, X: Array | None = None
) -> Iterator[FitWarning]:
    """Judge a count that was chosen. X is the sample in the units that count, if not its own."""
    if estimator.selection_ is None:
        return
    best, sample = estimator.n_clusters_, problem.sample
    if (least := estimator.selection_["n_clusters"][0]) > problem.low:
        yield FitWarning(
            f"Pruning stopped at {least} clusters, since none was small enough to remove, "
            "so no lower count was tried."
        )
        return
    if best == 1:
        yield NoStructureWarning("No cluster structure was found: the best count tried is 1.")
    else:
        labels = estimator._evaluate(sample, "labels")
        yield from structure_warnings(
            estimator, sample.X if X is None else X, labels, sample.weights
        )
    if estimator.n_clusters != "auto" and problem.low < problem.high:
        low, high = estimator.n_clusters
        if best == high or best == low > 2:
            yield FitWarning(
                f"The best count, {best}, is at the end of the range {low} to {high}, "
                "so a better one may lie beyond it. Widen the range."
            )


def structure_warnings(
    estimator: Any, X: Array, labels: Array, weights: Array | None = None
) -> Iterator[FitWarning]:
    """Yield a warning if a fitted model's clusters of these rows are slices of one cloud."""
    # A generator of its own, so that the same fit always gets the same verdict.
    distance, rest = estimator._distance(), (labels, weights, np.random.default_rng(0))
    points = embed(distance, X)
    if isinstance(distance, Angular):
        # Scaling to length 1 bends one cloud, but uneven lengths can hide clusters of directions.
        is_sliced = is_one_cloud(X, *rest) and not directions_have_valley(points, *rest)
    else:
        is_sliced = is_one_cloud(points, *rest)
    if is_sliced:
        yield NoStructureWarning(
            "No cluster structure was found: the rows look like one cloud, so the "
            f"{estimator.n_clusters_} clusters are slices of it. Slices can be useful, but they "
            "are not separate groups."
        )
