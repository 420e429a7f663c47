"""A membership rule run by Python, a row at a time, so that `print` and pdb work inside it."""

import numpy as np

from fuzzyswarm.engine import rules
from fuzzyswarm.engine.layout import Array, MembershipRule


def apply_rule(
    rule: MembershipRule,
    distances: Array,
    parameters: Array | None = None,
    sample_weight: float = 1.0,
) -> dict[str, Array]:
    """Return what a pass computes from one row's distances to the centres.

    `parameters` has a line for each cluster. A value that the rule leaves unwritten is NaN, and an
    index past the end of an array raises IndexError.
    """
    n_clusters, needs = len(distances), rule.needs()
    lines = np.empty((n_clusters, 0)) if parameters is None else np.asarray(parameters, np.float64)

    def new_row() -> rules.Row:
        memberships, weights = (np.full(n * n_clusters, np.nan) for n in (1, needs.planes))
        statistics = np.zeros(needs.statistics * n_clusters)
        arrays = np.array(distances, np.float64), memberships, weights, statistics, lines.ravel()
        rules.adjust_distances(rule, row := rules.Row(n_clusters, *arrays, lines.shape[1]))
        return row

    with np.errstate(all="ignore"):  # a rule counts on 0 / 0 being NaN
        fitted, predicted, graded = new_row(), new_row(), new_row()
        label, nearest, _ = rules.two_nearest(fitted)
        objective = rules.membership_step(rule, fitted, np.float64(sample_weight))
        rules.write_memberships(rule, predicted)
        rules.write_grades(rule, graded)
    return {
        "label": rules.relabel(rule, label, nearest),
        "memberships": predicted.memberships,
        "grades": graded.memberships,
        "weights": fitted.weights.reshape(-1, n_clusters),
        "statistics": fitted.statistics.reshape(-1, n_clusters),
        "objective": objective,
    }
