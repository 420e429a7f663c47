"""FCM from the best particle of a swarm."""

from dataclasses import KW_ONLY
from typing import ClassVar, Literal

import numpy as np

from fuzzyswarm.engine.layout import Array
from fuzzyswarm.estimators import constraints
from fuzzyswarm.estimators.base import FuzzyClusterer, estimator
from fuzzyswarm.estimators.problem import Problem, Solution
from fuzzyswarm.search.center_swarm import Swarm, minimize_along_axes, minimize_centers, update_each
from fuzzyswarm.search.sample import fcm
from fuzzyswarm.search.starts import random_start
from fuzzyswarm.search.swarm import Coefficients


@estimator
class CenterSwarm(FuzzyClusterer):
    """A method with a swarm whose particles are sets of centres.

    Parameters
    ----------
    n_particles : int, default=20
        The size of the swarm.
    n_steps : int, default=20
        How often the swarm moves.
    inertia : float, default=0.72
        The share of its velocity that a particle keeps.
    cognitive : float, default=1.49
        The pull of a particle's own best position.
    social : float, default=1.49
        The pull of the swarm's best position.
    """

    _: KW_ONLY
    n_particles: int = 20
    n_steps: int = 20
    inertia: float = 0.72
    cognitive: float = 1.49
    social: float = 1.49

    _needs_sample = True

    def _swarm(self) -> Swarm:
        coefficients = Coefficients.constant(self.inertia, self.cognitive, self.social)
        return Swarm(self.n_particles, self.n_steps, coefficients)

    def _runs_swarm(self) -> bool:
        """Given centres with `tol=0` or `max_iter=0` ask for textbook updates alone."""
        return isinstance(self.init, str) or (self.tol > 0 and self.max_iter > 0)


@estimator
class SwarmFCM(CenterSwarm):
    """FCM started by a particle swarm: PSO-FCM, or with `guide="pca"` PCA-PSO-FCM.

    One particle starts where `FuzzyCMeans` would, and the others from k-means++, or from random
    memberships with `init="random"`.

    Parameters
    ----------
    guide : None or "pca", default=None
        With "pca", particles are pulled along each principal axis in proportion to its variance.

    Attributes
    ----------
    search_history_ : dict of arrays, or None if no swarm ran
        The swarm's best "objective" after each step.

    Examples
    --------
    >>> from fuzzyswarm import SwarmFCM
    >>> SwarmFCM(2, guide="pca").fit_predict([[0], [1], [2], [10], [11]]).tolist()
    [0, 0, 0, 1, 1]
    """

    _: KW_ONLY
    guide: Literal["pca"] | None = None

    _constraints: ClassVar = {"guide": constraints.one_of(None, "pca")}

    def _minimize(self, problem: Problem, centers: Array, m: float) -> Solution:
        if not self._runs_swarm():
            return self._solve(problem, centers, m, search_history=None)
        points, rng, n_clusters = problem.points, problem.rng, len(centers)
        is_random = problem.given_centers is None and self.init == "random"
        others = [
            random_start(points, n_clusters, m, rng) if is_random else points.seed(n_clusters, rng)
            for _ in range(self.n_particles - 1)
        ]
        model, particles = fcm(points.shape[1], m), np.array([centers, *others])

        def report(best: list[float]) -> bool:
            problem.progress.reach(len(best))
            return False

        problem.progress.stage("Moving the swarm", self.n_steps)
        minimize = minimize_along_axes if self.guide else minimize_centers
        best = minimize(points, model, particles, self._swarm(), rng, report)
        history = {"objective": best.fitness * problem.backend.weight_unit}
        # A better particle can still lead to a worse optimum, so the starts are finished as well.
        best_start = int(update_each(points, model, particles)[1].argmin())
        starts = [*particles[sorted({0, best_start})], best.positions[-1]]
        solutions = [self._solve(problem, start, m, search_history=history) for start in starts]
        # Of fits that reach one optimum, take the first: rounding should not choose.
        least = min(solution.fit.objective for solution in solutions)
        return next(each for each in solutions if each.fit.objective <= least * (1 + 1e-9))
