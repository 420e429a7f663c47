"""What every command does at the terminal: plain lines out, one line for an error."""

import logging
import signal
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NoReturn

import typer

from fuzzyswarm.exceptions import FitWarning
from fuzzyswarm.words import visible


def say(line: str, *, err: bool = False) -> None:
    """Print one line. Control characters from a user's file are shown, not obeyed."""
    stream = sys.stderr if err else sys.stdout
    line = visible(line, kept="")
    encoding = stream.encoding or "utf-8"
    print(line.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def finish(
    lines: Iterable[str], files: Iterable[str], out: object, cautions: list[str], quiet: bool
) -> None:
    """Print what a job found and wrote, and then its warnings."""
    if not quiet:
        for line in lines:
            say(line)
        say(f"Wrote {', '.join(files)} and summary.json to {out}")
    for caution in cautions:
        say(f"Warning: {caution}", err=True)


@contextmanager
def running_a_job(quiet: bool) -> Iterator[None]:
    """Show the library's notices, and turn a refusal into one line and an exit status."""
    logger, handler = logging.getLogger("fuzzyswarm"), logging.StreamHandler()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.WARNING if quiet else logging.INFO)
    # As an exception, a request to stop lets the writer clean up.
    stops = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    stops = [stop for stop in stops if signal.getsignal(stop) != signal.SIG_IGN]  # as by nohup
    earlier = {stop: signal.signal(stop, signal.default_int_handler) for stop in stops}
    try:
        # The command prints the fit's warnings itself, without Python's source lines.
        with warnings.catch_warnings(action="ignore", category=FitWarning):
            yield
    except (ValueError, OSError) as error:
        _fail(str(error), 1)
    except MemoryError:
        _fail("there is not enough memory for this table", 1)
    except KeyboardInterrupt:
        _fail("interrupted", 130)
    finally:
        for stop, action in earlier.items():
            signal.signal(stop, action)
        logger.removeHandler(handler)
        logger.setLevel(level)


def _fail(message: str, status: int) -> NoReturn:
    say(f"Error: {message}", err=True)
    raise typer.Exit(status)
