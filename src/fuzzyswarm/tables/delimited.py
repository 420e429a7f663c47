"""Delimited text to a grid: find the separator, then let polars split the cells."""

import csv
import io
import re
from collections import Counter

import numpy as np
import polars as pl

from fuzzyswarm.tables.grid import Grid, in_parallel
from fuzzyswarm.tables.limits import TableError, check_shape

SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_BLOCK = 1 << 20  # characters, which stay in the cache
_SAMPLE_LINES, _SAMPLE_LINE_LENGTH = 200, 20_000  # few enough to be split in Python
_NUMBER = re.compile(r"\s*[-+−(]?[$€£]?[.,]?\d[\d.,]*([eE][-+]?\d+)?[%)]?\s*")
_SPACED_DECIMAL_COMMAS = re.compile(r"\d,\d+ +-?\d+,\d")
_FILLED = r"[^\s\x1a]"  # Old DOS programs end a file with Ctrl-Z.
_QUOTED = r'"(?:[^"]|"")*"'


def split_lines(text: str) -> pl.Series:
    """Return the lines of a text, whichever line ends it has."""
    blocks, start, end = [], 0, 0
    while end >= 0:
        end = text.find("\n", start + _BLOCK)
        block = text[start:] if end < 0 else text[start:end].removesuffix("\r")
        if "\r" in block:
            block = block.replace("\r\n", "\n").replace("\r", "\n")
        blocks.append(pl.Series("line", block.split("\n"), pl.String))
        start = end + 1
    return pl.concat(blocks)


def ends_in_quote(text: str) -> bool:
    """Whether lines that start a row end inside a quoted cell."""
    return text.count('"') % 2 == 1 and re.search(r'(?<!\w)"', text) is not None


def parse_lines(
    lines: pl.Series, separator: str | None, first_line: int = 1, starts_file: bool = True
) -> Grid:
    """Split lines into cells. A separator of " " stands for any run of spaces and tabs."""
    sample = _sample(lines)
    if not sample:
        raise TableError("it is empty")
    separator = SEPARATOR_NAMES.get(separator or "", separator) or _find_separator(sample)
    if len(separator.encode()) != 1:
        raise TableError(f"--separator takes one character, tab or space, not {separator!r}")
    lines = lines.head(int(lines.str.contains(_FILLED).arg_true()[-1]) + 1)
    # Editors trim the tabs at the end of a line, and with them a row's last empty cells.
    short_rows_allowed, found = separator == "\t", separator
    lines = _unmark_comments(lines) if starts_file else lines
    if separator == " ":
        lines, separator = _spaces_to_tabs(lines, starts_file), "\t"
    elif separator == "\t" and (retabbed := _with_tabs_for_spaces(lines)) is not None:
        lines = retabbed
    elif sum(f"{separator} " in line for line in sample) > 0.9 * len(sample):
        lines = lines.str.replace_all(f"({_QUOTED})|({re.escape(separator)}) +", "${1}${2}")
    elif lines.str.contains(f'{separator} "', literal=True).any():
        spaced = f"({_QUOTED})|({re.escape(separator)}) +({_QUOTED})"
        lines = lines.str.replace_all(spaced, "${1}${2}${3}")
    grid = _split_cells(lines, separator, first_line)
    grid.short_rows_allowed, grid.separator = short_rows_allowed, found
    return grid


