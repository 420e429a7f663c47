"""SIMD vectors for Numba: the only code that speaks LLVM."""
