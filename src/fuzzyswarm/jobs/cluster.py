"""Read a file, scale it, cluster it and write the results."""

import os
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import get_tags

from fuzzyswarm.estimators import cluster_stability
from fuzzyswarm.estimators.diagnostics import structure_warnings
from fuzzyswarm.exceptions import FitWarning
from fuzzyswarm.jobs.command import command_for
from fuzzyswarm.jobs.describing import trivial_causes
from fuzzyswarm.jobs.drift import profiles_of, radii_of
from fuzzyswarm.jobs.fitting import fit_recording_warnings, fit_to_telling_rows, recording_warnings
from fuzzyswarm.jobs.model import TableModel
from fuzzyswarm.jobs.oversampling import synthetic_rows
from fuzzyswarm.jobs.preparing import fit_preparation
from fuzzyswarm.jobs.refitting import Earlier
from fuzzyswarm.jobs.result import Clustering
from fuzzyswarm.jobs.streaming import open_blocks
from fuzzyswarm.methods import METHODS
from fuzzyswarm.preprocessing.scaling import ANGLES, PROFILE_MISSING_SHARE, Scaling
from fuzzyswarm.preprocessing.steps import steps_of, transform_kept
from fuzzyswarm.tables.folder import ResultFolder
from fuzzyswarm.tables.limits import MAX_CLUSTERS
from fuzzyswarm.tables.request import Template

_OF_EVERY_METHOD = {"n_clusters", "n_jobs", "device"}


def cluster_file(
    source: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    method: str | None = None,
    n_clusters: int | str | tuple[int, int] | None = None,
    m: float | str | None = None,
    parameters: dict[str, Any] | None = None,
    scale: str | None = None,
    log2: bool = False,
    profiles: bool = False,
    smote: bool = False,
    stability: int = 0,
    like: str | os.PathLike[str] | None = None,
    random_state: int = 0,
    verbose: bool = False,
    format: str = "csv",
    stream: bool | None = False,
    scheduler: str | None = None,
    **reading: Any,
) -> Clustering:
    """Cluster the rows of a file, as `fuzzyswarm cluster` does.

    Parameters
    ----------
    source : path
        Any file that `read_table` takes, or "-" for standard input. A folder can be streamed.
    out : path, optional
        The folder for the result files. Without it, nothing is written.
    method : str, optional
        A name in `fuzzyswarm.methods.METHODS`. The default is "auto", or "fcm" with `profiles`, `m`
        or a parameter of FCM's.
    n_clusters : int, "auto" or (low, high), optional
    m : float, "auto" or "schwaemmle", optional
        The method's own defaults apply to both.
    parameters : dict, optional
        Further parameters of the estimator, such as `n_jobs`.
    scale : {"auto", "standard", "minmax", "rows", "none"}, optional
        "auto", the usual default, also lets categories and dates shape the clusters, straightens
        skewed amounts and draws in wild cells. The others only scale the numbers.
    log2 : bool, default=False
        Take logarithms before scaling.
    profiles : bool, default=False
        Follow Mfuzz: set aside rows with more than 25% missing, standardise each row and list
        each cluster's core.
    smote : bool, default=False
        Fit to the rows and to synthetic ones that even out the label column's classes.
    stability : int, default=0
        The number of resamples to refit, for each cluster's mean Jaccard overlap.
    like : path, optional
        An earlier run's model.json. Its columns, method and count are used again, and its clusters
        keep their numbers.
    random_state : int, default=0
    verbose : bool, default=False
        Show progress on standard error.
    format : {"csv", "parquet"}, default="csv"
        The format of the memberships and the cores.
    stream : bool or None, default=False
        Read a block at a time. The result then holds a sample of the rows, and the memberships
        are only in their file. None streams a folder or a large file, as the command does.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then run the fit. It implies streaming.
    **reading
        Arguments of `read_table`, such as `id_column`, `label_column` and `columns`.

    Returns
    -------
    Clustering

    Raises
    ------
    ValueError
        For a file or a parameter that cannot be used.
    OSError
        If the results cannot be written, or would replace a file that is not an earlier result.
    """
    earlier = None if like is None or isinstance(like, Template) else Earlier(like)
    options: dict[str, Any] = {"method": method, "n_clusters": n_clusters, "m": m, "scale": scale}
    options |= {"log2": log2, "profiles": profiles, "smote": smote, "stability": stability or None}
    options |= {"format": None if format == "csv" else format, "random_state": random_state}
    is_frame = not isinstance(source, str | os.PathLike)
    options |= reading | {"like": like if earlier else None}
    command = None if is_frame else command_for("cluster", source, options, parameters or {})
    reading["like"] = earlier.model.template if earlier else like

    given = {"n_clusters": n_clusters, "m": m, **(parameters or {})}
    if earlier:
        method, given, profiles, log2, scale = earlier.settings(
            method, given, profiles, log2, scale
        )
    # A setting that belongs to FCM asks for FCM.
    tuned = {name for name, value in given.items() if value is not None} - _OF_EVERY_METHOD
    method = method or ("fcm" if profiles or tuned else "auto")
    model = build_model(
        method, given, random_state=random_state, verbose=verbose, standardize=False
    )
    preferred = preferred_scale(method, model)
    is_automatic = scale == "auto" or not (scale or profiles or log2 or preferred != "standard")
    scaling = scaling_for(
        None if is_automatic else scale, preferred, log2, profiles, angle_of(model)
    )
    folder = None if out is None else ResultFolder(out, inputs=[] if is_frame else [source])
    if folder:
        folder.check(Clustering.file_names(profiles, format))  # Before the work, not after it.

    with open_blocks(
        source,
        reading,
        stream=stream,
        needs_memory={
            "smote": smote,
            "stability": stability,
            "device cuda": model.device == "cuda",
        },
        folder=folder,
        verbose=verbose,
        scheduler=scheduler,
    ) as blocks:
        preparation, sample, notes = fit_preparation(
            blocks,
            scaling,
            is_automatic=is_automatic,
            template=reading["like"],
            is_positive=get_tags(model).input_tags.positive_only,
        )
        blocks.head.notes.extend(notes)
        blocks.prepare(preparation, needs_every_column=True)
        synthetic = synthetic_rows(*blocks.prepared(0), random_state) if smote else None
        with blocks.naming_cells(), blocks.as_array(model.n_jobs) as rows:
            rows = rows if synthetic is None else np.vstack([rows, synthetic])
            if is_automatic:
                messages = fit_to_telling_rows(model, rows, blocks)
            else:
                messages = fit_recording_warnings(model, rows)
            if blocks.are_temporary:
                del model.labels_  # They are lazy, and would outlive the blocks.
            if earlier:
                blocks.label(model, getattr(model, "labels_", None))
                earlier.renumber(blocks, model)
            overlaps = (
                cluster_stability(model, rows, stability, random_state) if stability else None
            )
        blocks.label(model, getattr(model, "labels_", None))
        table_model = TableModel(model, blocks.head.template, preparation, profiles)
        table_model, causes = _with_reference(table_model, sample, is_automatic)
        n_synthetic = None if synthetic is None else len(synthetic)
        found = getattr(model, "method_", method), messages, command, n_synthetic, overlaps
        result = Clustering(blocks, table_model, *found, format=format, earlier=earlier)
        with recording_warnings() as later:
            for warning in [*_test_given_count(result), *map(FitWarning, causes)]:
                warnings.warn(warning, stacklevel=2)
        result.warnings.extend(later)
        result.finish(folder)
    return result