def _sample(lines: pl.Series) -> list[str]:
    filled = lines.filter(lines.str.contains(_FILLED))
    spread = filled.gather_every(len(filled) // _SAMPLE_LINES + 1)
    return spread.str.slice(0, _SAMPLE_LINE_LENGTH).to_list()


def _find_separator(sample: list[str]) -> str:
    """Return the separator that sets the most numbers free, or else the most cells."""

    def numbers(separator: str) -> tuple[int, int]:
        rows = [next(csv.reader([line], delimiter=separator)) for line in sample]
        # A mark that parts lists within cells, as in "1;2;3", gives each line another width.
        usual = Counter(map(len, rows)).most_common(1)[0][0]
        cut = (len(line) == _SAMPLE_LINE_LENGTH for line in sample)
        even = (row for row, is_cut in zip(rows, cut, strict=True) if len(row) == usual or is_cut)
        cells = [cell for row in even if len(row) > 1 for cell in row]
        return sum(_NUMBER.fullmatch(cell) is not None for cell in cells), len(cells)

    half = len(sample) / 2
    common = [mark for mark in "\t;|," if sum(mark in line for line in sample) >= half]
    best = max(common, key=numbers) if len(common) > 1 else "".join(common) or " "
    if best == "," and sum(bool(_SPACED_DECIMAL_COMMAS.search(line)) for line in sample) >= half:
        return max(" ,", key=numbers)
    return best


def _unmark_comments(lines: pl.Series) -> pl.Series:
    """Drop the "# " that NumPy and gnuplot put before a header."""
    head = lines.head(_SAMPLE_LINES)
    comments = int(head.str.starts_with("# ").not_().arg_max() or 0)
    if not comments or re.match(r"# (of|[,;\t])", lines[comments - 1]):
        return lines
    return lines.scatter(comments - 1, lines[comments - 1][2:])


def _spaces_to_tabs(lines: pl.Series, starts_file: bool) -> pl.Series:
    trimmed = lines.str.strip_chars()
    split = trimmed.str.replace_all(rf"({_QUOTED}|[^ \t]+)[ \t]+", "${1}\t")
    widths = split.str.count_matches("\t", literal=True).to_numpy()
    filled = (trimmed != "").to_numpy()
    usual = Counter(widths[filled][-_SAMPLE_LINES:].tolist()).most_common(1)[0][0]
    # A title's or a comment's words are not cells.
    above = np.arange(len(lines)) < np.argmax(filled & (widths == usual))
    prose = pl.Series(above & (widths > usual) & starts_file) | trimmed.str.starts_with("# ")
    return trimmed.str.replace_all("\t", " ").zip_with(prose, split)


def _with_tabs_for_spaces(lines: pl.Series) -> pl.Series | None:
    """Mend short lines that have spaces for some tabs, in a table whose cells hold no spaces."""
    tabs = lines.str.count_matches("\t", literal=True)
    usual = tabs.mode().max()
    if not ((tabs < usual) & lines.str.contains(" ", literal=True)).any():
        return None
    mended = lines.str.strip_chars_end().str.replace_all(" *\t *| +", "\t")
    fits = (tabs < usual) & (mended.str.count_matches("\t", literal=True) == usual)
    # A title has no tab and no number, and stands above another line of words.
    numbers = mended.str.count_matches(r"(^|\t)[-+.]?\d")
    fits &= (tabs > 0) | (2 * numbers > usual) | (2 * numbers.shift(-1, fill_value=0) > usual)
    has_spaced_cells = lines.filter(tabs == usual)[1:].str.contains(r"[^\t ] +[^\t ]").any()
    return mended.zip_with(fits, lines) if fits.any() and not has_spaced_cells else None


def _split_cells(lines: pl.Series, separator: str, first_line: int) -> Grid:
    mark = re.escape(separator)
    # Where no cell starts with a quote, a quote is a letter, as in 5" or 3"-UTR.
    quoted = bool(lines.str.contains(f'(?:^|{mark})"').any())
    starts = np.arange(len(lines))
    bare = lines
    if quoted:
        try:
            lines, starts = _join_quoted_breaks(lines, mark, first_line)
        except TableError:
            if (mended := _with_stray_quotes_escaped(lines, separator)) is None:
                raise
            lines = mended
        bare = in_parallel(lines, pl.first().str.replace_all(_QUOTED, ""))
    widths = (
        in_parallel(bare, pl.first().str.count_matches(separator, literal=True))
        .to_numpy()
        .astype(np.int64)
        + 1
    )
    width = int(widths.max())
    check_shape(len(lines), width)
    if width * len(lines) > 20 * widths.sum() + 10**6:
        line = first_line + starts[widths.argmax()]
        raise TableError(f"line {line} has {width:,} cells, far more than the other lines")

    # A header of our own fixes the width, whatever the first line holds.
    rows = lines.to_frame(separator.join(map(str, range(width))))
    rows.write_csv(text := io.BytesIO(), quote_style="never")
    quote = '"' if quoted else None
    frame = pl.read_csv(text.getvalue(), separator=separator, quote_char=quote, infer_schema=False)
    return Grid(pl.concat(frame.get_columns()), starts + first_line, widths)


def _with_stray_quotes_escaped(lines: pl.Series, separator: str) -> pl.Series | None:
    """Take quotes that enclose no cell as text, if their lines then have the usual width."""
    mark, mended = re.escape(separator), lines.clone()
    cell = re.compile(f"(?:^|{mark})(?:({_QUOTED})(?={mark}|$)|([^{mark}]*))")
    bare = lines.filter(lines != "").str.replace_all(_QUOTED, "")
    usual = bare.str.count_matches(separator, literal=True).mode().max()
    sound = f'(?:{_QUOTED}|[^"{mark}]*)'
    places = lines.str.contains(f"^{sound}(?:{mark}{sound})*$").not_().arg_true()
    # The mark in front gives an empty first cell a match of its own.
    rows = [cell.findall(f" {separator}{line}")[1:] for line in lines.gather(places)]
    if any(len(row) - 1 != usual for row in rows):
        return None
    cells = ([whole or '"' + text.replace('"', '""') + '"' for whole, text in row] for row in rows)
    return mended.scatter(places, [separator.join(row) for row in cells])


def _join_quoted_breaks(
    lines: pl.Series, mark: str, first_line: int
) -> tuple[pl.Series, np.ndarray]:
    """Return one text for each row, and the line that each starts on."""
    odd = lines.str.count_matches('"', literal=True).to_numpy() % 2
    continues = (np.cumsum(odd) - odd) % 2 == 1
    starts = np.flatnonzero(~continues)
    if continues.any():
        parts = pl.DataFrame({"line": lines, "row": np.cumsum(~continues)})
        lines = parts.group_by("row", maintain_order=True).agg(pl.col("line").str.join("\n"))[
            "line"
        ]
    cell = f'(?:{_QUOTED}|[^"{mark}\n]*)'
    broken = in_parallel(lines, ~pl.first().str.contains(f"^{cell}(?:{mark}{cell})*$")).arg_true()
    if len(broken):
        raise TableError(
            f'line {first_line + starts[broken[0]]} has a quote (") that does not enclose a cell: '
            "close it or remove it"
        )
    return lines, starts
