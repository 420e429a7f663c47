"""FCM from the best particle of a swarm."""

from dataclasses import KW_ONLY
from typing import ClassVar

import numpy as np

from fuzzyswarm.engine.layout import Array
from fuzzyswarm.engine.rows import Fit
from fuzzyswarm.estimators import parameters
from fuzzyswarm.estimators.base import FuzzyClusterer, estimator
from fuzzyswarm.estimators.task import Task
from fuzzyswarm.search.center_swarm import Swarm, fly_along_axes, fly_centers, update_each
from fuzzyswarm.search.starts import random_start
from fuzzyswarm.search.swarm import Coefficients


@estimator
class CenterSwarm(FuzzyClusterer):
    """A method with a swarm whose particles are sets of centres."""

    _: KW_ONLY
    n_particles: int = 20
    n_steps: int = 20
    inertia: float = 0.72
    cognitive: float = 1.49
    social: float = 1.49

    def _swarm(self) -> Swarm:
        coefficients = Coefficients.constant(self.inertia, self.cognitive, self.social)
        return Swarm(self.n_particles, self.n_steps, coefficients)

    def _flies(self) -> bool:
        """Say whether the swarm runs. Given centres with `tol=0` ask for textbook updates alone."""
        return isinstance(self.init, str) or (self.tol > 0 and self.max_iter > 0)

    def _needs_sample(self) -> bool:
        return self._flies() or super()._needs_sample()


@estimator
class SwarmFCM(CenterSwarm):
    """FCM started by a particle swarm: PSO-FCM, or with `guide="pca"` PCA-PSO-FCM.

    One particle starts where `FuzzyCMeans` would, and the others from k-means++, or from random
    memberships with `init="random"`. Parameters and attributes not listed here are `FuzzyCMeans`'s.

    Parameters
    ----------
    guide : None or "pca", default=None
        With "pca", particles are pulled along each principal axis in proportion to its variance.
    n_particles, n_steps : int, default=20
    inertia : float, default=0.72
    cognitive, social : float, default=1.49
        The pull of a particle's own best position, and of the swarm's.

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
    guide: str | None = None

    _allowed: ClassVar = {"guide": parameters.one_of(None, "pca")}

    def _fit_from(self, task: Task, centers: Array) -> Fit:
        self.search_history_: dict[str, Array] | None = None
        if not self._flies():
            return super()._fit_from(task, centers)
        points, maths, count = task.points, self._maths(), len(centers)
        is_random = task.given_centers is None and self.init == "random"
        others = [
            random_start(points, count, self.m_, task.rng)
            if is_random
            else points.seed(count, task.rng)
            for _ in range(self.n_particles - 1)
        ]
        particles = np.array([centers, *others])

        def report(best: list[float]) -> bool:
            task.progress.reach(len(best))
            return False

        task.progress.stage("Flying the swarm", self.n_steps)
        fly = fly_along_axes if self.guide else fly_centers
        flight = fly(points, maths, particles, self._swarm(), task.rng, report)
        self.search_history_ = {"objective": flight.fitness * task.weight_unit}
        # A better particle can still lead to a worse optimum, so the starts are finished as well.
        best_start = int(update_each(points, maths, particles)[1].argmin())
        starts = [*particles[sorted({0, best_start})], flight.positions[-1]]
        fits = [super(SwarmFCM, self)._fit_from(task, start) for start in starts]
        # Of fits that reach one optimum, take the first: rounding should not choose.
        least = min(fit.objective for fit in fits)
        return next(fit for fit in fits if fit.objective <= least * (1 + 1e-9))
