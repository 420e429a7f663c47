"""Segmenting a GeoTIFF or a NIfTI volume, whose results lie on the input's own grid."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np

from fuzzyswarm.caching import cached_property
from fuzzyswarm.images.pixels import floats_for
from fuzzyswarm.images.scenes import Scene
from fuzzyswarm.images.volumes import Volume
from fuzzyswarm.jobs.segmented import SegmentedImage
from fuzzyswarm.summaries import SegmentationSummary
from fuzzyswarm.tables.folder import Writer


@dataclass(eq=False, repr=False)
class SegmentedVolume(SegmentedImage):
    volume: Volume

    def _image_writers(self) -> dict[str, Writer]:
        found, write = self.segmentation, self.volume.write
        labels = found.labels.astype(self._label_type)
        writers: dict[str, Writer] = {
            "labels.nii.gz": lambda file: write(file, labels, found.model.n_clusters_),
            "memberships.nii.gz": lambda file: write(file, found.memberships(), 1),
        }
        if (field := found.bias_field) is not None:
            writers["bias.nii.gz"] = lambda file: write(
                file, field[..., 0] if field.shape[-1] == 1 else field, 2
            )
        return writers


@dataclass(eq=False, repr=False)
class SegmentedScene(SegmentedImage):
    """Of a large scene, `picture` and `segmentation` hold evenly spaced pixels alone."""

    scene: Scene
    mask: np.ndarray | None

    @property
    def _is_whole(self) -> bool:
        return bool(self.segmentation.labels.shape == self.scene.shape)

    def _predicted(
        self, predict: Callable[[np.ndarray], np.ndarray], blank: Any
    ) -> Iterator[np.ndarray]:
        """Yield each strip's results, with the bands first."""
        for rows, values, kept in self.scene.strips():
            kept = kept if self.mask is None else kept & self.mask[rows]
            bands = np.moveaxis(values, -1, 0).reshape(values.shape[-1], -1)
            is_full = kept.all()
            if not is_full:  # Gathering the kept pixels would take longer than predicting the rest.
                bands = np.where(kept.ravel(), bands, bands[:, [kept.argmax()]])
            pixels = bands.astype(floats_for(values)).T
            pixels = pixels if kept.any() else self.segmentation.centers[[0] * kept.size]
            found = np.atleast_2d(predict(pixels).T).astype(blank.dtype, copy=False)
            found = found if is_full else np.where(kept.ravel(), found, blank)
            yield found.reshape(-1, *kept.shape)

    @cached_property
    def _labels(self) -> list[np.ndarray]:
        if self._is_whole:
            return [self.segmentation.labels.astype(self._label_type)[None]]
        return list(
            self._predicted(
                self.segmentation.model.predict, self._label_type(np.iinfo(self._label_type).max)
            )
        )

    def _summarize(self) -> SegmentationSummary:
        summary, (area, unit) = super()._summarize(), self.scene.pixel_area
        if not self._is_whole:
            count = summary["n_clusters"]
            sizes = sum(
                np.bincount(strip.ravel(), minlength=count)[:count] for strip in self._labels
            )
            summary["shape"], summary["noise_pixels"] = self.scene.shape, 0
            summary["sizes"] = np.asarray(sizes).tolist()
            summary["masked_pixels"] = int(np.prod(self.scene.shape)) - sum(summary["sizes"])
        summary["areas"] = [size * area for size in summary["sizes"]]
        summary["area_unit"] = f"square {unit}"
        return summary

    def _memberships(self) -> Iterator[np.ndarray]:
        found = self.segmentation
        if self._is_whole:
            maps = np.moveaxis(found.memberships(), -1, 0)
            yield maps if found.kept is None else np.where(found.kept, maps, np.nan)
        else:
            yield from self._predicted(found.model.predict_proba, np.float32("nan"))

    def _image_writers(self) -> dict[str, Writer]:
        from matplotlib.colors import to_rgba_array

        from fuzzyswarm.report.overview import colors_of

        def write(file: BinaryIO, *arguments: Any) -> None:
            file.close()
            self.scene.write(file.name, *arguments)

        levels = (255 * to_rgba_array(colors_of(self.segmentation.model))).round().astype(int)
        colors = [tuple(color) for color in levels.tolist()]
        writers: dict[str, Writer] = {
            "labels.tif": lambda file: write(
                file, self._labels, np.iinfo(self._label_type).max, colors
            ),
            "memberships.tif": lambda file: write(file, self._memberships(), np.nan),
        }
        if (field := self.segmentation.bias_field) is not None:
            writers["bias.tif"] = lambda file: write(file, [np.moveaxis(field, -1, 0)], np.nan)
        return writers
