"""What a kernel reads and writes, by address. Whoever passes one keeps its array alive."""

from typing import NamedTuple

from fuzzyswarm.engine.layout import Array


def address_of(array: Array) -> int:
    return int(array.__array_interface__["data"][0])


class Source(NamedTuple):
    """Rows in memory, by address, so that one compiled kernel serves every array layout."""

    address: int
    n_samples: int
    row_stride: int
    column_stride: int
    #: 0 if every row weighs 1.
    sample_weight_address: int

    @classmethod
    def of(cls, X: Array, weights: Array | None = None) -> "Source":
        row_stride, column_stride = (stride // X.itemsize for stride in X.strides)
        sample_weight_address = 0 if weights is None else address_of(weights)
        return cls(address_of(X), len(X), row_stride, column_stride, sample_weight_address)


class Outputs(NamedTuple):
    """The addresses that a pass writes rows' values to, or 0. Matrices are in Fortran order."""

    labels: int = 0
    nearest: int = 0
    second: int = 0
    silhouettes: int = 0
    distances: int = 0
    memberships: int = 0
    grades: int = 0


class Ahead(NamedTuple):
    """The cells to prefetch: a later SIMD block's, a vector's worth at each step."""

    address: int
    step: int
    #: The bytes from one SIMD block to the next.
    span: int
