"""When a file is streamed, and its way from blocks on disk to an array that an estimator fits."""

import os
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

import numpy as np

from fuzzyswarm.engine.cpu.pool import thread_count
from fuzzyswarm.exceptions import UnreadableRowError
from fuzzyswarm.jobs import workers
from fuzzyswarm.jobs.result import (
    check_row_scaling,
    naming_cells,
    refuse_empty_columns,
    refuse_no_rows,
)
from fuzzyswarm.progress import Progress
from fuzzyswarm.tables import Scaling, Table
from fuzzyswarm.tables.folder import OutputError, ResultFolder
from fuzzyswarm.tables.limits import MAX_BYTES, MAX_CELLS, naming_file
from fuzzyswarm.tables.pieces import PEAK_PER_CELL, needs_more_than
from fuzzyswarm.tables.spill import SpilledTable

#: A file is streamed if reading it whole would take more, on top of the program itself.
MOST_MEMORY = 500_000_000
_INSTALL = 'run pip install "dask[array,dataframe,distributed]"'
_STEPS = 1000


def should_stream(
    source: str | os.PathLike[str],
    stream: bool | None,
    scheduler: str | None,
    reading: dict[str, Any],
    needs_memory: dict[str, Any],
) -> bool:
    """Decide, or refuse. `needs_memory` holds the flags that need every row at once."""
    path = Path(source)
    flags = needs_memory | {
        name: reading[name] for name in ("transpose", "sheet") if reading.get(name)
    }
    obstacle = next((f"--{flag}" for flag, is_given in flags.items() if is_given), None)
    has_dask = all(map(find_spec, ["dask", "pyarrow", *["distributed"] * bool(scheduler)]))
    if stream is False and path.is_dir() and not scheduler:
        raise ValueError(f"{source}: a folder is always streamed; use --stream, or stream=True")
    if not (stream or scheduler or path.is_dir()):
        if stream is False or obstacle or os.fspath(source) == "-" or not path.is_file():
            return False
        with naming_file(os.fspath(source)):
            if has_dask:
                return needs_more_than(MOST_MEMORY, path)
            if path.stat().st_size <= MAX_BYTES and not needs_more_than(_memory_at_hand(), path):
                return False
    if obstacle:
        raise ValueError(
            f"{source}: {obstacle} needs the whole table in memory, so it cannot stream"
        )
    if not has_dask:
        raise ValueError(f"{source}: streaming needs Dask: {_INSTALL}")
    return True


def _memory_at_hand() -> int:
    """Return what the in-memory reader may take: the machine's memory, within its own limit."""
    limit = MAX_CELLS * PEAK_PER_CELL
    if not hasattr(os, "sysconf"):
        return limit
    return min(limit, os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))


