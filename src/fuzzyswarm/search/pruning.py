"""The patent's search: from the largest count down, with a swarm and a pruning in each round."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from fuzzyswarm.engine.layout import Array, Model
from fuzzyswarm.engine.solver_state import Stop
from fuzzyswarm.progress import Progress
from fuzzyswarm.search import counts
from fuzzyswarm.search.center_swarm import Swarm, minimize_centers
from fuzzyswarm.search.sample import Sample
from fuzzyswarm.search.swaps import cluster_statistics

_STILL_STEPS = 8  # without a gain, after which the swarm seldom finds one


@dataclass
class PruningSearch:
    """One search for the count with the least Davies-Bouldin index."""

    sample: Sample
    model: Model
    swarm: Swarm
    rng: np.random.Generator
    prune_rate: float
    #: Given the centres and a most, those to remove. If None, those of least removal cost go.
    removed: Callable[[Array, int], Array] | None
    found: dict[int, Array] = field(default_factory=dict)
    indices: dict[int, counts.Indices] = field(default_factory=dict)

    def improve(self, centers: Array) -> Array:
        """Run a swarm of copies of the centres, all but one with a centre on a random row."""
        sample, n_clusters, others = self.sample, len(centers), self.swarm.particles - 1
        particles = np.tile(centers, (others + 1, 1, 1))
        rows = self.rng.integers(sample.shape[0], size=others)
        particles[np.arange(1, others + 1), self.rng.integers(n_clusters, size=others)] = (
            sample.filled[rows]
        )

        def is_still(best: list[float]) -> bool:
            # Moving a centre to a better place gains about one cluster's share of the objective.
            return len(best) > _STILL_STEPS and best[-1] >= best[-1 - _STILL_STEPS] * (
                1 - 0.1 / n_clusters
            )

        best = minimize_centers(
            sample, self.model, particles, self.swarm, self.rng, is_still
        ).positions[-1]
        return sample.minimize(self.model, best, Stop(20, 1e-3 * sample.radius)).state

    def _visit(self, centers: Array) -> Array:
        centers = self.found[len(centers)] = self.improve(centers)
        labels = cluster_statistics(self.sample, centers).labels
        self.indices[len(centers)] = counts.indices_of(self.sample, centers, labels)
        return centers

    def _prune(self, centers: Array, most: int) -> Array:
        if self.removed is None:
            for _ in range(most):
                centers = counts.without_cheapest(centers, cluster_statistics(self.sample, centers))
            return centers
        return np.delete(centers, self.removed(centers, most), axis=0)

    def _unvisited_neighbour(self) -> int | None:
        """Return a skipped count between the best and the visited counts on either side of it."""
        visited = sorted(self.found)
        best = int(np.argmax(self._selection()["score"]))
        around = visited[max(best - 1, 0) : best + 2]
        skipped = (n for n in range(around[-1], around[0], -1) if n not in self.found)
        return next(skipped, None)

    def _selection(self) -> dict[str, Array]:
        selection = counts.tabulate(self.indices)
        return selection | {"score": counts.scaled_falling(selection["davies_bouldin"])}

    def run(self, centers: Array, low: int, progress: Progress) -> counts.Selection:
        high = len(centers)
        progress.stage("Choosing the count", high - low + 1)
        while len(centers) not in self.found:
            centers = self._visit(centers)
            progress.reach(high - len(centers))
            most = max(1, math.floor(self.prune_rate * len(centers)))
            centers = self._prune(centers, min(most, len(centers) - low))
        while self.removed is None and (n_clusters := self._unvisited_neighbour()):
            self._visit(self._prune(self.found[n_clusters + 1], 1))
        return counts.Selection(self.found, self._selection())
