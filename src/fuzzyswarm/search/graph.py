"""A sample's neighbour graph, its leading eigenvectors, and the clusters that they give."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import eigh
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import eigsh

from fuzzyswarm.caching import cached_property
from fuzzyswarm.engine.layout import Array
from fuzzyswarm.search.neighbors import filled_nearby, nearest
from fuzzyswarm.search.sample import Sample, fixed_generator
from fuzzyswarm.search.swaps import swap_search

_SCALE_NEIGHBOR = 7  # whose distance is a row's own unit (Zelnik-Manor and Perona 2004)
_LEAST_LINK = 1e-4  # so that two stray rows make no piece of their own
_LEAST_CUT = 10  # links. Chance alone leaves gaps that fewer cross
_DENSE_ROWS = 250  # up to which a dense eigendecomposition is the quicker
_FLAT_COLUMNS = 3  # in so few, a graph is nearly planar: its cuts are short and its factors cheap
# Thin curves need many rows, and are cheap in few columns. Elsewhere more rows change few labels.
_FLAT_ROWS, _ROWS = 8192, 2048
_SEARCH_MS = 1.5, 1.05  # the second is for rows so unclustered that the first leaves one empty


def is_flat(sample: Sample) -> bool:
    return sample.shape[1] <= _FLAT_COLUMNS


def rows_for_graph(sample: Sample) -> int:
    return _FLAT_ROWS if is_flat(sample) else _ROWS


class Neighbors:
    """A sample's distinct rows, and the nearest to each. Copies would link only to each other."""

    def __init__(self, sample: Sample, most: int) -> None:
        rows = filled_nearby(sample)
        # Rows are compared by one product, since sorting whole rows is slow.
        keys = (rows * fixed_generator().random(rows.shape[1])).sum(axis=1)
        _, firsts, self.places = np.unique(keys, return_index=True, return_inverse=True)
        self.firsts, weights = firsts, np.bincount(self.places, sample.weights).astype(np.float64)
        self.rows = Sample(rows[firsts].astype(np.float64), weights, sample.threads)
        found = nearest(self.rows.X, self.rows.X, min(most + 1, len(firsts)), sample.threads)
        self.distances, self.indices = (each[:, 1:] for each in found)

    def links(self, n_neighbors: int) -> sparse.csr_array:
        """Return symmetric weights, which fall with distance in the two rows' own units."""
        distances, indices = self.distances[:, :n_neighbors], self.indices[:, :n_neighbors]
        size, width = distances.shape
        if not width:
            return sparse.csr_array(np.ones((1, 1)))
        units = np.maximum(distances[:, min(_SCALE_NEIGHBOR, width) - 1], 1e-150)
        weights = np.exp(-np.minimum(distances / units[:, None] * distances / units[indices], 50))
        parts = (weights + _LEAST_LINK).ravel(), indices.ravel(), np.arange(size + 1) * width
        links = sparse.csr_array(parts, shape=(size, size))
        return (links + links.T).tocsr()


class Cut(NamedTuple):
    """How well a partition follows a graph."""

    #: The mean share of a cluster's links that leave it.
    conductance: float
    #: The share of the links that lie within clusters, less what chance would give (Newman 2006).
    modularity: float


def _leading(matrix: sparse.csr_array, count: int, is_planar: bool) -> tuple[Array, Array]:
    size = matrix.shape[0]
    if size <= max(_DENSE_ROWS, 4 * count):
        values, vectors = eigh(matrix.toarray(), subset_by_index=(max(size - count, 0), size - 1))
    else:
        # Long thin clusters crowd their eigenvalues near 1, where plain Lanczos steps are slow.
        how = {"sigma": 1 + 1e-6} if is_planar else {"which": "LA", "ncv": max(2 * count + 1, 32)}
        start = fixed_generator().random(size)
        values, vectors = eigsh(matrix, count, v0=start, tol=1e-5, **how)
    order = np.argsort(-values)
    return values[order], vectors[:, order]


