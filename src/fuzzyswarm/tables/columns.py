"""Which column is the id, which the label, and which are features."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from fuzzyswarm.caching import cached_property
from fuzzyswarm.tables import names as naming
from fuzzyswarm.tables.layout import Layout
from fuzzyswarm.tables.limits import NamedError, TableError
from fuzzyswarm.tables.request import Request, refuse_missing
from fuzzyswarm.tables.statistics import ColumnStatistics
from fuzzyswarm.words import listed

_LABEL_LIKE = "named like a label"


@dataclass
class Column:
    """What one column holds. `heading` is its name in the file, which may be blank."""

    position: int
    name: str
    heading: str
    statistics: ColumnStatistics
    #: Given a position, these return the column's first cells and its count of distinct ones.
    head: Callable[[int], pl.Series]
    count_distinct: Callable[[int], int]

    def __post_init__(self) -> None:
        found, j = self.statistics, self.position
        self.height, self.numbers, self.words = found.height, found.numbers[j], found.words[j]
        self.low, self.high, self.is_whole = found.low[j], found.high[j], found.whole[j]
        self.is_text = self.words > self.numbers

    @cached_property
    def distinct(self) -> int:
        return self.count_distinct(self.position)

    @property
    def distinct_share(self) -> float:
        return self.distinct / self.height


@dataclass
class Roles:
    """The columns by role, and the reason for each one that has none."""

    id: Column | None
    label: Column | None
    features: list[Column]
    set_aside: dict[str, str]


def find_roles(
    layout: Layout,
    statistics: ColumnStatistics,
    head: Callable[[int], pl.Series],
    count_distinct: Callable[[int], int],
    request: Request,
) -> Roles:
    """Give each column its role. What the user names overrules what the cells suggest."""
    names = naming.distinct_names(layout.names)
    headings = layout.names if layout.has_header else names
    table = [
        Column(j, name, headings[j], statistics, head, count_distinct)
        for j, name in enumerate(names)
    ]
    columns, exclude = request.columns, request.exclude
    id_column, label_column = request.id_and_label(names)
    # A model's features go by their exact names, and unlike other features they may be empty.
    if needed := request.needed:
        refuse_missing(needed, names)
    id_at, label_at = _one(id_column, names, "--id"), _one(label_column, names, "--label")
    chosen = naming.find_columns(columns, names, "--columns") if columns else []
    if needed:
        places = {column.name: column.position for column in table}
        chosen = [places[name] for name in needed]
        if taken := [names[j] for j in (id_at, label_at) if j is not None and j in chosen]:
            raise TableError(f"the model needs the column {taken[0]!r} as a feature")
    excluded = set(naming.find_columns(exclude, names, "--exclude") if exclude else [])
    named = {id_at, label_at, *chosen, *excluded}

    free = [column for column in table if column.position not in named]
    reasons = {column.position: _reason_against(column) for column in free}
    filled = [column for column in table if reasons.get(column.position) != "empty"]
    if label_at is None:
        label_at = _find_label(
            free, reasons, filled if layout.label_may_be_last else [], layout.has_header
        )
    if id_at is None:
        id_at = _find_id([column for column in free if column.position != label_at], reasons)
    if chosen:
        reasons = dict.fromkeys(reasons, "not in the model" if needed else "not in --columns")
    else:
        chosen = [position for position, reason in reasons.items() if reason is None]
    reasons |= dict.fromkeys(excluded, "in --exclude")

    features = [table[j] for j in chosen if j not in excluded and j not in (id_at, label_at)]
    set_aside = {
        names[j]: reason
        for j, reason in sorted(reasons.items())
        if reason and j not in (id_at, label_at) and (table[j].heading or reason != "empty")
    }
    if not features:
        others = listed([f"{name}: {reason}" for name, reason in set_aside.items()])
        raise TableError(
            "no column of measurements is left"
            + (f" ({others})" if others else "")
            + "; name some with --columns"
        )
    for column in features:
        _check_numbers(column)
        if not (needed or column.numbers):
            raise TableError(f"column {column.name!r} has no values")
    id_, label = (None if j is None else table[j] for j in (id_at, label_at))
    return Roles(id_, label, features, set_aside)


def _one(wanted: str | None, names: list[str], flag: str) -> int | None:
    if wanted is None:
        return None
    found = naming.find_columns([wanted], names, flag)
    if len(found) != 1:
        raise TableError(f"{flag} takes one column")
    return found[0]


def _reason_against(column: Column) -> str | None:
    """Return why the column is not a feature, or None if it is one."""
    if not column.numbers and not column.words:
        return "empty"
    if naming.is_label_name(column.heading) or (
        naming.may_be_label_name(column.heading)
        and (column.is_text or column.is_whole)
        and column.distinct_share <= 0.5
    ):
        return _LABEL_LIKE
    if column.is_text:
        return "mostly text" if 10 * column.numbers > column.height else "text"
    if naming.is_date_name(column.heading):
        return "a date"
    # Fractions under "ID" further right are more likely an inner diameter.
    like_codes = column.is_whole or column.words
    if naming.is_id_name(column.heading) and (like_codes or column.position == 0):
        return "an id"
    if naming.may_be_id_name(column.heading) and column.words > 1:
        return "an id"
    if not column.is_whole:
        return None
    if _is_running_number(column):
        return "a running number"
    unnamed_first = column.position == 0 and not column.heading
    if (unnamed_first or naming.may_be_id_name(column.heading)) and column.distinct_share == 1:
        return "an id"
    if (
        column.head(column.position).head(1000).str.contains(r"^0\d+$").any()
        and column.distinct_share > 0.9
    ):
        return "an id"
    return None


def _is_running_number(column: Column) -> bool:
    """Whether whole numbers count the rows. Being sorted or unique is not enough."""
    count, low, high = column.numbers, column.low, column.high
    if count < max(4, 0.9 * column.height) or "rank" in column.heading.lower():
        return False
    if column.statistics.counts_up[column.position] and (count > 9 or column.position == 0):
        return True
    # A first column may have been sorted or thinned since. Ages from 20 to 59 are not one.
    return bool(
        column.position == 0
        and count >= max(10, 0.8 * (high - low + 1))
        and (low in (0, 1) or low >= 1000 or count > 120)
        and column.distinct == count
    )


def _find_label(
    free: list[Column], reasons: dict[int, str | None], unnamed: list[Column], is_declared: bool
) -> int | None:
    for column in sorted(free, key=lambda column: not naming.is_label_name(column.heading)):
        if reasons[column.position] == _LABEL_LIKE and column.distinct_share <= 0.5:
            return column.position
    # Data sets without a header keep their classes last, as words or as codes 1, 2, 3.
    if len(unnamed) < 3 or (last := unnamed[-1]).position not in reasons:
        return None
    if not (last.is_text or last.is_whole) or not 1 < last.distinct <= last.height / 5:
        return None
    if last.is_text:
        return last.position
    are_codes = last.low in (-1, 0, 1) and last.high - last.low <= last.distinct
    in_blocks = last.statistics.changes[last.position] < last.distinct
    only_whole = not any(c.is_whole for c in unnamed[:-1] if reasons.get(c.position) is None)
    is_label = is_declared or (are_codes and (in_blocks or only_whole))
    return last.position if is_label else None


def _find_id(free: list[Column], reasons: dict[int, str | None]) -> int | None:
    """Prefer a column that is named as an id, then unique text, then a running number."""

    def rank(column: Column) -> int | None:
        reason = reasons[column.position]
        named = naming.is_id_name(column.heading) or naming.may_be_id_name(column.heading)
        if reason in ("text", "mostly text", _LABEL_LIKE) and column.is_text:
            if naming.is_date_name(column.heading):
                return 2 if column.distinct_share > 0.9 else None
            if column.distinct_share > (0.5 if named or column.position == 0 else 0.9):
                return 0 if named or column.position == 0 else 1
            return 3 if named else None
        if reason in ("an id", "a running number"):
            return 3 if column.distinct_share <= 0.5 else 0 if named else 2
        return None

    ranked = [(r, column.position) for column in free if (r := rank(column)) is not None]
    return min(ranked)[1] if ranked else None


def _check_numbers(column: Column) -> None:
    if faults := column.statistics.faults[column.position]:
        file, place, text, lack = column.statistics.first_fault[column.position]
        others = f" (nor are {faults - 1:,} more of its cells)" if faults > 1 else ""
        message = (
            f"{place}, column {column.name!r}: {text!r} is not {lack}{others}; "
            "correct or empty the cell, or name the column in --exclude or --id"
        )
        raise NamedError(f"{file}: {message}") if file else TableError(message)
