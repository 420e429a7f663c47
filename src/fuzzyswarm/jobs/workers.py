"""The connection to a Dask cluster that the user runs."""

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np

_WAIT_SECONDS = 15  # long enough for a worker to start, and short for a wrong address
# A block that overfills one worker kills the next too, so the attempts must end.
_ATTEMPTS = 5


@contextmanager
def client(address: str) -> Iterator[Any]:
    """Connect to a scheduler whose workers have this version of fuzzyswarm."""
    from distributed import Client

    try:
        connected = Client(address, timeout=_WAIT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(f"--scheduler: no Dask scheduler answers at {address}") from error
    with connected:
        try:
            connected.wait_for_workers(1, _WAIT_SECONDS)
        except TimeoutError as error:
            raise ValueError(f"the cluster has no worker: run dask worker {address}") from error
        ours = version("fuzzyswarm")
        for worker, theirs in connected.run(version, "fuzzyswarm", on_error="return").items():
            if theirs != ours:
                raise ValueError(f"the worker {worker} needs fuzzyswarm {ours}; install it there")
        yield connected


class SentBlocks:
    """Blocks of rows on the workers, which are sent again if their worker is lost."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._files: dict[str, Path] = {}
        self._futures: dict[str, Any] = {}

    def send(self, file: Path) -> Any:
        """Return the future of a saved array."""
        key = f"block-{uuid4().hex}"
        self._retrying(lambda: self._scatter(key, file))
        self._files[key] = file
        return self._futures[key]

    def __call__(self, graph: Any, keys: Any, **options: Any) -> Any:
        """Compute a graph, as a Dask scheduler does."""
        return self._retrying(lambda: self._client.get(graph, keys, **options))

    def __reduce__(self) -> tuple[Any, ...]:
        # A `LocalCluster` pickles Dask's settings, and so this scheduler, to replace a lost worker.
        return type(None), ()

    def _scatter(self, key: str, file: Path) -> None:
        # A block keeps its key, so the graphs that name it stay valid.
        self._futures |= self._client.scatter({key: np.load(file)}, direct=False)

    def _retrying(self, action: Callable[[], Any]) -> Any:
        from distributed import KilledWorker

        for attempt in range(_ATTEMPTS):
            try:
                if attempt:
                    self._client.wait_for_workers(1, _WAIT_SECONDS)
                    held = self._client.who_has()
                    for key, file in self._files.items():
                        if not held.get(key):
                            self._scatter(key, file)
                return action()
            except (CancelledError, KilledWorker, OSError) as error:
                cause = error
                if isinstance(error, TimeoutError) or self._client.status != "running":
                    break
        raise ConnectionError(
            "the cluster lost its scheduler, or keeps losing workers; "
            "check their memory, and run the command again"
        ) from cause
