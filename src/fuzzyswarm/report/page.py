"""A self-contained page: a title, warnings, and sections of text, tables and figures.

Every string is escaped as it enters the page. Its one script holds no data, and the page is
complete without it.
"""

import base64
import hashlib
import io
import json
import re
import threading
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from typing import Any

import jinja2
import matplotlib as mpl
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from fuzzyswarm.words import visible

_SETTINGS = {
    "svg.fonttype": "none",  # The browser draws the text, and it has fonts for every script.
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titley": 1.0,
}
_SETTINGS_IN_USE = threading.Lock()
_RASTER_DPI = 160  # sharp on a dense screen, and still small


@dataclass
class Text:
    """A paragraph."""

    text: str


@dataclass
class Code:
    """Text to copy, such as a command."""

    text: str


@dataclass
class Facts:
    """Short statements, each under its name."""

    facts: dict[str, str]


@dataclass
class Cell:
    """A table cell with a background, a coloured dot, or a bar from 0 to 1 of its width."""

    text: str
    fill: str = ""
    is_dark: bool = False
    dot: str = ""
    bar: float | None = None


@dataclass
class Scale:
    """The key to a Matplotlib colour map."""

    meaning: str
    colors: str
    low: str
    high: str

    @property
    def stops(self) -> str:
        return ",".join(map(to_hex, mpl.colormaps[self.colors](np.linspace(0, 1, 9))))


@dataclass
class Table:
    """Lines of cells. The first cell names its line, and columns in `words` hold no numbers."""

    header: Sequence[object]
    lines: Sequence[Sequence[object]]
    words: Sequence[int] = ()
    is_heat_map: bool = False
    #: The cluster that each line is about, or for a heat map each column after the first.
    clusters: Sequence[object] = ()


@dataclass
class Card:
    """One cluster at a glance. Each line has a name, the cluster's figure and the overall one."""

    cluster: int
    color: str
    name: str
    size: str
    lines: Sequence[tuple[str, str, str]] = ()
    note: str = ""


@dataclass
class Cards:
    """Cards side by side, each at least `width` pixels wide."""

    cards: Sequence[Card]
    width: int = 250


@dataclass
class Bars:
    """A line of spans for each cluster. A span has a start and an end in 0..1, and a style."""

    title: str
    lines: Sequence[Sequence[tuple[float, float, str]]]
    #: Words under the lines, each with a colour or "".
    key: Sequence[tuple[str, str]]


@dataclass
class Search:
    """A box that finds a row's cluster and membership by its name."""

    label: str
    rows: Sequence[Sequence[object]]


@dataclass
class Plot:
    """A figure that `draw(ax=...)` fills, with a `caption` below it or a `title` above it.

    `size` and `margins` (left, bottom, right, top) are in inches. Margins are given because
    measuring them would take longer than drawing.
    """

    draw: Callable[..., object]
    caption: str = ""
    title: str = ""
    size: tuple[float, float] = (4.8, 3.0)
    margins: tuple[float, float, float, float] = (0.85, 0.5, 0.15, 0.3)
    #: The cluster that the whole figure is about.
    cluster: int | None = None
    #: For each cluster whose points `draw` groups under the gid "cluster-k", their memberships and
    #: names in the order of drawing. `draw` may fill it.
    points: dict[int, list[tuple[float, str]]] = field(default_factory=dict)


@dataclass
class Row:
    """Blocks side by side, as many to a line as fit."""

    blocks: Sequence["Block"]


Block = Text | Code | Facts | Scale | Table | Plot | Row | Cards | Bars | Search


@dataclass
class Section:
    """A heading and its blocks. One with no blocks is left out."""

    title: str
    blocks: Sequence[Block]
    is_folded: bool = False


def _axes_for(plot: Plot) -> tuple[Figure, Axes]:
    (width, height), (left, bottom, right, top) = plot.size, plot.margins
    figure = Figure(plot.size, dpi=_RASTER_DPI)
    inner = 1 - (left + right) / width, 1 - (bottom + top) / height
    return figure, figure.add_axes((left / width, bottom / height, *inner))


def _svg(plot: Plot, number: int) -> Markup:
    mpl.rcParams["svg.hashsalt"] = str(number)  # Ids are then repeatable, and unique in the page.
    figure, ax = _axes_for(plot)
    plot.draw(ax=ax)
    file = io.StringIO()
    unstamped = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    FigureCanvasSVG(figure).print_svg(file, metadata=unstamped)
    svg = file.getvalue()
    svg = re.sub(r'<g id="cluster-(\d+)"', r'<g data-cluster="\1"', svg[svg.index("<svg") :])
    svg = re.sub(r'<g id="[^"]*"', "<g", svg)
    # A hundredth of a point is finer than a screen or a printer shows.
    svg = re.sub(
        r'<path d="[^"]*"|<use [^>]*', lambda path: re.sub(r"(\.\d\d)\d+", r"\1", path[0]), svg
    )
    return Markup(svg)  # Matplotlib has escaped the text in it.


@cache
def _template() -> jinja2.Template:
    def finalize(value: Any) -> Any:
        return value if isinstance(value, Markup) else visible(value)

    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=finalize,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    script = files(__package__).joinpath("page.js").read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    environment.globals.update(script=Markup(script), script_hash=digest)
    environment.filters["data"] = lambda value: json.dumps(value, separators=(",", ":"))
    environment.globals["kind"] = lambda block: type(block).__name__
    return environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))


def render_page(
    title: str, sections: Sequence[Section], *, subtitle: str = "", alerts: Sequence[str] = ()
) -> str:
    """Return the page as HTML. The same arguments give the same text.

    Parameters
    ----------
    title : str
    sections : list of Section
    subtitle : str, optional
    alerts : list of str, optional
        Warnings, which come first.
    """
    drawn: list[Plot] = []

    def svg(plot: Plot) -> Markup:
        drawn.append(plot)
        return _svg(plot, len(drawn))

    with _SETTINGS_IN_USE, mpl.rc_context(), warnings.catch_warnings():
        mpl.rcdefaults()  # A user's matplotlibrc could ask for TeX, or for images in other files.
        mpl.rcParams.update(_SETTINGS)  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        return _template().render(
            title=title,
            subtitle=subtitle,
            alerts=alerts,
            sections=[section for section in sections if section.blocks],
            svg=svg,
            version=version("fuzzyswarm"),
        )
