"""One BLAS thread during a fit. Its idle threads would spin on the cores that the passes need."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


class _SharedLimit:
    """The limit holds for the whole process, so the first fit sets it and the last one lifts it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._fits: set[object] = set()
        self._limiter: Any = None

    @contextmanager
    def __call__(self) -> Iterator[None]:
        fit = object()
        try:
            with self._lock:
                self._fits.add(fit)
                self._limiter = self._limiter or _libraries().limit(limits=1)
            yield
        finally:
            with self._lock:
                self._fits.discard(fit)
                self._lift_if_idle()

    def _lift_if_idle(self) -> None:
        if self._limiter and not self._fits:
            self._limiter.restore_original_limits()
            self._limiter = None

    def forget_other_threads(self) -> None:
        self._lock, self._fits = threading.Lock(), set()
        self._lift_if_idle()


single_threaded_blas = _SharedLimit()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=single_threaded_blas.forget_other_threads)
