"""Shape-adaptive FCM."""

from dataclasses import KW_ONLY
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fuzzyswarm.engine.course import ONE_UPDATE, Stop
from fuzzyswarm.engine.layout import Array
from fuzzyswarm.engine.rows import Fit, Rows, Update
from fuzzyswarm.estimators.base import estimator
from fuzzyswarm.estimators.elliptic import MixtureClusterer
from fuzzyswarm.estimators.task import Task
from fuzzyswarm.search import shapes, warping
from fuzzyswarm.search.sample import Sample
from fuzzyswarm.search.starts import start_centers

_CLEAR_GAIN = 0.1  # nats for each row and column
_ROWS_FOR_A_COLUMN = 10


def _mixture_update(points: Sample, shrinkage: float) -> Update:
    reshape = partial(shapes.normal_mixture, shrinkage=shrinkage)
    return shapes.ShapeUpdate(reshape, 1e-10, points.incomplete_bounds)


class _Run(NamedTuple):
    """The method's result under one warp."""

    warp: warping.Warp
    points: Sample
    fit: Fit
    m: float
    #: What turns a cost in the warped columns into one in standardised columns.
    log_stretch: float
    update: Update

    @property
    def cost(self) -> float:
        return self.fit.objective / self.points.total_weight - self.log_stretch


