"""A sparse matrix of terms or genes as a few dense components (latent semantic analysis)."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import normalize

_COMPONENTS = 50  # as is usual for single cells, and as many as `AutoFCM` keeps
_SAMPLE_ROWS = 20_000  # which settle the leading components
_MOST_COLUMNS = 20_000  # the most used. Others add little, and would swell a saved model
_BLOCK_ROWS = 10_000  # whose copies take a few MB


class SparseProjection(TransformerMixin, BaseEstimator):
    """Weigh a sparse matrix's cells, and project its rows on their leading singular vectors.

    Counts are brought to one total in each row, logged, and weighed by inverse document frequency.
    Unless a cell is negative, only a row's direction counts.

    Attributes
    ----------
    columns_ : ndarray of shape (n_columns,)
        The columns that are used.
    weights_ : ndarray of shape (n_columns,)
    total_ : float
        The total that each row of counts is brought to, or 0 for other values.
    is_directional_ : bool
    axes_ : ndarray of shape (n_columns, n_components)
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        from sklearn.utils.extmath import randomized_svd

        X = sparse.csr_array(X)
        self.n_features_in_, X = X.shape[1], X[:: X.shape[0] // _SAMPLE_ROWS + 1]
        uses = np.bincount(X.indices[X.data != 0], minlength=X.shape[1])
        self.columns_ = np.sort(
            np.argsort(-uses, kind="stable")[: min(_MOST_COLUMNS, np.count_nonzero(uses))]
        )
        if not len(self.columns_):
            raise ValueError("the matrix holds nothing but zeros")
        self.is_directional_ = bool(X.data.min() >= 0)
        are_counts = self.is_directional_ and not (X.data % 1).any()
        totals = X.sum(axis=1)
        self.total_ = float(np.median(totals[totals > 0])) if are_counts else 0.0
        self.weights_ = 1 + are_counts * np.log(X.shape[0] / uses[self.columns_]).round(4)
        rows = self._weighed(X)
        axes = randomized_svd(rows, min(_COMPONENTS, *rows.shape), n_iter=5, random_state=0)[2]
        self.axes_ = axes.T.astype(np.float64).round(6)  # short numbers keep a saved model small
        return self

    def _weighed(self, X: Any) -> Any:
        X = sparse.csr_array(X, dtype=np.float32, copy=True)
        if self.total_:
            factors = self.total_ / np.maximum(X.sum(axis=1), 1e-30)
            X.data = np.log1p(abs(X.data) * np.repeat(factors, np.diff(X.indptr)), dtype=np.float32)
        X = X[:, self.columns_]
        X.data *= self.weights_[X.indices]
        return normalize(X, copy=False) if self.is_directional_ else X

    def transform(self, X: Any) -> np.ndarray:
        """Return the components. If only directions count, an empty row has none, and is NaN."""
        X = sparse.csr_array(X)
        points = np.empty((X.shape[0], self.axes_.shape[1]))
        for start in range(0, len(points), _BLOCK_ROWS):
            part = slice(start, start + _BLOCK_ROWS)
            points[part] = self._weighed(X[part]) @ self.axes_
        if self.is_directional_:
            lengths = np.linalg.norm(points, axis=1, keepdims=True)
            points /= np.where(lengths > 0, lengths, np.nan)
        return points
