"""Draw every method on the same small sets: gallery.py docs/images/gallery.png"""

import sys
import warnings

import numpy as np
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from sklearn.datasets import make_circles

from fuzzyswarm.exceptions import FitWarning
from fuzzyswarm.methods import METHODS
from fuzzyswarm.metrics import ari
from fuzzyswarm.report.style import PALETTE

rng = np.random.default_rng(0)


def blobs(*groups: tuple) -> tuple[np.ndarray, np.ndarray]:
    """Return rows and classes, given each class's size, centre and deviations."""
    rows = [rng.normal(center, deviation, (size, 2)) for size, center, deviation in groups]
    return np.vstack(rows), np.repeat(range(len(groups)), [size for size, *_ in groups])


def data_sets() -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Return the sets by name. Class -1 is noise."""
    long, sides = blobs((200, (0, 0), (10, 1)), (200, (0, 6), (10, 1)))
    tight, classes = blobs((100, (0, 0), 1), (100, (8, 0), 1), (100, (4, 7), 1))
    noise = np.vstack([rng.uniform(-10, 18, (30, 2)), rng.normal(300, 30, (3, 2))])
    logs, sizes = blobs((130, (0, 0), 0.25), (130, (1.3, 0.2), 0.25), (130, (1.2, 1.5), 0.25))
    return {
        "round": blobs((130, (0, 0), 1), (130, (4, 0), 1), (130, (2, 3.5), 1)),
        "unequal sizes": blobs((600, (0, 0), 1), (25, (5.5, 3), 0.6)),
        "long": (long @ [[0.8, 0.6], [-0.6, 0.8]], sides),
        "outliers": (np.vstack([tight, noise]), np.append(classes, [-1] * len(noise))),
        "skewed": (np.exp(logs), sizes),
        "rings": make_circles(400, noise=0.05, factor=0.45, random_state=0),
    }


def draw(ax: object, model: object, rows: np.ndarray, classes: np.ndarray) -> None:
    # One of the methods takes only positive values.
    rows = rows - rows.min(axis=0) + 1 if rows.min() <= 0 else rows
    labels = model.set_params(n_clusters=int(classes.max()) + 1).fit_predict(rows)
    places = np.argsort(np.argsort(model.cluster_centers_ @ [1, 0.3]))
    colors = to_rgba_array([*(PALETTE[place] for place in places), "k"])[labels]
    colors[:, 3] = np.where(labels < 0, 1, model.predict_proba(rows).max(axis=1) ** 2).clip(0.1, 1)
    is_near = rows.max(axis=1) < 100
    ax.scatter(*rows[is_near].T, s=5, c=colors[is_near], linewidths=0)
    score = ari(classes[classes >= 0], labels[classes >= 0])
    ax.text(0.03, 0.96, f"{score:z.2f}", transform=ax.transAxes, va="top", fontsize=9)
    ax.set(xticks=[], yticks=[])
    ax.spines[:].set_color("#cccccc")


def main(path: str) -> None:
    warnings.simplefilter("ignore", FitWarning)
    sets = data_sets()
    models = [
        (name, method.build(random_state=0)) for name, method in METHODS.items() if name != "semi"
    ]
    models.insert(2, ("fcm\n--balance", METHODS["fcm"].build(random_state=0, balance=True)))
    figure = Figure((1.6 * len(sets) + 1, 1.1 * len(models)), layout="constrained")
    for (name, model), axes in zip(models, figure.subplots(len(models), len(sets)), strict=True):
        for ax, (title, (rows, classes)) in zip(axes, sets.items(), strict=True):
            draw(ax, model, rows, classes)
            ax.set_title(title if name == "auto" else "", fontsize=11)
        axes[0].set_ylabel(name, rotation=0, ha="right", va="center", fontsize=11)
    figure.savefig(path, dpi=90)


if __name__ == "__main__":
    main(sys.argv[1])
