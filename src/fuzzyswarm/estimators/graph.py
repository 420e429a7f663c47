"""Graph FCM: fuzzy c-means in the leading eigenvectors of a neighbour graph."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np

from fuzzyswarm.engine.backend import Backend
from fuzzyswarm.engine.cpu.pool import thread_count
from fuzzyswarm.engine.distances import Euclidean
from fuzzyswarm.engine.layout import Array
from fuzzyswarm.estimators import constraints
from fuzzyswarm.estimators.backends import as_backend
from fuzzyswarm.estimators.base import FuzzyClusterer, estimator
from fuzzyswarm.estimators.diagnostics import count_warnings, fit_warnings
from fuzzyswarm.estimators.problem import Problem
from fuzzyswarm.exceptions import FitWarning, TooFewRowsError
from fuzzyswarm.preprocessing.landmarks import LandmarkEmbedding
from fuzzyswarm.search import counts, judging
from fuzzyswarm.search.graph import Graph, Neighbors, graphs_of, is_flat, rows_for_graph
from fuzzyswarm.search.sample import Sample, fixed_generator
from fuzzyswarm.search.swaps import cluster_statistics, stratified
from fuzzyswarm.words import counted

_M = 2.0  # the usual value. The rows lie near the axes, so no number of clusters blurs them


def sample_for_graph(sample: Sample, points: Sample, centers: Array) -> Sample:
    """Return a graph's number of rows, with some from each of the points' clusters."""
    labels = cluster_statistics(points, centers).labels
    few = stratified(sample, labels, rows_for_graph(sample), fixed_generator())
    return few if few.distinct(len(centers)) == len(centers) else sample


def weighted_means(sample: Sample, weights: Array) -> Array:
    """Return the mean for each column of weights, over the cells that the rows have."""
    weights = weights * sample.row_weights[:, None] + 1e-200
    known = ~np.isnan(sample.X)
    sums = weights.T @ np.where(known, sample.X - sample.mean, 0)
    return np.asarray(sample.mean + sums / np.maximum(weights.T @ known, 1e-300))


@estimator
class GraphFCM(FuzzyClusterer):
    """Fuzzy clusters of any shape, such as rings and moons.

    It links each row of a sample to its neighbours, and runs FCM on the graph's leading
    eigenvectors. Any row is then placed among them by its nearest landmarks.

    Parameters
    ----------
    n_neighbors : int or "auto", default="auto"
        "auto" tries 5, 12 and 20 for up to three columns, and is 30 for more.
    m : float, "auto" or "schwaemmle", default="auto"
        The fuzzifier among the eigenvectors. "auto" is 2.
    max_iter : int, default=1000
        The most updates. It takes one at least.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters_, n_features)
        The clusters' weighted means, which for a curved cluster may lie outside it.
    n_neighbors_ : int
    landmarks_ : ndarray of shape (n_landmarks, n_features)
        Means of three or more neighbouring rows.
    embedding_ : ndarray of shape (n_landmarks, n_clusters_)
        Each landmark's place among the eigenvectors.
    embedded_centers_ : ndarray of shape (n_clusters_, n_clusters_)
        FCM's centres there. `transform` gives the distances to them.

    Examples
    --------
    >>> from sklearn.datasets import make_circles
    >>> from fuzzyswarm import GraphFCM, metrics
    >>> X, ring = make_circles(400, noise=0.04, factor=0.4, random_state=0)
    >>> metrics.ari(ring, GraphFCM().fit_predict(X))
    1.0
    """

    _: KW_ONLY
    n_neighbors: int | Literal["auto"] = "auto"

    _constraints: ClassVar = {
        "n_neighbors": constraints.whole(2, 500).or_one_of("auto"),
        "max_iter": constraints.whole(1, constraints.MOST_STEPS),
    }
    _chosen = ("n_neighbors", "landmarks", "embedding", "embedded_centers")
    _needs_sample = True

    def set_fitted(self, values: Mapping[str, Any]) -> Self:
        shapes = [np.shape(values[name]) for name in ("landmarks", "embedding", "embedded_centers")]
        n_clusters, n_features = np.shape(values["cluster_centers"])
        size = shapes[0][0]
        if shapes != [(size, n_features), (size, n_clusters), (n_clusters, n_clusters)]:
            raise ValueError("its landmarks do not fit its centres")
        return super().set_fitted(values)

    def reorder(self, order: Any) -> Self:
        self.embedded_centers_: Array = self.embedded_centers_[order]
        return super().reorder(order)

    def _embedded(self, backend: Backend) -> Backend:
        embedding = LandmarkEmbedding(thread_count(self.n_jobs))
        embedding.landmarks_, embedding.places_ = self.landmarks_, self.embedding_
        return backend.mapped(embedding.transform, self.embedding_.shape[1])

    def _evaluate(self, X: Any, output: str) -> Any:
        backend = X if isinstance(X, Backend) else as_backend(self, X, counted=False)
        model = self._model()._replace(distance=Euclidean(self.n_clusters_))
        return self._embedded(backend).evaluate(model, self.embedded_centers_, output)[0]

    def _fit(self, problem: Problem) -> list[FitWarning]:
        points, selection = problem.points, None
        if problem.selects_n_clusters:
            search = replace(problem, rng=fixed_generator())
            selection = self._select_n_clusters(search, super()._select_m(search)[0])
        seeds = selection.centers if selection else points.seed(problem.high, fixed_generator())
        few = sample_for_graph(points, points, seeds)
        most = judging.most_counts(selection) if selection else problem.high
        problem.progress.stage("Linking neighbours", 1)
        if self.n_neighbors == "auto":
            graphs = graphs_of(few, most)
        else:
            graphs = [Graph(Neighbors(few, self.n_neighbors), self.n_neighbors, most)]
        if selection and len(seeds) <= judging.MOST_CLUSTERS:
            selection = judging.reconsider_by_graphs(selection, graphs, few)
        n_clusters, best = len(selection.centers) if selection else problem.high, 0
        if is_flat(few):
            partitions = [graph.partition(n_clusters) for graph in graphs]
            cuts = np.array([judging.cut_of(labels, graphs) for labels in partitions])
            best = int(judging.graph_scores(judging.agreements(partitions).mean(1), cuts).argmax())
        warnings = self._finish(problem, graphs[best], n_clusters)
        self.__dict__.update({f"{k}_": v for k, v in counts.attributes_of(selection).items()})
        return [*warnings, *count_warnings(self, problem)]

    def _finish(self, problem: Problem, graph: Graph, n_clusters: int) -> list[FitWarning]:
        """Fit FCM to a graph's embedding, and place every row in it."""
        rows, points = graph.neighbors.rows, graph.embedding(n_clusters)
        labels = graph.partition(n_clusters)[graph.neighbors.firsts]
        if (found := len(np.unique(labels))) < n_clusters:
            raise TooFewRowsError(
                f"X has only {counted(found, 'distinct row')} once its missing cells are filled, "
                f"too few for n_clusters={n_clusters}."
            )
        embedding = LandmarkEmbedding(rows.threads).fit(rows.X, points.X, labels)
        self.landmarks_, self.embedding_ = embedding.landmarks_, embedding.places_
        centers = weighted_means(points, labels[:, None] == np.arange(n_clusters))
        if problem.given_centers is not None:  # they only number the clusters
            centers = _in_order_of(centers, embedding.transform(problem.given_centers))

        inner = FuzzyClusterer(**{k: v for k, v in self.get_params().items() if k != "n_neighbors"})
        inner.n_features_in_, is_usual = n_clusters, self.m == "auto"
        m, reason = (_M, "the usual value") if is_usual else self._select_m(problem)
        stop = problem.stop._replace(movement=self.tol or -1.0)
        embedded = replace(problem, backend=points, sample=points, points=points, stop=stop)
        embedded = replace(embedded, distance=Euclidean(n_clusters))
        solution = inner._solve(embedded, centers, m)
        inner._set_parameters(replace(embedded, backend=self._embedded(problem.backend)), solution)
        fitted = {name: value for name, value in vars(inner).items() if name.endswith("_")}
        self.__dict__.update(fitted, n_features_in_=rows.shape[1], m_reason_=reason)
        self.n_neighbors_, self.embedded_centers_ = graph.n_neighbors, inner.cluster_centers_
        self.cluster_centers_ = weighted_means(rows, inner.predict_proba(points) ** m)
        return list(fit_warnings(inner, embedded, solution))


def _in_order_of(centers: Array, places: Array) -> Array:
    from scipy.optimize import linear_sum_assignment

    return np.asarray(centers[linear_sum_assignment(places @ centers.T, maximize=True)[1]])
