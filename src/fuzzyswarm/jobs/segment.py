"""Read an image, segment it and write the results."""

import os
from dataclasses import dataclass
from functools import lru_cache, partial
from importlib.metadata import version
from typing import Any, BinaryIO, cast

import numpy as np

from fuzzyswarm.caching import cached_property
from fuzzyswarm.estimators.records import plain
from fuzzyswarm.images import Picture, Segmentation, read_image, read_mask, segment
from fuzzyswarm.jobs.cluster import build_model
from fuzzyswarm.jobs.command import command_for
from fuzzyswarm.jobs.fitting import recording_warnings
from fuzzyswarm.jobs.saved import model_text
from fuzzyswarm.summaries import SegmentationSummary
from fuzzyswarm.tables.folder import ResultFolder, Writer

_CELLS_AT_ONCE = 1 << 26  # 256 MB of float32 memberships


@dataclass(eq=False, repr=False)
class SegmentedImage:
    """The result of `segment_file`.

    Attributes
    ----------
    picture : Picture
        What was read.
    segmentation : Segmentation
    source, method : str
    warnings : list of str
    command : str
        The shell command that repeats the run.
    """

    picture: Picture
    segmentation: Segmentation
    source: str
    method: str
    warnings: list[str]
    command: str

    @property
    def _label_type(self) -> type[np.uint8] | type[np.uint16]:
        return np.uint8 if self.segmentation.model.n_clusters_ < 256 else np.uint16

    @cached_property
    def summary(self) -> SegmentationSummary:
        """What was read, chosen and found, in plain values, as in summary.json."""
        found, model = self.segmentation, self.segmentation.model
        clustered = found.labels.size if found.kept is None else int(found.kept.sum())
        summary: SegmentationSummary = {
            "version": version("fuzzyswarm"),
            "input": self.source,
            "shape": found.labels.shape,
            "channels": self.picture.channels,
            "type": self.picture.values.dtype.name,
            "masked_pixels": found.labels.size - clustered,
            "notes": self.picture.notes,
            "method": self.method,
            "seed": model.random_state,
            "noise_levels": plain(found.noise_levels),
            "n_clusters": model.n_clusters_,
            "rival_counts": model.rival_counts_,
            "selection": model.selection_,
            "m": model.m_,
            "m_reason": model.m_reason_,
            "centers": found.centers.tolist(),
            "sizes": found.sizes.tolist(),
            "noise_pixels": clustered - found.sizes.sum(),
            "no_cluster_value": np.iinfo(self._label_type).max,
            "warnings": self.warnings,
        }
        return cast(SegmentationSummary, plain(summary))

    @property
    def report(self) -> str:
        """The page, as in report.html."""
        from fuzzyswarm.report.segmentation import segmentation_page

        return segmentation_page(self.picture.values, self.segmentation, self.summary, self.command)

    def writers(self) -> dict[str, Writer]:
        """Return, for each result file, the function that writes it."""
        found, suffix = self.segmentation, _suffix(self.picture)
        clusters = range(found.model.n_clusters_)
        # One pass serves as many maps as fit in a bounded block.
        group = max(_CELLS_AT_ONCE // found.labels.size, 1)
        block_from = lru_cache(1)(lambda first: found.memberships(clusters[first : first + group]))

        def write_map(cluster: int, file: BinaryIO) -> None:
            memberships = block_from(cluster - cluster % group)[..., cluster % group]
            _write_image(file, np.rint(255 * memberships).astype(np.uint8))

        return {
            # The cast turns -1 into the type's largest value.
            f"labels{suffix}": lambda file: _write_image(
                file, found.labels.astype(self._label_type)
            ),
            **{f"membership_{k}{suffix}": partial(write_map, k) for k in clusters},
            "model.json": lambda file: file.write(model_text(found.model).encode()),
            "report.html": lambda file: file.write(self.report.encode(errors="replace")),
        }


def _suffix(picture: Picture) -> str:
    return ".png" if picture.values.ndim == 3 else ".tif"


def _write_image(file: BinaryIO, levels: np.ndarray) -> None:
    if levels.ndim == 2:
        from PIL import Image

        Image.fromarray(levels).save(file, "PNG", compress_level=1)
    else:
        import tifffile

        tifffile.imwrite(file, levels, photometric="minisblack", compression="zlib")


def _kept(picture: Picture, mask: str | os.PathLike[str] | None) -> np.ndarray | None:
    if mask is None:
        return picture.opaque
    kept, shape = read_mask(mask), picture.values.shape[:-1]
    if kept.shape not in (shape, shape[-2:]):
        sizes = [" x ".join(map(str, each[::-1])) for each in (kept.shape, shape)]
        raise ValueError(f"{mask}: the mask is {sizes[0]} pixels, but the image is {sizes[1]}")
    return kept if picture.opaque is None else kept & picture.opaque


def segment_file(
    source: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    method: str = "fcm",
    n_clusters: int | str | tuple[int, int] | None = None,
    m: float | str | None = None,
    parameters: dict[str, Any] | None = None,
    mask: str | os.PathLike[str] | None = None,
    smooth: bool = False,
    random_state: int = 0,
    verbose: bool = False,
) -> SegmentedImage:
    """Segment an image file, as `fuzzyswarm segment` does.

    Parameters that are not listed here are `cluster_file`'s, as are the errors.

    Parameters
    ----------
    source : path
        A PNG, JPEG, TIFF, BMP, GIF or WebP file. The pages of a TIFF are one volume.
    mask : path, optional
        An image of the same size. Pixels that are black in it are left out.
    smooth : bool, default=False
        Use neighbouring pixels against noise.

    Returns
    -------
    SegmentedImage
    """
    given = {"n_clusters": n_clusters, "m": m, **(parameters or {})}
    model = build_model(method, given, random_state=random_state, verbose=verbose)
    folder = None if out is None else ResultFolder(out, inputs=filter(None, [source, mask]))
    picture = read_image(source)
    kept = _kept(picture, mask)
    if folder:
        folder.check([f"labels{_suffix(picture)}", "model.json", "report.html"])

    with recording_warnings() as messages:
        try:
            found = segment(picture.values, method=model, mask=kept, smooth=smooth, channel_axis=-1)
        except ValueError as error:
            raise ValueError(f"{source}: {error}") from error

    options = {"method": method, "n_clusters": n_clusters, "m": m, "mask": mask, "smooth": smooth}
    options["random_state"] = random_state
    command = command_for("segment", source, options, parameters or {})
    result = SegmentedImage(picture, found, os.fspath(source), method, messages, command)
    if folder:
        folder.write(result.writers(), result.summary)
    return result
