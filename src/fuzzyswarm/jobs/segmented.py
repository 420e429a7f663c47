"""A segmented image: its summary and its files."""

from dataclasses import dataclass
from functools import lru_cache, partial
from importlib.metadata import version
from typing import BinaryIO, cast

import numpy as np

from fuzzyswarm.caching import cached_property
from fuzzyswarm.estimators.records import plain
from fuzzyswarm.images import Picture, Segmentation
from fuzzyswarm.jobs.saved import model_text
from fuzzyswarm.summaries import SegmentationSummary
from fuzzyswarm.tables.folder import Writer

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
        return self._summarize()

    def _summarize(self) -> SegmentationSummary:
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
            "bias_range": _range_of(found),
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

        return segmentation_page(
            self.picture.values,
            self.segmentation,
            self.summary,
            self.command,
            self.picture.format == "NIfTI",
        )

    def writers(self) -> dict[str, Writer]:
        """Return, for each result file, the function that writes it."""
        return self._image_writers() | {
            "model.json": lambda file: file.write(model_text(self.segmentation.model).encode()),
            "report.html": lambda file: file.write(self.report.encode(errors="replace")),
        }

    def _image_writers(self) -> dict[str, Writer]:
        found, suffix = self.segmentation, _suffix(self.picture)
        clusters = range(found.model.n_clusters_)
        # One pass serves as many maps as fit in a bounded block.
        group = max(_CELLS_AT_ONCE // found.labels.size, 1)
        block_from = lru_cache(1)(lambda first: found.memberships(clusters[first : first + group]))

        def write_map(cluster: int, file: BinaryIO) -> None:
            memberships = block_from(cluster - cluster % group)[..., cluster % group]
            _write_image(file, np.rint(255 * memberships).astype(np.uint8))

        def write_field(file: BinaryIO) -> None:
            import tifffile

            tifffile.imwrite(file, np.squeeze(cast(np.ndarray, found.bias_field)))

        return {
            # The cast turns -1 into the type's largest value.
            f"labels{suffix}": lambda file: _write_image(
                file, found.labels.astype(self._label_type)
            ),
            **{f"membership_{k}{suffix}": partial(write_map, k) for k in clusters},
            **({} if found.bias_field is None else {"bias.tif": write_field}),
        }


def _range_of(found: Segmentation) -> list[float] | None:
    if found.bias_field is None:
        return None
    field = found.bias_field if found.kept is None else found.bias_field[found.kept]
    return [float(field.min()), float(field.max())]


def _suffix(picture: Picture) -> str:
    return ".png" if picture.values.ndim == 3 else ".tif"


def _write_image(file: BinaryIO, levels: np.ndarray) -> None:
    if levels.ndim == 2:
        from PIL import Image

        Image.fromarray(levels).save(file, "PNG", compress_level=1)
    else:
        import tifffile

        tifffile.imwrite(file, levels, photometric="minisblack", compression="zlib")
