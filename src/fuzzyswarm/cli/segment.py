"""`fuzzyswarm segment`."""

import sys
from typing import Annotated

from typer import Argument, Option

from fuzzyswarm.cli import options

Image = Annotated[
    str, Argument(metavar="FILE", help="PNG, JPEG or TIFF; a TIFF's pages are one volume.")
]
Mask = Annotated[
    str | None, Option(metavar="FILE", help="An image of the same size; its black is left out.")
]
Smooth = Annotated[bool, Option("--smooth", help="Use neighbouring pixels against noise.")]


def segment(
    file: Image,
    out: options.Out = None,
    clusters: options.Clusters = None,
    method: options.Method = "fcm",
    m: options.Fuzzifier = None,
    mask: Mask = None,
    smooth: Smooth = False,
    metric: options.Metric = None,
    balance: options.Balance = False,
    settings: options.Settings = None,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    device: options.Device = None,
    quiet: options.Quiet = False,
) -> None:
    """Cluster the pixels of an image.

    Writes labels.png, a membership map for each cluster, summary.json, model.json and report.html.
    """
    from fuzzyswarm.cli.terminal import finish, running_a_job

    with running_a_job(quiet):
        n_clusters = options.parse_clusters(clusters)
        out = out or options.default_folder(file, "segments")
        parameters = {"n_jobs": threads, "device": device, "metric": metric}
        parameters |= {"balance": balance or None} | options.parse_settings(settings)

        from fuzzyswarm.cli.messages import aligned
        from fuzzyswarm.images.words import statements
        from fuzzyswarm.jobs import segment_file
        from fuzzyswarm.words import listed

        result = segment_file(
            file,
            out,
            method=method,
            n_clusters=n_clusters,
            m=options.parse_fuzzifier(m),
            parameters=parameters,
            mask=mask,
            smooth=smooth,
            random_state=seed,
            verbose=sys.stderr.isatty() and not quiet,
        )
    sizes = listed(result.summary["sizes"], 20)
    said = statements(result.summary) | {"Sizes": sizes}
    lines = [f"Segmented {file}", *aligned(said.items())]
    labels, *maps, model, report = result.writers()
    files = [labels, " to ".join(dict.fromkeys([maps[0], maps[-1]])), model, report]
    finish(lines, files, out, result.warnings, quiet)
