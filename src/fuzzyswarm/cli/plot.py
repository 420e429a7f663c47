"""`fuzzyswarm plot`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fuzzyswarm.cli.terminal import running_a_job, say


def plot(
    results: Annotated[
        Path, Argument(metavar="RESULTS", help="The folder of a run with profiles.")
    ],
    format: Annotated[str, Option("--format", metavar="pdf|svg|png")] = "pdf",
    mark: Annotated[
        list[str] | None,
        Option(metavar="GENES", help="Genes to name in the heat map, with commas."),
    ] = None,
) -> None:
    """Draw profile panels and a heat map for a paper, into the folder of results."""
    with running_a_job(quiet=False):
        from fuzzyswarm.jobs.plotting import plot_results

        paths = plot_results(results, format=format, mark=mark or ())
    say(f"Wrote {' and '.join(map(str, paths))}")