class Graph:
    """The links between neighbours, for spectral clustering (Ng, Jordan and Weiss 2002).

    It gives up to `most` clusters. `regularization` is the share of the mean degree that is added
    to every degree, which keeps loosely tied rows from taking eigenvectors (Qin and Rohe 2013).
    With `density`, a row's links weaken by that power of its spacing, so noise is cheap to cut.
    """

    def __init__(
        self,
        neighbors: Neighbors,
        n_neighbors: int,
        most: int,
        regularization: float = 0,
        density: float = 0,
    ) -> None:
        self.neighbors, self.links = neighbors, neighbors.links(n_neighbors)
        self.n_neighbors = min(n_neighbors, neighbors.indices.shape[1])
        if density and self.n_neighbors:
            spacing = neighbors.distances[:, :n_neighbors].mean(axis=1) + 1e-300
            factors = np.clip(np.quantile(spacing, 0.25) / spacing, _LEAST_LINK, 1) ** density
            self.links = (self.links * factors * factors[:, None]).tocsr()
        self.regularization, self._most, self._partitions = regularization, most, dict[int, Array]()

    @cached_property
    def spectrum(self) -> tuple[Array, Array]:
        """The normalised Laplacian's least eigenvalues, and their vectors as columns.

        Each piece of the graph is solved alone, since Lanczos steps miss repeated eigenvalues.
        """
        degrees = self.links.sum(axis=1)
        roots = sparse.diags_array((degrees + self.regularization * degrees.mean()) ** -0.5)
        matrix = (roots @ self.links @ roots).tocsr()
        n_pieces, pieces = connected_components(self.links, directed=False)
        count, is_planar = self._most + 1, is_flat(self.neighbors.rows)
        found = []
        for piece in np.argsort(-np.bincount(pieces), kind="stable")[:count]:
            rows = np.flatnonzero(pieces == piece)
            part = matrix if n_pieces == 1 else matrix[rows][:, rows]
            values, vectors = _leading(part, max(count - n_pieces + 1, 1), is_planar)
            found += [
                (1 - value / values[0], rows, vectors[:, j]) for j, value in enumerate(values)
            ]
        found = sorted(found, key=lambda each: each[0])[:count]
        vectors = np.zeros((len(pieces), len(found)))
        for column, (_, rows, vector) in zip(vectors.T, found, strict=True):
            column[rows] = vector
        return np.array([each[0] for each in found]), vectors

    def embedding(self, n_clusters: int) -> Sample:
        """Return each distinct row's direction among the leading eigenvectors."""
        rows, vectors = self.neighbors.rows, self.spectrum[1][:, :n_clusters].copy()
        if (is_left := ~vectors.any(axis=1)).any():  # smaller pieces join the nearest larger one
            places = nearest(rows.X[~is_left], rows.X[is_left], 1, rows.threads)[1]
            vectors[is_left] = vectors[~is_left][places[:, 0]]
        return rows.like(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))

    def partition(self, n_clusters: int) -> Array:
        """Return the cluster of each row of the sample. No seed changes it."""
        if n_clusters not in self._partitions:
            points = self.embedding(n_clusters)
            seeds = points.seed(points.distinct(n_clusters), fixed_generator())
            for m in _SEARCH_MS:
                labels = swap_search(points, seeds, m, patience=2)[1].labels
                if np.bincount(labels, minlength=len(seeds)).all():
                    break
            self._partitions[n_clusters] = labels[self.neighbors.places]
        return self._partitions[n_clusters]

    def gap(self, n_clusters: int) -> float:
        """Return the logarithm of the ratio of the next eigenvalue to this count's last."""
        values = self.spectrum[0]
        if len(values) <= n_clusters:
            return 0.0
        # An eigenvalue is about the share of the links that are cut.
        last, following = values[n_clusters - 1 : n_clusters + 1] + _LEAST_CUT / self.links.nnz
        return float(np.log(following / last))

    def cut(self, labels: Array) -> Cut:
        """Judge a partition of the sample."""
        size, links, labels = labels.max() + 1, self.links, labels[self.neighbors.firsts]
        pairs = np.repeat(labels * size, np.diff(links.indptr)) + labels[links.indices]
        between = np.bincount(pairs, links.data, size * size).reshape(size, size) / links.data.sum()
        volumes = between.sum(axis=1)
        inner, volumes = between.diagonal()[volumes > 0], volumes[volumes > 0]
        return Cut(float(1 - (inner / volumes).mean()), float(inner.sum() - volumes @ volumes))


def graphs_of(sample: Sample, most: int) -> list[Graph]:
    """Return the usual graph, then others. Sparse ones follow curves; dense ones resist noise."""
    if is_flat(sample):
        near = Neighbors(sample, 20)
        kinds = (12, 0.5), (5, 0), (20, 1.5)
        return [Graph(near, size, most, density=power) for size, power in kinds]
    near = Neighbors(sample, 30)
    return [dense_graph(near, most), Graph(near, 10, most, regularization=0.01)]


def dense_graph(near: Neighbors, most: int) -> Graph:
    return Graph(near, 30, most, regularization=0.1)