@estimator
class ShapeAdaptiveFCM(MixtureClusterer):
    """The method to try first when clusters should match real classes.

    It straightens skewed columns, learns the metric in which FCM's clusters are round, and ends as
    a regularised normal mixture, so its memberships are crisper than FCM's. It needs no scaling.
    Parameters and attributes not listed here are `FuzzyCMeans`'s; `balance` must be False.

    Parameters
    ----------
    m : float, "auto" or "schwaemmle", default="auto"
        The fuzzifier of the FCM steps. "auto" is a crisper one than `FuzzyCMeans` takes.
    max_iter : int, default=40
    tol : float, default=0.002
        The mixture stops once a row's memberships change by less than this on average.

    Attributes
    ----------
    warp_ : ndarray of shape (5, n_features)
        Each column's mean, deviation, Yeo-Johnson power, and then offset and range.
    precisions_ : ndarray of shape (n_clusters_, n_varying, n_varying)
        In the warped columns, without the constant ones.
    log_peaks_ : ndarray of shape (n_clusters_,)

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fuzzyswarm import ShapeAdaptiveFCM, metrics
    >>> X, species = load_iris(return_X_y=True)
    >>> metrics.accuracy(species, ShapeAdaptiveFCM(3, random_state=0).fit_predict(X)) > 0.95
    True
    """

    _: KW_ONLY
    max_iter: int = 40
    tol: float = 0.002

    _fitted = ("precisions", "log_peaks", "warp")

    def _columns(self) -> int:
        return len(warping.Warp(*self.warp_).varying)

    def _rule(self) -> Any:
        return shapes.mixture_maths(self._columns(), 0.0).rule

    def _warped(self, rows: Rows) -> Rows:
        return rows.mapped(warping.Warp(*self.warp_).apply, self._columns())

    def _points(self, task: Task) -> Sample:
        return task.sample.like(self._warps(task, task.sample)[0][0].apply(task.sample.X))

    def _warps(self, task: Task, sample: Sample) -> list[tuple[warping.Warp, float]]:
        if sample not in task.derived:
            task.derived[sample] = warping.candidate_warps(sample)
        return task.derived[sample]

    def _fit_mixture(self, points: Sample, state: Array, m: float, update: Update) -> Fit:
        # Memberships at this m are those at m itself, to the power m and scaled to sum to 1.
        first = shapes.fuzzy_maths(points.shape[1], 2 - 1 / m, normalised=True)
        maths, history = shapes.mixture_maths(points.shape[1], 0.0), list[float]()
        (memberships,) = points.describe(first, state, "memberships")
        state = update(points, first, state)[1]
        for _ in range(self.max_iter):
            fit = points.converge(maths, state, ONE_UPDATE, update=update)
            last, (memberships,) = memberships, points.describe(maths, state, "memberships")
            state, history = fit.state, [*history, fit.objective]
            change = np.average(np.abs(memberships - last).sum(axis=1), weights=points.weights)
            if change < self.tol:
                break
        return Fit(maths, state, np.array(history), True)

    def _run(
        self, task: Task, sample: Sample, count: int, warp: warping.Warp, stretch: float
    ) -> _Run:
        points = sample.like(warp.apply(sample.X))
        m = warping.crisp_m(points) if self.m == "auto" else self.m_
        if task.given_centers is None:
            centers = start_centers(points, self.init, count, m, task.rng)
        else:
            centers = warp.apply(task.given_centers)
        centers = centers if self._searches_start() else points.fit_roughly(centers, m).state
        state, m = warping.learn_metric(points, centers, m, self.m == "auto")
        update = _mixture_update(points, 0.1)
        return _Run(warp, points, self._fit_mixture(points, state, m, update), m, stretch, update)

    def _thin_run(self, task: Task, usual: _Run) -> _Run:
        """Return a run that can follow thin slanted clusters, if it is clearly the likelier.

        FCM cuts such clusters across, and the usual shrinkage then hides their thinness.
        """
        points, fit, update = usual.points, usual.fit, _mixture_update(usual.points, 0.01)
        centers, whiten = shapes.whitened_start(points, len(fit.state), usual.m, task.rng)
        thin = self._fit_mixture(
            points, shapes.round_state(centers, whiten @ whiten.T), usual.m, update
        )
        rival = points.converge(fit.maths, fit.state, Stop(5, -1.0), update=update)
        gain = (rival.objective - thin.objective) / (points.total_weight * points.shape[1])

        return usual._replace(fit=thin, update=update) if gain > _CLEAR_GAIN else usual

    def _best_run(self, task: Task, sample: Sample, count: int) -> _Run:
        runs = [self._run(task, sample, count, *each) for each in self._warps(task, sample)]
        best, (rows, columns) = min(runs, key=lambda run: run.cost), runs[0].points.shape
        can_tell_thinness = (
            count > 1 and columns > 1 and rows > _ROWS_FOR_A_COLUMN * columns * count
        )
        return self._thin_run(task, best) if can_tell_thinness and self._searches_start() else best

    def _criterion(self, task: Task, sample: Sample, centers: Array) -> float:
        run = self._best_run(task, sample, len(centers))
        criterion = shapes.information_criterion(run.points, run.fit.maths, run.fit.state)
        return criterion - run.log_stretch

    def _search(self, task: Task) -> Fit:
        self.m_, self.m_reason_ = self._choose_m(task)
        near = self._choose_count(task)
        task.progress.stage("Learning the clusters' shapes", 1)
        run = self._best_run(task, task.sample, task.high if near is None else len(near))
        self.warp_, self.m_ = np.array(run.warp), run.m
        if self.m == "auto":
            self.m_reason_ = "crisp, since it only leads to a mixture"
        task.points, task.first_rows, task.update = run.points, run.points, run.update
        task.stop = task.stop._replace(movement=self.tol * run.points.radius or -1.0, drift=0.02)
        return run.fit

    def _finish(self, task: Task, fit: Fit) -> Fit:
        return super()._finish(task, fit)._replace(converged=True)  # it stops early by design

    def _keep(self, task: Task, traits: Array) -> None:
        super()._keep(task, traits)
        self.cluster_centers_ = warping.Warp(*self.warp_).invert(self.cluster_centers_)

    def _state(self) -> Array:
        centers = warping.Warp(*self.warp_).apply(self.cluster_centers_)
        return np.column_stack([centers, super()._state()[:, self.n_features_in_ :]])
