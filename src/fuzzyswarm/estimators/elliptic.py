"""Methods whose clusters need not be round."""

from typing import Any, ClassVar

import numpy as np

from fuzzyswarm.engine.course import Stop
from fuzzyswarm.engine.covariance import Mahalanobis
from fuzzyswarm.engine.layout import Array, Maths
from fuzzyswarm.engine.rows import Fit, Update
from fuzzyswarm.estimators import parameters
from fuzzyswarm.estimators.base import FuzzyClusterer, estimator
from fuzzyswarm.estimators.task import Task
from fuzzyswarm.search import counts, fuzzifier, shapes
from fuzzyswarm.search.sample import Sample
from fuzzyswarm.search.swaps import thinned

#: A mixture learns its clusters' sizes, so it has no use for `balance`.
NOT_BALANCED = {"balance": parameters.Allowed(lambda value: not value, "False for this method")}

_CLEARLY_LOWER = 0.85


class EllipticClusterer(FuzzyClusterer):
    """A method in which each cluster has a precision matrix, `precisions_`."""

    _fitted: ClassVar[tuple[str, ...]] = ("precisions",)
    # In float32, one far row would leave a covariance with no correct digit.
    _takes_float32: ClassVar[bool] = False

    def _maths(self) -> Maths:
        return Maths(Mahalanobis(self._columns()), self._rule())

    def _columns(self) -> int:
        return int(self.n_features_in_)

    def _needs_sample(self) -> bool:
        return True

    def _most_clusters(self) -> int:
        return shapes.MOST_CELLS // self.n_features_in_**2

    def _keep(self, task: Task, traits: Array) -> None:
        columns = self._columns()
        self.precisions_ = traits[:, : columns**2].reshape(-1, columns, columns).copy()

    def _state(self) -> Array:
        return np.column_stack(
            [self.cluster_centers_, self.precisions_.reshape(self.n_clusters_, -1)]
        )

    def _is_blurred(self, task: Task, fit: Fit) -> bool:
        return self._has_collapsed(task, fit)

    def _criterion(self, task: Task, sample: Sample, centers: Array) -> float:
        """Fit the method roughly from FCM's centres, and return its information criterion."""
        raise NotImplementedError

    def _walk(self, task: Task) -> counts.Choice:
        round_choice = super()._walk(task)
        few = thinned(task.points, round_choice.centers, task.rng)
        return counts.reconsider(round_choice, lambda centers: self._criterion(task, few, centers))


def _fit_shapes(task: Task, sample: Sample, centers: Array, m: float) -> Fit:
    """Run Gustafson-Kessel roughly, from round clusters."""
    update = shapes.ShapeUpdate(
        shapes.unit_volumes, task.least_variance, task.sample.incomplete_bounds
    )
    maths, stop = shapes.fuzzy_maths(sample.shape[1], m), Stop(200, 1e-3 * sample.radius)
    return sample.converge(maths, shapes.round_state(centers), stop, update=update)


def _student_state(task: Task, sample: Sample, fit: Fit) -> Array:
    """Return the mixture that the memberships of a Gustafson-Kessel fit give."""
    maths = shapes.fuzzy_maths(sample.shape[1], fit.maths.rule.m, normalised=True)
    update = shapes.ShapeUpdate(
        shapes.student_mixture, task.least_variance, task.sample.incomplete_bounds
    )
    return update(sample, maths, fit.state)[1]


