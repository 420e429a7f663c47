"""A short rule that picks out most of a cluster's rows."""

import math
from typing import Any, NamedTuple

import numpy as np

from fuzzyswarm.tables.columns import Column

_MOST_COLUMNS = 3  # as many as a reader holds in mind
_CUTS = np.linspace(0, 1, 41)[1:-1]  # quantiles, fine enough to bound a cluster of a fortieth
_LEAST_GAIN = 0.02  # in F1, for which one more condition is worth reading


class Condition(NamedTuple):
    """A test of one column. A missing cell fails it."""

    place: int
    operator: str
    value: float

    def holds(self, values: np.ndarray) -> np.ndarray:
        cells = values[:, self.place]
        test: Any = {">=": np.greater_equal, "<": np.less, "=": np.equal, "!=": np.not_equal}
        return np.asarray(test[self.operator](cells, self.value) & ~np.isnan(cells))


def _conditions_on(place: int, column: Column, cells: np.ndarray) -> list[Condition]:
    cells = cells[~np.isnan(cells)]
    if not len(cells) or not np.isfinite(span := np.ptp(cells)) or not span:
        return []
    if column.kind == "category":
        codes = np.unique(cells[cells >= 0]).tolist()
        operators = ["=", "!="] if len(codes) > 2 else ["="]
        return [Condition(place, operator, code) for operator in operators for code in codes]
    cuts = np.quantile(cells, _CUTS, method="higher")
    if (cells % 1).any() or span > 100:
        # Round, to about a hundredth of the middle of the column.
        middle = cuts[-4] - cuts[3] or span
        cuts = np.round(cuts, 1 - math.floor(math.log10(middle / 2)))
    return [
        Condition(place, operator, cut)
        for cut in np.unique(cuts).tolist()
        for operator in (">=", "<")
    ]


def find_rules(
    columns: list[Column],
    places: list[int],
    values: np.ndarray,
    labels: np.ndarray,
    n_clusters: int,
) -> list[list[Condition]]:
    """Give each cluster the conditions on these places that raise its F1 most, one at a time.

    Both bounds of one column count as one condition.
    """
    conditions = [each for j in places for each in _conditions_on(j, columns[j], values[:, j])]
    rules: list[list[Condition]] = [[] for _ in range(n_clusters)]
    if not conditions:
        return rules
    holds = np.array([each.holds(values) for each in conditions], np.float32)
    owners = np.array([each.place for each in conditions])
    members = (labels[:, None] == np.arange(n_clusters)).astype(np.float32)
    covered, sizes = np.ones_like(members), members.sum(axis=0)
    best = 2 * sizes / (sizes + len(labels))
    for _ in range(2 * _MOST_COLUMNS):
        scores = 2 * (holds @ (covered * members)) / np.maximum(holds @ covered + sizes, 1)
        for cluster, rule in enumerate(rules):
            if len(used := {each.place for each in rule}) == _MOST_COLUMNS:
                scores[~np.isin(owners, list(used)), cluster] = 0
            if scores[chosen := scores[:, cluster].argmax(), cluster] > best[cluster] + _LEAST_GAIN:
                rule.append(conditions[chosen])
                best[cluster] = scores[chosen, cluster]
                covered[:, cluster] *= holds[chosen]
    return rules


def rule_record(rule: list[Condition], columns: list[Column]) -> list[dict[str, Any]]:
    """Return a line for each column, with "at_least" and "below", or "is" or "is_not" levels."""
    lines: dict[int, dict[str, Any]] = {}
    for place, operator, value in rule:  # a later bound is always the tighter
        column, line = columns[place], lines.setdefault(place, {"column": columns[place].name})
        if column.kind == "category":
            line.setdefault("is" if operator == "=" else "is_not", []).append(
                column.levels[int(value)]
            )
        elif column.kind == "ordered":
            levels = (
                column.levels[int(value) :] if operator == ">=" else column.levels[: int(value)]
            )
            line["is"] = [level for level in levels if level in line.get("is", levels)]
        else:
            line["at_least" if operator == ">=" else "below"] = value
    return list(lines.values())