class Stream:
    """A table's blocks, read and then scaled, in a scratch folder that is removed on exit."""

    def __init__(self, folder: ResultFolder | None, scheduler: str | None, verbose: bool) -> None:
        # Beside the results, since the system's temporary folder is often held in memory.
        self._parent = folder.nearest if folder else None
        if not folder and "TMPDIR" not in os.environ and os.access("/var/tmp", os.W_OK):
            self._parent = Path("/var/tmp")
        self._scheduler, self._verbose = scheduler, verbose
        self._progress = Progress()
        self.set_aside: Counter[str] = Counter()
        self._heights: list[int] = []

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            # Connect first, so that a wrong address is refused before the file is read.
            self._client = self._scheduler and stack.enter_context(workers.client(self._scheduler))
            scratch = tempfile.TemporaryDirectory(prefix=".unfinished-", dir=self._parent)
            self.scratch = Path(stack.enter_context(scratch)).absolute()
            self._bar = stack.enter_context(ExitStack())
            self._stack = stack.pop_all()
        self._show_progress()
        return self

    def __exit__(self, *error: Any) -> None:
        self._stack.__exit__(*error)

    def read(self, source: str | os.PathLike[str], reading: dict[str, Any]) -> None:
        wishes = {
            name: value for name, value in reading.items() if name not in ("transpose", "sheet")
        }
        self._progress.stage("Reading", _STEPS)
        with self._spilling():
            self.table = SpilledTable(
                os.fspath(source),
                self.scratch,
                lambda share: self._progress.reach(int(share * _STEPS)),
                **wishes,
            )

    def scale(self, scaling: Scaling, fit: bool) -> None:
        """Put scaled rows in place of the values, with the scaling of all rows if `fit`."""
        whole = replace(self.table.block(0), source=self.table.source)
        empty = np.ones(len(whole.features), bool)
        if fit:
            check_row_scaling(whole, scaling)
            scaling = scaling.fitted(map(self.table.block, self.steps("Measuring")))
        self.scaling = scaling
        with self._spilling():
            for index in self.steps("Scaling"):
                rows, reasons = scaling.apply(self.table.block(index))
                self.table.discard_values(index)
                np.save(self._file("rows", index), rows)
                if len(rows) < len(reasons):
                    np.save(self._file("reasons", index), reasons.astype(bytes))
                    self.set_aside.update(reasons[reasons != ""])
                self._heights.append(len(rows))
                empty[empty] = np.isnan(rows[:, empty]).all(axis=0)
        if not any(self._heights):
            refuse_no_rows(whole.source, self.set_aside)
        refuse_empty_columns(whole, empty & fit)

    def steps(self, stage: str) -> Iterator[int]:
        """Yield the blocks' numbers, and show the progress."""
        self._progress.stage(stage, len(self.table))
        for index in range(len(self.table)):
            yield index
            self._progress.reach(index + 1)

    def block(self, index: int) -> tuple[Table, np.ndarray, np.ndarray]:
        """Return a block's table without its values, its scaled rows and its reasons."""
        table, file = self.table.block(index), self._file("reasons", index)
        reasons = np.load(file).astype(str) if file.exists() else np.full(len(table.ids), "")
        return table, np.load(self._file("rows", index)), reasons

    @contextmanager
    def as_array(self, threads: int | None) -> Iterator[Any]:
        """Yield the scaled rows as a Dask array, and name the cell of any row that is refused."""
        import dask
        import dask.array as da

        with self._naming_cells(), ExitStack() as stack:
            filled, width = [], len(self.table.block(0).features)
            sent = workers.SentBlocks(self._client) if self._client else None
            for index in self.steps("Sending"):
                file, shape = self._file("rows", index), (self._heights[index], width)
                if shape[0]:
                    chunk = sent.send(file) if sent else dask.delayed(np.load)(file)
                    filled.append(da.from_delayed(chunk, shape, np.float64))
            local = {"scheduler": "threads", "num_workers": thread_count(threads)}
            stack.enter_context(dask.config.set({"scheduler": sent} if sent else local))
            self._bar.close()  # The fit shows a bar of its own.
            yield da.concatenate(filled)
        self._show_progress()

    def _show_progress(self) -> None:
        self._progress = self._bar.enter_context(Progress(self._verbose))

    def _file(self, kind: str, index: int) -> Path:
        return self.scratch / f"{kind}-{index}.npy"

    @contextmanager
    def _spilling(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise OutputError(
                f"cannot keep the table's blocks in {self.scratch.parent}: "
                f"{error.strerror or error}; choose an --out on a disk with more room"
            ) from error

    @contextmanager
    def _naming_cells(self) -> Iterator[None]:
        try:
            yield
        except UnreadableRowError as error:
            index = int(np.searchsorted(np.cumsum(self._heights), error.row, "right"))
            table, _, reasons = self.block(index)
            with naming_cells(table, reasons):
                row = error.row - sum(self._heights[:index])
                raise UnreadableRowError(row, *error.args[1:]) from None
        except ValueError as error:
            raise ValueError(f"{self.table.source}: {error}") from error
