"""Text formats that declare their columns above the table: GEO, GCT, LRN and ARFF."""

import re
from typing import Any

import numpy as np
import polars as pl

from fuzzyswarm.tables.delimited import parse_lines
from fuzzyswarm.tables.grid import Declared, Grid
from fuzzyswarm.tables.limits import TableError, check_shape

_GEO_BEGIN = r'^"?!(dataset|series_matrix)_table_begin'
_ARFF_DATA = r"(?i)^\s*@data\s*(%.*)?$"
_ARFF_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ARFF_NAME = rf"(?i)^(\s*@attribute\s+(?:{_ARFF_QUOTED}|[^\s{{]+))\s*"
_LRN_ROLES: dict[str, Any] = {"9": "id", "3": "label", "0": "describes"}


def _find(lines: pl.Series, pattern: str) -> int | None:
    return lines.str.contains(pattern).arg_true().first()  # type: ignore[return-value]


def annotated_format(lines: pl.Series) -> str | None:
    top = "\n".join(line for line in lines.head(50) if not line.startswith("# "))
    if re.match(r"\W*#1\.[23]\s*\n\d+\s+\d+", top):
        return "GCT"
    if re.search(r"(?m)^%\s*\d+\s*\n%\s*\d+\s*\n%[\d\s]+\n%", top):
        return "LRN"
    if _find(lines, rf"{_GEO_BEGIN}|^\^[A-Z]+ = ") is not None:
        return "GEO"
    return None if _find(lines, rf"{_ARFF_DATA}|^\s*@relation") is None else "ARFF"


def read_text(lines: pl.Series, separator: str | None) -> Grid:
    """Return the grid of any text, delimited or in one of these formats."""
    kind = annotated_format(lines)
    if kind in ("GCT", "LRN"):
        return _read_gct(lines) if kind == "GCT" else _read_lrn(lines)
    if kind == "GEO" and (begin := _find(lines, _GEO_BEGIN)) is not None:
        return _read_geo(lines, begin, separator)
    if kind == "GEO" and _find(lines, r"^\^(SERIES|PLATFORM|SAMPLE) = ") is not None:
        raise TableError("this GEO family file has no single table; use the series matrix file")
    if kind == "ARFF" and (begin := _find(lines, _ARFF_DATA)) is not None:
        return _read_arff(lines, begin)
    return parse_lines(lines, separator)


def _read_geo(lines: pl.Series, begin: int, separator: str | None) -> Grid:
    end = _find(lines, _GEO_BEGIN.replace("begin", "end"))
    if end is None:
        raise TableError("the GEO table has no end mark, so the download was cut short")
    grid = parse_lines(lines[begin + 1 : end], separator, first_line=begin + 2)
    # A "full" SOFT file adds annotations after the samples, and some of those are numbers.
    samples = [j for j, name in enumerate(grid.row(0)) if re.fullmatch(r"GSM\d+", name)]
    if samples:
        grid.cells = grid.cells.head((samples[-1] + 1) * grid.height)
        grid.widths = np.minimum(grid.widths, samples[-1] + 1)
    return grid


def _body(lines: pl.Series, start: int, names: list[str], height: int, separator: str) -> Grid:
    """Return the rows from `start` on, of which the file has declared the names and the number."""
    if not lines[start:].str.contains(r"\S").any():
        raise TableError("it has a header but no rows")
    if (found := lines[start:].str.contains(r"\S").sum()) < height:
        raise TableError(f"it declares {height:,} rows but has {found:,}, so it was cut short")
    grid = parse_lines(lines[start:], separator, first_line=start + 1, starts_file=False)
    grid.names = [name.strip().strip('"') for name in names]
    grid.widen(len(names))
    return grid


def _read_gct(lines: pl.Series) -> Grid:
    # Version 1.2 has one annotation for each row, its description, and none for the columns.
    counts = [int(count) for count in re.findall(r"\d+", lines[1])]
    height, width, row_notes, column_notes = counts[:4] if len(counts) > 3 else [*counts[:2], 1, 0]
    names = lines[2].split("\t")[: 1 + row_notes + width] if len(lines) > 2 else []
    grid = _body(lines, 3 + column_notes, names, height, "\t")
    grid.declared = dict.fromkeys(range(len(names)), Declared("number"))
    grid.declared |= dict.fromkeys(range(1, 1 + row_notes), Declared(role="describes"))
    grid.declared[0] = Declared("text", "id")
    return grid


def _read_lrn(lines: pl.Series) -> Grid:
    places = lines.head(50).str.starts_with("%").arg_true()[-4:]
    height, _, kinds, names = (lines[place].lstrip("% \t").rstrip() for place in places)
    separator = "\t" if "\t" in names else " "
    grid = _body(lines, places[-1] + 1, re.split(f"{separator}+", names), int(height), separator)
    roles = enumerate(map(_LRN_ROLES.get, kinds.split()))
    grid.declared = {j: Declared(role=role) if role else Declared("number") for j, role in roles}
    return grid


def _read_arff(lines: pl.Series, begin: int) -> Grid:
    import arff

    # The parser lacks three of Weka's features: comments after a line, row weights and dates.
    lines = lines.str.replace(rf"""^((?:{_ARFF_QUOTED}|[^%'"])*)%.*""", "${1}").str.strip_chars()
    weight = r",\s*\{\s*[\d.eE+-]+\s*\}$"
    head, rows = lines[:begin], lines[begin + 1 :].str.replace(weight, "")
    attributes = head.filter(head.str.contains(_ARFF_NAME))
    kinds = attributes.str.replace(_ARFF_NAME, "").str.to_lowercase().to_list()
    filled = (rows != "").arg_true().to_numpy()
    check_shape(len(filled), len(kinds))
    if not len(filled):
        raise TableError("it has a header but no rows")
    if any(kind.startswith("relational") for kind in kinds):
        raise TableError("ARFF's relational attributes hold tables of their own; flatten them")
    # Every cell is read as text, so that one that is no number is refused with its line.
    header = attributes.str.replace(_ARFF_NAME + ".*", "${1} string").str.replace_all(r"\t", " ")
    if not rows.str.contains(",", literal=True).any():  # Weka also parts cells with white space
        rows = rows.str.replace_all(rf"({_ARFF_QUOTED}|\S+)\s+", "${1},")
    if rows.str.starts_with("{").any():
        raise TableError("sparse ARFF is not supported; save it with every value written out")
    try:
        parsed = arff.load(["@relation r", *header, "@data", *rows])
    except arff.ArffException as error:
        line = error.line - len(header) - 1 + begin
        place = f"line {line}" if line > begin + 1 else "the header"
        raise TableError(f"{place} does not fit the ARFF format and its attributes") from error
    names = [name for name, _ in parsed["attributes"]]
    schema = {str(j): pl.String for j in range(len(names))}
    grid = Grid.from_frame(pl.DataFrame(parsed["data"], schema, orient="row"), names)
    grid.lines, grid.line_word = filled + begin + 2, "line"
    for j, kind in enumerate(kinds):
        known: Any = {"{": "category", "d": "date", "s": "text"}.get(kind[:1], "number")
        # Weka takes the last attribute as the class.
        is_class = known == "category" and j == len(kinds) - 1
        grid.declared[j] = Declared(known, "label" if is_class else None)
    if lines[begin + 1 :].str.contains(weight).any():
        grid.notes.append("The rows' weights are not used.")
    return grid