def _with_reference(
    model: TableModel, sample: np.ndarray, is_automatic: bool
) -> tuple[TableModel, list[str]]:
    """Return the model with what it remembers of its rows, and its clusters' trivial causes."""
    rows, reasons = transform_kept(steps_of(model.preparation), sample)
    if not len(rows):
        return model, []
    labels, values, names = (
        model.estimator.predict(rows),
        model.blanked(sample),
        model.template.features,
    )
    reference = {
        "is_automatic": is_automatic,
        "profiles": profiles_of(values, names, model.template.typed),
        "radii": radii_of(model.estimator, rows, labels),
    }
    causes = [] if model.profiles else trivial_causes(names, values[reasons == ""], labels)
    return replace(model, reference=reference), list(causes)


def _test_given_count(result: Clustering) -> list[FitWarning]:
    """Warn of one cloud, which an estimator does only when it chooses the count."""
    model = result.model
    is_given = model.selection_ is None and model.n_clusters_ > 1
    return list(structure_warnings(model, result.rows, result.labels)) if is_given else []


def angle_of(model: Any) -> str | None:
    """Return the model's metric, if it compares the rows' directions."""
    return metric if (metric := getattr(model, "metric", None)) in ANGLES else None


def preferred_scale(method: str, model: Any) -> str:
    # Shifting and stretching the columns would turn each row's direction.
    return "none" if angle_of(model) else METHODS[method].scale


def scaling_for(
    scale: str | None, preferred: str, log2: bool, profiles: bool, angle: str | None = None
) -> Scaling:
    kind = scale or ("rows" if profiles else preferred)
    scaling = Scaling(kind, log2, PROFILE_MISSING_SHARE if profiles else 1.0, angle)
    scaling.check_kind()  # Before a long file is read.
    return scaling


def build_model(method: str, given: dict[str, Any], **if_taken: Any) -> Any:
    """Return a method's estimator, refusing a given parameter that it does not have."""
    if method not in METHODS:
        raise ValueError(f"there is no method {method!r}; choose from {', '.join(METHODS)}")
    model = METHODS[method].build()
    taken = model.get_params()
    given = {name: value for name, value in given.items() if value is not None}
    if unknown := [name for name in given if name not in taken]:
        raise ValueError(f"the method {method} has no parameter {unknown[0]}")
    count = given.get("n_clusters")
    largest = count[-1] if isinstance(count, tuple | list) and count else count
    if isinstance(largest, int | np.integer) and largest > MAX_CLUSTERS:
        raise ValueError(f"{largest:,} clusters are too many; the limit is {MAX_CLUSTERS:,}")
    return model.set_params(**{k: v for k, v in if_taken.items() if k in taken} | given)