@estimator
class GustafsonKessel(EllipticClusterer):
    """FCM with a covariance for each cluster (Gustafson and Kessel 1979), all of one volume.

    Covariances are shrunk towards round ones, the more the more columns there are. Parameters and
    attributes not listed here are `FuzzyCMeans`'s.

    Attributes
    ----------
    precisions_ : ndarray of shape (n_clusters_, n_features, n_features)
        The matrix of each cluster's distance. Its determinant is 1.

    Examples
    --------
    >>> from fuzzyswarm import GustafsonKessel
    >>> X = [[x, y + x % 3 / 9] for y in (0, 4) for x in range(20)]
    >>> labels = GustafsonKessel(2, random_state=0).fit_predict(X)
    >>> len(set(labels[:20])), len(set(labels[20:]))
    (1, 1)
    """

    def _rule(self) -> Any:
        return shapes.fuzzy_maths(self._columns(), self.m_).rule

    def _update(self, task: Task) -> Update:
        return shapes.ShapeUpdate(
            shapes.unit_volumes, task.least_variance, task.sample.incomplete_bounds
        )

    def _choose_m(self, task: Task) -> tuple[float, str]:
        m, reason = super()._choose_m(task)
        if self.m != "auto":
            return m, reason
        # Clusters can stretch over each other, so they blur at a lower m than round ones do.
        crisper = fuzzifier.automatic_m(shapes.as_one_cluster(task.points))
        return (m, reason) if m <= crisper else (crisper, "low enough to keep these shapes apart")

    def _shaped(self, task: Task, sample: Sample, centers: Array) -> Fit:
        """Return the better rough fit, from FCM's centres or from those of FCM on whitened rows.

        FCM cuts long parallel clusters across, and the method does not always recover from that.
        """
        starts = [centers]
        if self._searches_start() and 1 < sample.shape[1] < sample.shape[0] and len(centers) > 1:
            starts.append(shapes.whitened_start(sample, len(centers), self.m_, task.rng)[0])
        fits = [_fit_shapes(task, sample, start, self.m_) for start in starts]
        # A slightly lower objective may only mean that a long cluster has swallowed a small one.
        return fits[-1] if fits[-1].objective < _CLEARLY_LOWER * fits[0].objective else fits[0]

    def _first_state(self, task: Task, centers: Array) -> Array:
        if not self._searches_start():
            return shapes.round_state(self._settled(task, centers))
        return self._shaped(task, thinned(task.points, centers, task.rng), centers).state

    def _criterion(self, task: Task, sample: Sample, centers: Array) -> float:
        state = _student_state(task, sample, self._shaped(task, sample, centers))
        maths = shapes.mixture_maths(sample.shape[1], shapes.FREEDOM)
        return shapes.information_criterion(sample, maths, state)


class MixtureClusterer(EllipticClusterer):
    """A method that ends as a mixture. `log_peaks_` holds each cluster's weighted top density."""

    # Centres alone give it no memberships: it needs an update to learn the shapes.
    _allowed: ClassVar = NOT_BALANCED | {"max_iter": parameters.whole(1, parameters.MOST_STEPS)}
    _fitted: ClassVar[tuple[str, ...]] = ("precisions", "log_peaks")

    def _keep(self, task: Task, traits: Array) -> None:
        super()._keep(task, traits)
        self.log_peaks_ = traits[:, -1].copy()

    def _state(self) -> Array:
        return np.column_stack([super()._state(), self.log_peaks_])

    def _coincide(self, task: Task, fit: Fit) -> bool:
        return False  # clusters of different shapes may share a centre


@estimator
class GathGeva(MixtureClusterer, GustafsonKessel):
    """Clusters of any shape, volume and size (Gath and Geva 1989), here with heavy tails.

    Memberships are the posteriors of a mixture of Student's t with five degrees of freedom, and
    `objective_` is its negative log-likelihood. `m` shapes only the start, a `GustafsonKessel` fit.
    Parameters and attributes not listed here are `FuzzyCMeans`'s; `balance` must be False.

    Attributes
    ----------
    precisions_ : ndarray of shape (n_clusters_, n_features, n_features)
    log_peaks_ : ndarray of shape (n_clusters_,)
        The logarithm of each cluster's share of the rows times its density at its centre.
    """

    def _rule(self) -> Any:
        return shapes.mixture_maths(self._columns(), shapes.FREEDOM).rule

    def _update(self, task: Task) -> Update:
        return shapes.ShapeUpdate(
            shapes.student_mixture, task.least_variance, task.sample.incomplete_bounds
        )

    def _first_state(self, task: Task, centers: Array) -> Array:
        centers = self._settled(task, centers)
        few = thinned(task.points, centers, task.rng)
        return _student_state(task, few, self._shaped(task, few, centers))
